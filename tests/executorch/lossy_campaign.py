"""Tries each lossy form on random networks, and prints what is wrong.

    lossy_campaign.py 0:200                  seeds 0 to 199
    lossy_campaign.py 0:20 --cpu cortex-a76  on that processor under qemu too

The tolerance is set so low that no layer is raised, which would hide a wrong form.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import stock
import torch
from executorch.runtime import Runtime
from export_cache import ROOT
from random_campaign import TOOL, seeds_in
from random_programs.narrow import generate_network

# The flags, whether samples are given, and the least signal to noise in dB. A wrong form gives 0 to 3.
FORMS = {
    "dynamic int8": (("--allow", "int8"), False, 15),
    "static int8": (("--allow", "int8"), True, 15),
    "int4": (("--allow", "int4"), True, 7),
    "int4 by channel": (("--allow", "int4", "--group-size", "0"), False, 5),
    "fp16": (("--allow", "fp16"), True, 40),
    "fp16 filters": (("--allow", "fp16", "--runtime", "1.6"), False, 40),
    "fp16 weights": (("--allow", "fp16-weights"), False, 50),
}


def decibels_between(expected, actual):
    pairs = [
        pair for both in zip(expected, actual, strict=True) for pair in zip(*both, strict=True)
    ]
    assert all((a.shape, a.dtype) == (b.shape, b.dtype) for a, b in pairs)
    signal = sum(a.double().square().sum() for a, _ in pairs)
    return float(10 * torch.log10(signal / sum((a - b).double().square().sum() for a, b in pairs)))


def outputs_of(path, calls, weight_cache=False):
    registry = Runtime.get().backend_registry
    registry.set_option("XnnpackBackend", {"weight_cache_enabled": weight_cache})
    try:
        method = stock.load(path)
        return [method.execute([x.clone() for x in call]) for call in calls]
    finally:
        registry.set_option("XnnpackBackend", {"weight_cache_enabled": False})


def calls_of(program, count, seed):
    random = torch.Generator().manual_seed(seed)
    return [program.make_inputs(program.sizes(i % 3 / 2), random) for i in range(count)]


def faults_on_arm(path, calls, expected, least, arm):
    for cpu, runner in arm.items():
        for weight_cache in False, True:
            if weight_cache and cpu == "cortex-a53" and "fp16" in path.name:
                continue  # docs/quantize.md says why
            actual = runner.outputs(path, None, calls, weight_cache=weight_cache)
            found = actual if isinstance(actual, str) else decibels_between(expected, actual)
            if isinstance(found, str) or not found >= least:
                yield f"on {cpu}, weight cache {weight_cache}: {found}"


def try_network(seed, folder, arm=None):
    """Gives the faults, and how many layers got each precision."""
    program, faults, precisions = generate_network(seed), [], Counter()
    old, samples = program.exported(), folder / f"samples{seed}"
    if not old.exists():
        return faults, precisions
    samples.mkdir()
    for number, call in enumerate(calls_of(program, 24, 0)):
        np.savez(samples / f"{number}.npz", *(x.numpy() for x in call))
    calls = calls_of(program, 3, 1)
    expected = outputs_of(old, calls)
    for name, (flags, has_samples, least) in FORMS.items():
        new = folder / f"{name}.pte"
        command = [TOOL, "fix", old, "-o", new, *flags, "--tolerance", "snr=0", "--threads", "1"]
        command += ["--no-time", "--json", *(["--inputs", samples] if has_samples else [])]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        report = json.loads(done.stdout or "{}")
        if not report or report["left_out"] or report["faults"]:
            faults.append(f"{seed}, {name}: {done.stderr or report['left_out'] + report['faults']}")
        if not report.get("lossy"):
            continue
        precisions.update(layer["precision"] for layer in report["lossy"]["layers"])
        actual = outputs_of(new, calls)
        if not (found := decibels_between(expected, actual)) >= least:
            faults.append(f"{seed}, {name}: {found:.1f} dB")
        if decibels_between(actual, outputs_of(new, calls, weight_cache=True)) != float("inf"):
            faults.append(f"{seed}, {name}: the weight cache changes its outputs")
        faults += [
            f"{seed}, {name}: {f}" for f in faults_on_arm(new, calls, expected, least, arm or {})
        ]
    return faults, precisions


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("seeds", type=seeds_in, nargs="+")
    parser.add_argument("--cpu", action="append", default=[])
    options = parser.parse_args()
    sys.path.insert(0, str(ROOT / "tests/arm"))
    import emulated

    count, precisions = 0, Counter()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        folder = Path(scratch)
        arm = {
            cpu: stack.enter_context(contextlib.closing(emulated.Runner(cpu, folder)))
            for cpu in options.cpu
        }
        for seed in (seed for seeds in options.seeds for seed in seeds):
            faults, found = try_network(seed, folder, arm)
            count, precisions = count + len(faults), precisions + found
            print(*faults, sep="\n", end="\n" * bool(faults), flush=True)
    print(f"layers: {dict(precisions)}\n{count} faults")
    return count > 0 or not precisions


if __name__ == "__main__":
    sys.exit(main())
