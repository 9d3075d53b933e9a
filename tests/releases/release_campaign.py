"""Holds `fix` against the wheel of every ExecuTorch release. Run it with scripts/test-releases.

Files exported by each release are read and repaired. Every repaired file must then give the old
file's outputs on each release from its `needs` on, and must fail on the one before.
"""

import argparse
import io
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import environments
import exporting
import repairs
import samples
import torch
from environments import CURRENT, RELEASES
from export_cache import code_in, made_once

HERE = Path(__file__).parent
FIXTURES = repairs.ROOT / "tests/executorch/saved/releases"
# The releases that gave `fix` a new node, and its default.
TARGETS = "1.0", "1.1", "1.6"


def number(release):
    return tuple(map(int, release.split(".")))


def on_release(release, *arguments):
    command = [environments.python_of(release), HERE / "on_release.py", *arguments]
    # The installs skip bytecode, and compiling torch on each start would take half a minute.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=variables)
    if result.returncode != 0:
        sys.exit(f"executorch {release}: {result.stderr}")


def exports_of(release):
    sources = HERE / "samples.py", HERE / "on_release.py", Path(exporting.__file__)
    recipe = code_in(*sources) + str(environments.WHEELS.get(release))
    return made_once("releases", recipe, lambda folder: on_release(release, "export", folder))


def repairs_of(release, folder, pattern):
    for name, recipe in samples.EVERY_RELEASE.items():
        if not re.search(pattern, name):
            continue
        old = exports_of(release) / f"{name}.pte"
        for command in "explain", "ops", "size":
            repairs.modelwhy(command, old, *repairs.data_flags(old))
        if release == "0.6" and recipe.external:
            continue  # its .ptd is named, and not read
        yield repairs.repair(f"{name}-from-{release}", recipe, old, folder)


def run_on(release, files, folder):
    """The release's kernels, and each file's outputs or the text of its failure."""
    jobs, results = folder / "jobs.pt", folder / "results.pickle"
    torch.save([(str(path), r.data and str(r.data), r.calls) for path, r in files.items()], jobs)
    on_release(release, "run", jobs, results)
    kernels, outputs = pickle.loads(results.read_bytes())
    return kernels, {
        Path(path): reply if isinstance(reply, str) else torch.load(io.BytesIO(reply))
        for path, reply in outputs.items()
    }


def faults_of(repair, exporter, outputs):
    needs = repair.report["needs"]["runtime"]
    if needs is None:
        if repair.old.read_bytes() != repair.new.read_bytes():
            yield "it was changed, but names no release"
        return
    expected = outputs[exporter][repair.old]
    # The early wheels take no .ptd from Python, and those before 1.4.1 crash on their own PReLU.
    if isinstance(expected, str) or (repair.data and number(exporter) < (1, 0)):
        expected = outputs[CURRENT][repair.old]
    if isinstance(expected, str):
        yield f"the old file does not run: {expected}"
        return
    older = [release for release in outputs if number(release) < number(needs)]
    for release in outputs:
        difference = repairs.difference(repair, expected, outputs[release][repair.new])
        if release not in older and difference:
            yield f"needs {needs}, but on {release}: {difference}"
        # Python maps the file, which hides the fault that 1.4.1 mended.
        if release in older[-1:] and needs not in ("1.0", "1.4.1") and not difference:
            yield f"needs {needs}, but runs on {release}"


def faults_in_kernel_table(kernels):
    source = (repairs.ROOT / "src/formats/executorch/release.cpp").read_text()
    table = {name: f"1.{minor}" for name, minor in re.findall(r'{"(\S+::\S+)", (\d+)}', source)}
    for name in sorted(kernels[CURRENT] | table.keys()):
        since = next((r for r in kernels if number(r) >= (1, 0) and name in kernels[r]), None)
        if table.get(name, "1.0") != since:
            yield f"release.cpp: {name} came with {since}"


def campaign(releases, pattern, folder):
    made = [(r, CURRENT) for r in repairs.current_repairs(folder, TARGETS, pattern)]
    for release in releases[:-1]:
        made += [(r, release) for r in repairs_of(release, folder, pattern)]
    kernels, outputs = {}, {}
    for release in releases:
        files = {r.new: r for r, _ in made}
        files |= {r.old: r for r, by in made if release in (by, CURRENT)}
        kernels[release], outputs[release] = run_on(release, files, folder)
        ran = sum(not isinstance(outputs[release][r.new], str) for r, _ in made)
        print(f"executorch {release} ran {ran} of {len(made)} repaired files", flush=True)

    faults = [f"{r.name}: {fault}" for r, by in made for fault in faults_of(r, by, outputs)]
    if releases == RELEASES:
        faults += faults_in_kernel_table(kernels)
    if not pattern:
        faults += [f"no file has {kind}" for kind in repairs.not_covered(r for r, _ in made)]
    print(*faults, f"{len(faults)} faults", sep="\n")
    return bool(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", action="append", choices=RELEASES, help="default: all")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only models with such a name")
    parser.add_argument("--save", action="store_true", help="only renew the tests' old exports")
    options = parser.parse_args()
    if options.save:
        for release in options.release or [folder.name for folder in FIXTURES.iterdir()]:
            shutil.copytree(exports_of(release), FIXTURES / release, dirs_exist_ok=True)
        return 0
    releases = [r for r in RELEASES if r == CURRENT or r in (options.release or RELEASES)]
    with tempfile.TemporaryDirectory() as folder:
        return campaign(releases, options.k, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
