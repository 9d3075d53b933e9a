"""Exports models of families that the reference set lacks, with random weights.

usage: other_models.py OUT_DIR [NAME...]
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers
from corpus import exporter


class Call(torch.nn.Module):  # type: ignore[misc]
    """Passes the inputs under `names`, and returns the model's first result."""

    def __init__(self, model: Any, *names: str, **options: Any) -> None:
        super().__init__()
        self.model, self.names, self.options = model, names, options

    def forward(self, *inputs: Any) -> Any:
        results = self.model(**dict(zip(self.names, inputs, strict=True)), **self.options)
        return next(iter(results.values()))


def transformer(kind: str, **settings: Any) -> Any:
    model = getattr(transformers, kind)
    return model(model.config_class(**settings))


def wav2vec2() -> Any:
    model = transformer("Wav2Vec2ForCTC", num_hidden_layers=4)
    return exporter.Recipe(Call(model, "input_values"), (torch.randn(1, 32000),))


def yolos() -> Any:
    model = transformer(
        "YolosForObjectDetection",
        hidden_size=192,
        num_attention_heads=3,
        num_hidden_layers=6,
        intermediate_size=768,
    )
    return exporter.Recipe(Call(model, "pixel_values"), exporter.image(320))


def segformer() -> Any:
    model = transformer("SegformerForSemanticSegmentation", num_labels=19)
    return exporter.Recipe(Call(model, "pixel_values"), exporter.image(256))


def t5() -> Any:
    model = transformer(
        "T5ForConditionalGeneration", num_layers=3, num_decoder_layers=3, vocab_size=20000
    )
    call = Call(model, "input_ids", "attention_mask", "decoder_input_ids", use_cache=False)
    return exporter.Recipe(call, (*exporter.sentence(96), exporter.sentence(32)[0]))


def lraspp() -> Any:
    model = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)
    return exporter.Recipe(Call(model, "input"), exporter.image(320))


def with_every_branch(model: Any) -> Any:
    """timm starts some branches at a scale of 0. A converter may drop those, as no trained model
    would let it."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d) and not module.weight.any():
            torch.nn.init.ones_(module.weight)
    return model


def from_timm(name: str, size: int) -> Callable[[], Any]:
    return lambda: exporter.Recipe(
        with_every_branch(exporter.timm_model(name)), exporter.image(size)
    )


RECIPES: dict[str, Callable[[], Any]] = {
    "wav2vec2": wav2vec2,
    "yolos": yolos,
    "segformer": segformer,
    "t5": t5,
    "lraspp": lraspp,
    "mobilevit": from_timm("mobilevit_xs", 256),
    "swin": from_timm("swin_tiny_patch4_window7_224", 224),
    "convnext": from_timm("convnext_atto", 224),
}

if __name__ == "__main__":
    exporter.build(RECIPES, sys.argv[1:])
