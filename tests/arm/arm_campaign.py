"""Runs old and repaired files on the aarch64 runtime. Run it with scripts/test-arm."""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import emulated
import repairs
from rigs import Board

# One with dot products and fp16 arithmetic, one with neither, and one with all that qemu has:
# int8 matrices, bf16, SVE and SME, for each of which XNNPACK has other kernels.
CPUS = "cortex-a76", "cortex-a53", "max"
LOADINGS = {
    "read": {"map": False, "weight_cache": False},
    "mapped": {"map": True, "weight_cache": False},
    "read, with the weight cache": {"map": False, "weight_cache": True},
}


def crashes_the_runtime(repair, cpu, loading):
    """On an fp16 weight that was asked for, or that the old file has; see docs/quantize.md."""
    if cpu != "cortex-a53" or not loading["weight_cache"]:
        return False
    if repair.name.startswith("lossy") and "fp16" in repair.name:
        return True
    ops = repairs.modelwhy("ops", repair.old)["ops"]
    return any(op["type"] == "FullyConnected" and op["inputs"][1].startswith("f16") for op in ops)


def faults_of(repair, runner, cpu):
    expected = runner.outputs(repair.old, repair.data, repair.calls, **LOADINGS["mapped"])
    if isinstance(expected, str):
        yield f"the old file does not run: {expected}"
        return
    for name, loading in LOADINGS.items():
        if crashes_the_runtime(repair, cpu, loading):
            continue
        actual = runner.outputs(repair.new, repair.data, repair.calls, **loading)
        if difference := repairs.difference(repair, expected, actual):
            yield f"{name}: {difference}"


def campaign(cpus, pattern, folder):
    with Board(folder, "Linux aarch64") as board, mock.patch.dict(os.environ, board.env):
        on_arm = "--on", board.address, "--max-growth", "20MB"  # for qemu's own memory
        made = list(repairs.current_repairs(folder, ("1.0", "1.6"), pattern, on_arm))
    faults = [] if pattern else [f"no file has {kind}" for kind in repairs.not_covered(made)]
    for cpu in cpus:
        with contextlib.closing(emulated.Runner(cpu, folder)) as runner:
            faults += [
                f"{r.name} on {cpu}: {fault}" for r in made for fault in faults_of(r, runner, cpu)
            ]
        print(f"{cpu}: {len(made)} repaired files, each loaded in {len(LOADINGS)} ways", flush=True)
    print(*faults, f"{len(faults)} faults", sep="\n")
    return bool(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="append", help=f"for qemu; default: {', '.join(CPUS)}")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only models with such a name")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return campaign(options.cpu or CPUS, options.k, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
