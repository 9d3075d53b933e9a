"""Peaks of memory by the reference set's own script, and what the least costs in time.

usage: memory.py MODELWHY [NAME[=LIMIT]...]

Without names: the 24 models at their least, and then the large cases at their limits.
"""

import importlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import conversions
import corpus
import suites
from export_cache import SHARED
from processes import run

LARGE = {"safmn-1280": "470MB", "esrgan-256": "350MB", "whisper-encoder": "55MB"}


def stock_export(name: str) -> Path:
    if name in suites.names_in("tuned") + suites.names_in("other"):
        return suites.stock_export(name)
    return corpus.built_by(Path(__file__).with_name("large_images.py"), name) / f"{name}.pte"


def onnx_of(name: str) -> list[Path]:
    if name not in suites.names_in("tuned") + suites.names_in("other") or "int8" in name:
        return []
    try:
        return list(conversions.converted(name, conversions.ONNX).glob("*.onnx"))
    except conversions.Unavailable:
        return []


def fit(modelwhy: str, old: Path, new: Path, limit: str) -> None:
    """With no limit, into the least that a refusal names."""
    command = [modelwhy, "fix", str(old), "-o", str(new), "--no-time", "--max-memory"]
    if not limit:
        refusal = subprocess.run([*command, "1B"], capture_output=True, text=True, check=False)
        ((size, unit),) = re.findall(r"The least is ([\d.]+) (.B)", refusal.stderr)
        limit = f"{float(size) * 1.02 + 0.5}{unit}"  # it is rounded, and varies a little
    run(*command, limit)


def compared(name: str, old: Path, default: Path, fitted: Path) -> tuple[bool, float]:
    """Whether the fitted file has the old one's outputs, and its time over the default's."""
    import numpy as np
    import torch

    referee: Any = importlib.import_module("referee")
    example = referee.example_inputs(old.parent, name)
    methods = [referee.load(path) for path in (old, fitted)]
    error = 0.0
    for arrays in referee.unseen_calls(name, example, np.random.default_rng(0)):
        results = (method.execute([torch.tensor(a) for a in arrays]) for method in methods)
        error = max(error, *map(referee.relative_error, *results))
    methods[0], inputs = referee.load(default), [torch.tensor(a) for a in example]
    times = referee.timed_in_turns(
        [lambda m=m: m.execute(inputs) for m in methods], 10 if name in LARGE else 1.5
    )
    return error <= referee.tolerance(name), referee.median_ratio(times[1], times[0])


def row_of(modelwhy: str, name: str, limit: str) -> list[float]:
    old = stock_export(name)
    with tempfile.TemporaryDirectory() as folder:
        default, fitted = Path(folder, "default.pte"), Path(folder, "fitted.pte")
        run(modelwhy, "fix", str(old), "-o", str(default), "--no-time")
        fit(modelwhy, old, fitted, limit)
        files = [old.with_suffix(".inputs.npz"), old, default, fitted, *onnx_of(name)]
        printed = run(sys.executable, "-B", str(SHARED / "corpus/peak.py"), *map(str, files)).output
        peaks = [json.loads(line)["peak_mb"] for line in printed.splitlines()]
        is_same, slowdown = compared(name, old, default, fitted)
    cells = [*(f"{peak:.0f}" for peak in peaks), ""][:4]
    outcome = f"{slowdown:.2f}" if is_same else "OTHER OUTPUTS"
    print(f"| {name} {limit} | {' | '.join(cells)} | {outcome} |", flush=True)
    return peaks


def main(modelwhy: str, *cases: str) -> None:
    usual = [*suites.names_in("tuned"), *suites.names_in("other")]
    print("| Model | Stock, MB | Default | Fitted | ONNX Runtime | Fitted time over default |")
    ratios = []
    for case in cases or [*usual, *(f"{name}={limit}" for name, limit in LARGE.items())]:
        name, _, limit = case.partition("=")
        peaks = row_of(modelwhy, name, limit)
        if len(peaks) == 4 and not limit:
            ratios.append(peaks[2] / peaks[3])
    if ratios:
        print(f"Least over ONNX Runtime's, geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
