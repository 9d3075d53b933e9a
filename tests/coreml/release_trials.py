"""Explains and repairs what each release of coremltools writes, and loads the result in it.

usage: release_trials.py [--save] [RELEASE...]

Installs each release into the cache on first use. --save renews the small files in saved/, on
which test_coreml_releases.py makes the same checks but the last.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from export_cache import CACHE
from random_trials import MODELWHY, check_package, run_in_order
from repairing import assert_close, passes_of
from torch_mil import Package

HERE = Path(__file__).resolve().parent
# With the versions of their time, which they do not pin.
RELEASES = {
    "7.0": ["numpy<2", "protobuf<3.21", "setuptools<80"],
    "7.2": ["numpy<2", "protobuf<3.21", "setuptools<80"],
    "8.0": ["numpy<2", "protobuf<5", "setuptools<80"],
    "8.3.0": ["numpy<2", "protobuf<6", "setuptools<80"],
    "9.0": ["numpy<2.3", "protobuf<7"],
}
SAVED = {release: HERE / f"saved/coremltools-{release}.zip" for release in ("7.0", "8.0")}
# The model, the flags of `fix`, and the passes that must change it.
REPAIRS = [
    ("flexible", [], {"max-pools"}),
    ("flexible", ["--shape", "x=1x2x16x24", "--allow", "fp16"], {"freeze", "fp16"}),
    ("flexible", ["--shape", "x=1x2x16x24", "--allow", "fp16", "--split", "3"], {"split"}),
    ("quantized", ["--split", "2"], {"max-pools", "split"}),
    ("cancelling", [], {"copies", "casts", "transposes", "requantize"}),
]
LARGE_REPAIRS = [("wide", ["--allow", "unmeasured"], {"wide-layers"})]


def modelwhy(*arguments):
    call = [MODELWHY, *arguments, "--json"]
    return json.loads(subprocess.run(call, stdout=subprocess.PIPE, check=True).stdout)


def check_reading(folder):
    for path in sorted(folder.glob("*.ml*")):
        assert modelwhy(path)["model"]["remarks"] == []
        modelwhy("size", path)
    for name in ("network.mlmodel", "flexible.mlpackage"):
        ops = modelwhy("ops", folder / name)["ops"]
        assert [op["type"] for op in ops] == ["conv", "relu", "max_pool", "conv", "tanh"]
        assert ops[-1]["outputs"][0].endswith("[1,2,2,4]")


def check_repair(source, flags, passes, output):
    """Returns the packages that `fix` wrote."""
    report = modelwhy("fix", source, "-o", output, *flags)
    assert passes <= set(passes_of(report))
    paths = [Path(part["path"]) for part in report["coreml"]["parts"] or []] or [output]
    old = Package(source)
    inputs = old.example(sizes={"x": (1, 2, 16, 24)} if source.stem == "flexible" else None)
    expected = old.run(inputs)
    values = run_in_order([check_package(path, old) for path in paths], inputs)
    assert_close(expected, {name: values[name] for name in expected}, 5e-3 * ("fp16" in flags))
    return paths


def python_of(release):
    folder = CACHE / f"releases/coremltools-{release}"
    python, uv = folder / "bin/python", Path(sys.executable).with_name("uv")
    if not (folder / "done").exists():
        subprocess.run([uv, "venv", "-q", "--clear", "-p", sys.executable, folder], check=True)
        pins = [f"coremltools=={release}", *RELEASES[release]]
        subprocess.run([uv, "pip", "install", "-q", "-p", python, *pins], check=True)
        (folder / "done").touch()
    return python


def run_in(release, *arguments):
    call = [python_of(release), HERE / "release_models.py", *arguments]
    result = subprocess.run(call, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"coremltools {release}: {result.stderr[-2000:]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true")
    parser.add_argument("releases", nargs="*", default=list(RELEASES))
    arguments = parser.parse_args()
    for release in arguments.releases:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "models")
            run_in(release, "export", folder)
            check_reading(folder)
            written = []
            for number, (name, flags, passes) in enumerate(REPAIRS + LARGE_REPAIRS):
                output = Path(scratch, f"{number}.mlpackage")
                written += check_repair(folder / f"{name}.mlpackage", flags, passes, output)
            run_in(release, "load", *written)
            print(f"coremltools {release}: loaded the {len(written)} packages that fix wrote")
            if arguments.save and release in SAVED:
                shutil.rmtree(folder / "wide.mlpackage")
                shutil.make_archive(SAVED[release].with_suffix(""), "zip", folder)


if __name__ == "__main__":
    main()
