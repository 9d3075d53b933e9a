"""Times each command that runs no model, as ops and as weights grow.

usage: scale.py MODELWHY [MODEL...]

The sizes take turns, and a cell is the median time of whole processes, with the peak memory of the
largest. Each MODEL is timed with `explain --no-run` too.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from export_cache import code_in, folder_for
from processes import Run, run

FOLDER = folder_for("scale", code_in(Path(__file__).with_name("deep_models.py")))
OPS = (2_000, 20_000, 200_000)
# Of the feed-forward layers, which then hold 0.1 MB and 500 MB in fp32.
NARROW, WIDE = 256, 1_000_000
TURNS = 3
COMMANDS = {
    "explain --no-run": "explain {} --no-run",
    "ops": "ops {}",
    "size": "size {} --no-run",
    "kernels": "kernels {}",
    "compare --no-run": "compare {} {} --no-run",
    "check": "check {} --budget {}.toml",
}


def model_of(ops: int, hidden: int, suffix: str) -> Path:
    return FOLDER / f"{ops}-ops-{hidden}-wide{suffix}"


def make_models(modelwhy: str) -> None:
    import deep_models

    FOLDER.mkdir(parents=True, exist_ok=True)
    for suffix, export, repeat in [
        (".pte", deep_models.export_pte, deep_models.repeat_pte),
        (".mlpackage", deep_models.export_package, deep_models.repeat_package),
    ]:
        for ops, hidden in [*((ops, NARROW) for ops in OPS), (OPS[0], WIDE)]:
            layer, path = FOLDER / f"layer-{hidden}{suffix}", model_of(ops, hidden, suffix)
            if not layer.exists():
                export(layer, hidden)
            if not path.exists():
                each = len(json.loads(run(modelwhy, "ops", str(layer), "--json").output)["ops"])
                repeat(layer, round(ops / each), path)
            run(modelwhy, "check", str(path), "--budget", f"{path}.toml", "--init", "--force")


def in_turns(modelwhy: str, call: str, models: list[Path]) -> list[list[Run]]:
    calls = [[word.replace("{}", str(model)) for word in call.split()] for model in models]
    turns = [[run(modelwhy, *words) for words in calls] for _ in range(TURNS)]
    return [list(runs) for runs in zip(*turns, strict=True)]


def time_of(runs: list[Run]) -> str:
    return f"{median(one.seconds for one in runs) * 1000:,.0f} ms"


def cell(runs: list[Run]) -> str:
    return f"{time_of(runs)}, {max(one.peak_mb for one in runs):,.0f} MB"


def ratio(more: list[Run], fewer: list[Run]) -> str:
    return f"{median(a.seconds / b.seconds for a, b in zip(more, fewer, strict=True)):.1f}"


def main(modelwhy: str, *others: str) -> None:
    # In a process of its own, since a child's peak memory starts from that of its parent.
    subprocess.run([sys.executable, __file__, "--make", modelwhy], check=True)
    for other in others:  # first, for the same reason
        print(other, cell(in_turns(modelwhy, COMMANDS["explain --no-run"], [Path(other)])[0]))
    print("| Command | 2,000 ops | 20,000 | 200,000 | Last step | Large weights |")
    print("|---|--:|--:|--:|--:|--:|")
    for suffix in (".pte", ".mlpackage"):
        models = [*(model_of(ops, NARROW, suffix) for ops in OPS), model_of(OPS[0], WIDE, suffix)]
        for name, call in COMMANDS.items():
            if name == "kernels" and suffix != ".pte":
                continue
            small, middle, large, heavy = in_turns(modelwhy, call, models)
            cells = [time_of(small), time_of(middle), cell(large), ratio(large, middle) + "x"]
            print(f"| `{name}`, {suffix} | {' | '.join(cells)} | {ratio(heavy, small)}x |")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--make":
        make_models(sys.argv[2])
    else:
        main(*sys.argv[1:])
