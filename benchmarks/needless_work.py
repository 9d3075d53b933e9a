"""Exports models that ask for more arithmetic than their results need, with random weights.

usage: needless_work.py OUT_DIR [NAME...]
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
import torchvision
from corpus import exporter
from other_models import Call, from_timm, transformer


class Adapted(torch.nn.Module):  # type: ignore[misc]
    """A layer with a LoRA adapter that has not been merged."""

    def __init__(self, layer: Any, rank: int = 16) -> None:
        super().__init__()
        self.layer = layer
        self.down = torch.nn.Linear(layer.in_features, rank, bias=False)
        self.up = torch.nn.Linear(rank, layer.out_features, bias=False)

    def forward(self, x: Any) -> Any:
        return self.layer(x) + self.up(self.down(x)) * 2


def bert_lora() -> Any:
    model = transformer(
        "BertModel",
        hidden_size=384,
        num_attention_heads=6,
        num_hidden_layers=6,
        intermediate_size=1536,
    )
    for parent in list(model.encoder.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, torch.nn.Linear):
                setattr(parent, name, Adapted(child))
    return exporter.Recipe(Call(model, "input_ids", "attention_mask"), exporter.sentence(128))


def conformer() -> Any:
    model = transformer(
        "Wav2Vec2BertModel",
        hidden_size=256,
        num_attention_heads=4,
        num_hidden_layers=3,
        intermediate_size=1024,
    )
    return exporter.Recipe(Call(model, "input_features"), (torch.randn(1, 200, 160),))


def deeplab() -> Any:
    model = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    return exporter.Recipe(Call(model, "x"), exporter.image(320))


RECIPES: dict[str, Callable[[], Any]] = {
    "mobileone": from_timm("mobileone_s0", 224),
    "fastvit": from_timm("fastvit_t8", 256),
    "densenet": from_timm("densenet121", 224),
    "deeplab": deeplab,
    "conformer": conformer,
    "bert-lora": bert_lora,
}

if __name__ == "__main__":
    exporter.build(RECIPES, sys.argv[1:])
