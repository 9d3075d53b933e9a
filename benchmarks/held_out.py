"""Pretrained models that no pass was written for or tuned on, exported the documented way.

usage: held_out.py [NAME...]

Prints the path of each model, which is exported on first use. To keep these held out, do not study
one in order to change a pass; if you do, move it to other_models.py.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from export_cache import code_of, made_once


@dataclass
class Recipe:
    model: Any
    inputs: tuple[Any, ...]


class FirstResult(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> Any:
        return self.model(*inputs)[0]


def from_hub(kind: str, name: str, inputs: Callable[[], tuple[Any, ...]]) -> Callable[[], Recipe]:
    def load() -> Recipe:
        import transformers

        model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
        return Recipe(FirstResult(model).eval(), inputs())

    return load


def padded_text() -> tuple[Any, ...]:
    return torch.randint(1000, 20000, (1, 128)), (torch.arange(128) < 120).long()[None]


def picture(side: int) -> Callable[[], tuple[Any, ...]]:
    return lambda: (torch.randn(1, 3, side, side),)


RECIPES = {
    "distilbert": from_hub(
        "AutoModelForSequenceClassification",
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        padded_text,
    ),
    "mpnet": from_hub("AutoModel", "sentence-transformers/all-mpnet-base-v2", padded_text),
    "flan-t5-encoder": from_hub("T5EncoderModel", "google/flan-t5-small", padded_text),
    "vit-base": from_hub("ViTForImageClassification", "google/vit-base-patch16-224", picture(224)),
    "detr": from_hub("DetrForObjectDetection", "facebook/detr-resnet-50", picture(480)),
    "resnet50": from_hub("ResNetForImageClassification", "microsoft/resnet-50", picture(224)),
}


def export(name: str, folder: Path) -> None:
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    torch.manual_seed(0)
    recipe = RECIPES[name]()
    with torch.no_grad():
        program = torch.export.export(recipe.model, recipe.inputs)
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    with (folder / f"{name}.pte").open("wb") as file:
        lowered.to_executorch().write_to_file(file)
    np.savez(folder / f"{name}.inputs.npz", *(tensor.numpy() for tensor in recipe.inputs))


def path_of(name: str) -> Path:
    """NAME.inputs.npz lies beside it."""
    folder = made_once("held-out", code_of(export) + name, lambda folder: export(name, folder))
    return folder / f"{name}.pte"


if __name__ == "__main__":
    print(*map(path_of, sys.argv[1:] or RECIPES), sep="\n")
