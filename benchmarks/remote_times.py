"""Compares the times of calls through --on with those taken here, and predictions by the rates
that --save-target measures with both.

usage: remote_times.py DEVICE MODEL.pte...

DEVICE must be this machine, as ssh://localhost is. The two are profiled in turns.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from cost_model import report

TURNS = 5


def main(device: str, *models: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rates = f"{folder}/rates.json"
        print(report("profile", "--on", device, "--save-target", rates)["target"])
        print(f"{'model':24}{'here, ms':>10}{'there / here':>14}{'predicted / here':>18}")
        for model in models:
            turns = [
                [
                    report("profile", model, *on)["call_ms"]["median"]
                    for on in ([], ["--on", device])
                ]
                for _ in range(TURNS)
            ]
            ms = statistics.median(here for here, _ in turns)
            ratio = statistics.median(there / here for here, there in turns)
            predicted = report("ops", model, "--target", rates)["total_ms"] / ms
            print(f"{Path(model).stem:24}{ms:10.3f}{ratio:14.3f}{predicted:18.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
