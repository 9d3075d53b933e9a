"""Compares the predicted times of ExecuTorch ops with a trace on this machine.

usage: cost_model.py MODEL.pte...
"""

import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

MODELWHY = Path(__file__).resolve().parents[1] / "build/release/modelwhy"
LEAST_SHARE = 0.02  # of a model's call, for a type to count


def report(*arguments: str) -> Any:
    command = [str(MODELWHY), *arguments, "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def times_by_type(rows: list[Any]) -> dict[str, float]:
    times: dict[str, float] = defaultdict(float)
    for row in rows:
        times[row["type"]] += row["time_ms"]
    return times


def alarms_in(*arguments: str) -> set[str]:
    findings = report("explain", *arguments)["findings"]
    return {finding["id"] for finding in findings if finding["severity"] in ("high", "medium")}


def main(models: list[str]) -> None:
    ratios: dict[str, list[float]] = defaultdict(list)
    print(
        f"{'model':24}{'predicted / measured':>22}  alarms only predicted (+) or only measured (-)"
    )
    for model in models:
        measured, predicted = report("profile", model), report("ops", model)
        predictions = times_by_type(predicted["ops"])
        for kind, ms in times_by_type(measured["ops"]).items():
            if (
                max(ms / measured["total_ms"], predictions[kind] / predicted["total_ms"])
                > LEAST_SHARE
            ):
                ratios[kind].append(predictions[kind] / max(ms, 1e-3))
        ratio = predicted["total_ms"] / measured["total_ms"]
        seen, foreseen = alarms_in(model), alarms_in(model, "--no-run")
        alarms = [("+" if name in foreseen else "-") + name for name in sorted(seen ^ foreseen)]
        print(f"{Path(model).stem:24}{ratio:22.2f}  {', '.join(alarms)}", flush=True)
    print(f"\n{'type':40}{'models':>6}{'least':>8}{'median':>8}{'most':>8}")
    for kind, found in sorted(ratios.items()):
        print(
            f"{kind:40}{len(found):6}{min(found):8.2f}{statistics.median(found):8.2f}{max(found):8.2f}"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
