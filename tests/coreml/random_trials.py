"""Repairs random ML Programs, and has coremltools and PyTorch judge each result.

usage: random_trials.py [--first SEED] [--count N] [--keep FOLDER]

Prints each failure, then how often each repair was made. test_coreml_random.py runs a few seeds.
"""

import argparse
import atexit
import gc
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import coremltools as ct
import numpy as np
import torch
from coremltools.converters.mil.mil import types
from random_mil import Maker
from repairing import assert_close, files_in, passes_of
from torch_mil import Package, rounded

ROOT = Path(__file__).resolve().parents[2]
MODELWHY = Path(os.environ.get("MODELWHY", ROOT / "build/release/modelwhy"))
SKIPPABLE = ["dead-ops", "copies", "casts", "transposes", "inline-weights", "duplicates"]
HALF_TOLERANCE = 1e-2  # what docs/coreml.md promises
# Each must change some program. The rarest change one in 300.
DUE_PASSES = {
    *SKIPPABLE,
    "freeze",
    "fp16",
    "requantize",
    "max-pools",
    "attention",
    "wide-layers",
    "split",
}
ENOUGH_PROGRAMS = 600
TOO_FINE_FOR_FP16 = {552}  # its error there is 3%


def fix(source, output, flags):
    call = [MODELWHY, "fix", source, "-o", output, "--json", *flags]
    return subprocess.run(call, capture_output=True, text=True, check=False)


def examples(maker, function, lengths):
    """Exact repairs must keep infinities and NaNs too. fp16 has no room for large values."""
    kinds = ["normal", "zeros", "masked", *([] if maker.smooth else ["large", "special"])]
    for kind in kinds:
        inputs = {}
        length = maker.pick(lengths)
        for name, var in function.inputs.items():
            shape = maker.shape_at(length) if name == "x" and length else var.shape
            numbers = maker.random.normal(size=shape) * {"zeros": 0, "large": 1e4}.get(kind, 1)
            some = maker.random.random(shape) < 0.3
            if not types.is_float(var.dtype):
                numbers = np.round(numbers * (1e4 if kind == "large" else 2))
            elif kind == "masked" and (name == "mask" or not maker.smooth):
                numbers[some] = -np.inf
            elif kind == "special":
                numbers[some] = maker.random.choice([np.inf, -np.inf, np.nan, 1e-7], some.sum())
            inputs[name] = rounded(numbers, var)
        yield kind, inputs


def run_in_order(parts, inputs):
    values = dict(inputs)
    for part in parts:
        values |= part.run({name: values[name] for name in part.functions["main"].inputs})
    return values


def check_package(path, old):
    ct.models.MLModel(str(path), skip_model_load=True)
    new = Package(path)
    assert new.spec.specificationVersion == old.spec.specificationVersion
    before, after = (side.spec.mlProgram.functions["main"] for side in (old, new))
    assert after.opset == before.opset
    description, function = new.spec.description, new.functions["main"]
    assert description.input or description.state, "before iOS 18, a model needs an input"
    assert description.output, "Core ML loads no model without an output"
    assert {item.name for item in [*description.input, *description.state]} == set(function.inputs)
    assert {item.name for item in description.output} == set(new.output_names())
    return new


def compare(expected, actual, kind, is_lossy):
    try:
        assert_close(
            expected,
            {name: actual[name] for name in expected},
            HALF_TOLERANCE if is_lossy else 0,
            least_size=1,
        )
    except AssertionError as error:
        raise AssertionError(f"on {kind} inputs, {error}") from None


def trial(seed, folder):
    """Returns the passes that changed program `seed`. An AssertionError is a fault of `fix`."""
    random = np.random.default_rng(seed)
    maker = Maker(random, smooth=random.random() < 0.25)
    source, output = folder / "in.mlpackage", folder / "out.mlpackage"
    maker.save(source)
    old = Package(source)

    flags = ["--allow", "unmeasured,fp16" if maker.smooth else "unmeasured"]
    lengths = maker.choices or [None]
    if maker.choices and maker.chance(0.6):
        lengths = [maker.pick(maker.choices)]
        flags += ["--shape", "x=" + "x".join(map(str, maker.shape_at(lengths[0])))]
    if maker.chance(0.2):
        flags += ["--skip", maker.pick(SKIPPABLE)]
    splitting = ["--split", str(maker.between(2, 4))] if maker.chance(0.25) else []
    (folder / "flags").write_text(" ".join(flags + splitting))

    result = fix(source, output, flags + splitting)
    if splitting and result.returncode == 2 and " be cut " in result.stderr:
        splitting, result = [], fix(source, output, flags)
    if seed in TOO_FINE_FOR_FP16:
        assert result.returncode == 1 and "after pass fp16" in result.stderr, result.stderr
        return set()
    assert result.returncode == 0, f"status {result.returncode}: {result.stderr}"
    report = json.loads(result.stdout)
    paths = [Path(part["path"]) for part in report["coreml"]["parts"]] if splitting else [output]
    parts = [check_package(path, old) for path in paths]
    if not splitting:
        assert "--shape" in flags or parts[0].spec.description == old.spec.description
        again = fix(output, folder / "again.mlpackage", flags)
        assert again.returncode == 0, f"a second fix: {again.stderr}"
        assert files_in(folder / "again.mlpackage") == files_in(output), "a second fix changed it"
    for kind, inputs in examples(maker, old.functions["main"], lengths):
        compare(old.run(inputs), run_in_order(parts, inputs), kind, maker.smooth)
    return set(passes_of(report))


def main(trial, due_passes, enough_programs, usage):
    parser = argparse.ArgumentParser(description=usage)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--keep", type=Path, help="where the files of failures go")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    gc.freeze()  # or each collection walks all of PyTorch
    atexit.register(gc.unfreeze)
    fired = Counter()
    failures = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        with tempfile.TemporaryDirectory() as folder:
            try:
                fired.update(trial(seed, Path(folder)) or ["nothing"])
            except Exception as error:
                failures += 1
                print(f"seed {seed}: {type(error).__name__}: {str(error)[:400]}", flush=True)
                if arguments.keep:
                    shutil.copytree(folder, arguments.keep / str(seed), dirs_exist_ok=True)
    print(f"{arguments.count} programs, {failures} failures. Programs that each repair changed:")
    for name, count in fired.most_common():
        print(f"  {name}: {count}")
    idle = sorted(due_passes - set(fired)) if arguments.count >= enough_programs else []
    if idle:
        print("These changed no program:", *idle)
    return 1 if failures or idle else 0


if __name__ == "__main__":
    sys.exit(main(trial, DUE_PASSES, ENOUGH_PROGRAMS, __doc__))
