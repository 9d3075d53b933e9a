"""Times encoders of MiniLM's shape that skip their padding, against their default repairs.

usage: padding.py MODELWHY
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from processes import run

LENGTH, REAL_LENGTHS = 128, (24, 128)
SHAPE: dict[str, Any] = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}


class Pooled(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.bert = transformers.BertModel(transformers.BertConfig(**SHAPE), False)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> Any:
        tokens = self.bert(ids, mask).last_hidden_state
        weights = mask[..., None].expand(tokens.shape).float()
        return (tokens * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


class Classifier(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.bert = transformers.BertForSequenceClassification(transformers.BertConfig(**SHAPE))

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> Any:
        return self.bert(ids, mask).logits


def inputs_of(real: int) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.randint(1000, (1, LENGTH)), (torch.arange(LENGTH) < real).long()[None]


def time_model(modelwhy: str, model: torch.nn.Module, folder: Path) -> None:
    stock, plain, short, inputs = (
        str(folder / name) for name in ("0.pte", "1.pte", "2.pte", "in.npz")
    )
    with torch.no_grad():
        program = torch.export.export(model.eval(), inputs_of(LENGTH))
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    Path(stock).write_bytes(lowered.to_executorch().buffer)
    run(modelwhy, "fix", stock, "-o", plain, "--no-time")
    run(modelwhy, "fix", stock, "-o", short, "--no-time", "--allow", "kernels")
    for real in REAL_LENGTHS:
        np.savez(inputs, *(tensor.numpy() for tensor in inputs_of(real)))
        result = json.loads(
            run(modelwhy, "compare", plain, short, "--inputs", inputs, "--json").output
        )
        print(f"{type(model).__name__}, {real} tokens: {1 / result['ratio']:.2f}x")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for kind in (Pooled, Classifier):
        with tempfile.TemporaryDirectory() as scratch:
            time_model(sys.argv[1], kind(), Path(scratch))
