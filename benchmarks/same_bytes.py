"""Checks that two builds of modelwhy write the same repair of each benchmark model.

With --time, it also times their commands in turns, and prints the new build's time as a share of
the old one's: the median over turns, then the geometric mean over models.
"""

import argparse
import filecmp
import statistics
import sys
import tempfile
from pathlib import Path

import other_models
from corpus import built_by, exporter, path_of
from export_cache import SHARED
from processes import run

REPAIR = "fix {} -o {} --no-time --force"
PTE_COMMANDS = ["explain {} --no-run", "ops {} --json", "size {} --no-run", "kernels {}", REPAIR]
COREML_COMMANDS = ["explain {}", "ops {} --json", "size {}"]
# Quick commands take more turns.
SECONDS, LEAST_TURNS = 0.5, 2


def words(command: str, *paths: Path) -> list[str]:
    files = iter(paths)
    return [str(next(files)) if word == "{}" else word for word in command.split()]


def writes_the_same(builds: list[str], model: Path, folder: Path) -> bool:
    old, new = folder / "old.pte", folder / "new.pte"
    for build, output in zip(builds, (old, new), strict=True):
        run(build, *words(REPAIR, model, output))
    return filecmp.cmp(old, new, shallow=False)


def time_ratio(builds: list[str], arguments: list[str]) -> float:
    ratios: list[float] = []
    spent = 0.0
    while len(ratios) < LEAST_TURNS or spent < SECONDS:
        order = (1, 0) if len(ratios) % 2 else (0, 1)
        seconds = {side: run(builds[side], *arguments).seconds for side in order}
        ratios.append(seconds[1] / seconds[0])
        spent += sum(seconds.values())
    return statistics.median(ratios)


def print_times(builds: list[str], commands: list[str], models: list[Path], folder: Path) -> None:
    for command in commands:
        ratios = [time_ratio(builds, words(command, model, folder / "out.pte")) for model in models]
        mean, name = statistics.geometric_mean(ratios), command.replace(" {}", "")
        print(f"{name}: {mean:.2f} ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs=2, metavar="MODELWHY", help="the old one, then the new")
    parser.add_argument("names", nargs="*", default=[*exporter.RECIPES, *other_models.RECIPES])
    parser.add_argument("--time", action="store_true")
    options = parser.parse_args()
    models = [path_of(name) for name in options.names]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        differing = [m.stem for m in models if not writes_the_same(options.builds, m, folder)]
        print(f"{len(models) - len(differing)} of {len(models)} repairs have the same bytes")
        if options.time:
            print_times(options.builds, PTE_COMMANDS, models, folder)
            print("Core ML")
            cases = sorted(built_by(SHARED / "corpus/build_coreml.py").iterdir())
            print_times(options.builds, COREML_COMMANDS, cases, folder)
    if differing:
        print("These differ:", *differing)
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
