"""Tries each lossy form, and repairs of quantized exports, on random networks.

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

# Flags, whether samples are given, and the least signal to noise in dB. A wrong form gives 0 to 3.
FORMS = {
    "dynamic int8": (("--allow", "int8"), False, 15),
    "static int8": (("--allow", "int8"), True, 15),
    "int4": (("--allow", "int4"), True, 7),
    "int4 by channel": (("--allow", "int4", "--group-size", "0"), False, 5),
    "fp16": (("--allow", "fp16"), True, 40),
    "fp16 filters": (("--allow", "fp16", "--runtime", "1.6"), False, 40),
    "fp16 weights": (("--allow", "fp16-weights"), False, 50),
}
MOST_LOST_DECIBELS = 1
# The check leaves out one LeakyReLU, whose int8 node rounds its slope to 8 bits.
KNOWN_REFUSALS = {(58, "static")}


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


def fixed(old, new, *flags):
    """Gives the report, and what went wrong."""
    command = [TOOL, "fix", old, "-o", new, "--no-time", "--json", "--threads", "1", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    report = json.loads(done.stdout or "{}")
    return report, (report["left_out"] + report["faults"] if report else [done.stderr])


def try_quantized_export(seed, folder, arm=None):
    """A default repair of what the exporter quantized must stay as close to PyTorch as that is."""
    faults, passes = [], Counter()
    for kind in "static", "dynamic":
        program, new = generate_network(seed, kind), folder / "repaired.pte"
        old = program.exported()
        if not old.exists() or subprocess.run([TOOL, old], capture_output=True).returncode:
            continue  # the exporter's own file does not run
        report, found = fixed(old, new, "--force")
        if report:
            found = report["faults"] if (seed, kind) in KNOWN_REFUSALS else found
            passes.update(one["name"] for one in report["passes"])
            calls, model = calls_of(program, 6, 1), program.module(torch.float32)
            truth = [model(*call) for call in calls]
            least = min(decibels_between(truth, outputs_of(old, calls)), 100) - MOST_LOST_DECIBELS
            if not (actual := decibels_between(truth, outputs_of(new, calls))) >= least:
                found.append(f"{actual:.1f} dB, not {least:.1f}")
            found += faults_on_arm(new, calls, truth, least - MOST_LOST_DECIBELS, arm or {})
        faults += [f"{seed}, {kind} export: {fault}" for fault in found]
    return faults, passes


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
        inputs = ["--inputs", samples] if has_samples else []
        report, found = fixed(old, new, *flags, "--tolerance", "snr=0", *inputs)
        faults += [f"{seed}, {name}: {fault}" for fault in found]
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
            for trial in try_network, try_quantized_export:
                faults, found = trial(seed, folder, arm)
                count, precisions = count + len(faults), precisions + found
                print(*faults, sep="\n", end="\n" * bool(faults), flush=True)
    print(f"layers and passes: {dict(precisions)}\n{count} faults")
    return count > 0 or not precisions


if __name__ == "__main__":
    sys.exit(main())
