"""Times loads and calls in the sandbox against the same runner without it, in turns. For Linux.

usage: sandbox_cost.py MODELWHY-RUN [SECONDS]

Each round starts both runners anew, since a process can be a few percent slower for its whole life.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from preloading import without_sandbox
from runner_client import Client

TURNS = 5
CALLS = 4
# Layers, width and rows. The first waits for the pool's threads most often; the last loads 67 MB.
MODELS = {"small ops": (30, 64, 64), "arithmetic": (4, 512, 256), "large weights": (4, 2048, 1)}


def export(layers: int, width: int, rows: int, path: Path) -> None:
    blocks = [(torch.nn.Linear(width, width), torch.nn.LayerNorm(width)) for _ in range(layers)]
    model = torch.nn.Sequential(*(layer for block in blocks for layer in block)).eval()
    program = torch.export.export(model, (torch.randn(rows, width),))
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    path.write_bytes(lowered.to_executorch().buffer)


def one_round(runner: str, path: Path, sizes: list[int], order: list[bool]) -> list[float]:
    """The ratios of the load and of a call: confined over unconfined."""
    data = torch.randn(sizes).numpy().tobytes()
    tensor = {"type": 6, "sizes": sizes, "dim_order": [0, 1], "bytes": len(data)}
    clients, loads, ratios = {}, {}, []
    with contextlib.ExitStack() as stack:
        for confined in order:
            variables = os.environ | ({} if confined else without_sandbox())
            client = clients[confined] = Client([runner], env=variables, stderr=subprocess.DEVNULL)
            stack.callback(client.close)
            if confined == bool(client.unconfined):
                sys.exit(client.unconfined or "the sandbox could not be hidden")
            loads[confined] = client.load([path])
            client.ask("inputs", data, values=[tensor])
        if loads[True]["threads"] != loads[False]["threads"]:
            sys.exit("the two runners have different numbers of threads")
        for _ in range(TURNS):
            ms = {
                key: min(client.ask("call", count=CALLS)["ms"]) for key, client in clients.items()
            }
            ratios.append(ms[True] / ms[False])
    return [loads[True]["ms"] / loads[False]["ms"], statistics.median(ratios)]


def summary(ratios: tuple[float, ...]) -> str:
    low, middle, high = statistics.quantiles(ratios)
    return f"{middle:.3f} ({low:.3f} to {high:.3f})"


def main(runner: str, seconds: float, folder: Path) -> None:
    print("Confined over unconfined: the median of the rounds, and their quartiles")
    for name, (layers, width, rows) in MODELS.items():
        path = folder / "model.pte"
        export(layers, width, rows, path)
        rounds: list[list[float]] = []
        deadline = time.monotonic() + seconds / len(MODELS)
        while len(rounds) < 2 or len(rounds) % 2 or time.monotonic() < deadline:
            order = [True, False] if len(rounds) % 2 else [False, True]
            rounds.append(one_round(runner, path, [rows, width], order))
        loads, calls = zip(*rounds, strict=True)
        print(f"{name:14} load {summary(loads)}  call {summary(calls)}  {len(rounds)} rounds")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 24, Path(temporary))
