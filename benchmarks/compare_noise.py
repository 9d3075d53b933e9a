"""Counts how often `modelwhy compare` is wrong: on a file against itself, and on a fifth more work.

usage: compare_noise.py MODELWHY
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from processes import run


def export(layers: int, path: Path) -> str:
    blocks = [(torch.nn.Linear(256, 256), torch.nn.LayerNorm(256)) for _ in range(layers)]
    model = torch.nn.Sequential(*(layer for block in blocks for layer in block)).eval()
    program = torch.export.export(model, (torch.randn(128, 256),))
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    path.write_bytes(lowered.to_executorch().buffer)
    return str(path)


def main(modelwhy: str, folder: Path) -> None:
    ten, twelve = (export(layers, folder / f"{layers}.pte") for layers in (10, 12))
    for name, other, tries in ("itself", ten, 40), ("12 layers", twelve, 10):
        results = [
            json.loads(run(modelwhy, "compare", ten, other, "--json").output) for _ in range(tries)
        ]
        ratios = [result["ratio"] for result in results]
        print(
            f"10 layers against {name}: {sum(result['significant'] for result in results)} of "
            f"{tries} significant, with ratios from {min(ratios):.3f} to {max(ratios):.3f}"
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
