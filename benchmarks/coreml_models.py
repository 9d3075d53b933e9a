"""Pretrained models, converted as coremltools' manual says.

usage: coreml_models.py [NAME...]

Each is made on first use, and kept in the cache: model.mlpackage, inputs.npz, and in expected.npz
what PyTorch gives for those.
"""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from export_cache import code_in, made_once


@dataclass
class Recipe:
    model: Any
    inputs: dict[str, Any]
    states: list[str] = field(default_factory=list)


class Call(torch.nn.Module):  # type: ignore[misc]
    """Passes the inputs under `names`, and returns the model's first result."""

    def __init__(self, model: Any, names: list[str], **options: Any) -> None:
        super().__init__()
        self.model, self.names, self.options = model, names, options

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.options)[0]


def hub(kind: str, name: str) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)


def called(model: Any, inputs: dict[str, Any], **options: Any) -> Recipe:
    return Recipe(Call(model, list(inputs), **options), inputs)


def tokens(length: int) -> Any:
    return torch.randint(1000, 20000, (1, length), dtype=torch.int32)


def text(length: int = 128) -> dict[str, Any]:
    mask = (torch.arange(length) < length - 8).int()[None]
    return {"input_ids": tokens(length), "attention_mask": mask}


def picture(side: int) -> dict[str, Any]:
    return {"pixel_values": torch.randn(1, 3, side, side)}


def whisper_decoder() -> Recipe:
    whisper = hub("WhisperForConditionalGeneration", "openai/whisper-tiny")
    encoded = whisper.model.encoder(torch.randn(1, 80, 3000) / 2)[0].detach()
    inputs = text(32) | {"encoder_hidden_states": encoded}
    decoder = Call(whisper.model.decoder, list(inputs), use_cache=False)

    class WithHead(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.decoder, self.head = decoder, whisper.proj_out

        def forward(self, *inputs: Any) -> Any:
            return self.head(self.decoder(*inputs))

    return Recipe(WithHead(), inputs)


def dinov2() -> Recipe:
    """Core ML has no bicubic resize, so the position embeddings are resized beforehand."""
    model = hub("AutoModel", "facebook/dinov2-small")
    resized = model.embeddings.interpolate_pos_encoding(torch.empty(1, 257, 384), 224, 224).detach()
    model.embeddings.interpolate_pos_encoding = lambda *_: resized
    return called(model, picture(224))


class StatefulLlama(torch.nn.Module):  # type: ignore[misc]
    """One token a call. Keys and values are states, written at `position` and masked after it."""

    def __init__(self, model: Any, length: int) -> None:
        super().__init__()
        self.model, config = model, model.config
        shape = config.num_hidden_layers, 1, config.num_key_value_heads, length, config.head_dim
        self.register_buffer("keys", torch.zeros(shape))
        self.register_buffer("values", torch.zeros(shape))

    def update(self, keys: Any, values: Any, layer: int, *_: Any, **__: Any) -> tuple[Any, Any]:
        begin, end = self.span
        self.keys[layer, :, :, begin:end] = keys
        self.values[layer, :, :, begin:end] = values
        return self.keys[layer], self.values[layer]

    def forward(self, ids: Any, position: Any) -> Any:
        self.span = position[0], position[0] + 1
        hidden = torch.arange(self.keys.shape[3]) > position
        mask = torch.where(hidden, -1e4, 0.0).reshape(1, 1, 1, -1)
        inner = self.model.model
        x = inner.embed_tokens(ids)
        angles = inner.rotary_emb(x, position[None])
        for layer in inner.layers:
            x = layer(x, attention_mask=mask, position_embeddings=angles, past_key_values=self)
        return self.model.lm_head(inner.norm(x))


def smollm() -> Recipe:
    model = StatefulLlama(hub("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct"), 512)
    inputs = {"input_ids": tokens(1), "position": torch.tensor([3], dtype=torch.int32)}
    return Recipe(model, inputs, ["keys", "values"])


RECIPES: dict[str, Callable[[], Recipe]] = {
    "whisper-encoder": lambda: called(
        hub("WhisperModel", "openai/whisper-tiny").encoder,
        {"input_features": torch.randn(1, 80, 3000) / 2},
    ),
    "whisper-decoder": whisper_decoder,
    "minilm": lambda: called(hub("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"), text()),
    "distilgpt2": lambda: called(
        hub("AutoModelForCausalLM", "distilbert/distilgpt2"), text(), use_cache=False
    ),
    "smollm": smollm,
    "t5": lambda: called(
        hub("T5ForConditionalGeneration", "google-t5/t5-small"),
        text() | {"decoder_input_ids": tokens(32)},
        use_cache=False,
    ),
    "dinov2": dinov2,
    "detr": lambda: called(hub("DetrForObjectDetection", "facebook/detr-resnet-50"), picture(480)),
    "wav2vec2": lambda: called(
        hub("Wav2Vec2ForCTC", "facebook/wav2vec2-base-960h"),
        {"input_values": torch.randn(1, 80000)},
    ),
    "resnet50": lambda: called(
        hub("ResNetForImageClassification", "microsoft/resnet-50"), picture(224)
    ),
}


# In fp16, as coremltools converts it, T5's norms overflow and its outputs are zeros.
IN_FP32 = {"t5"}


@functools.cache
def teach_converter() -> None:
    """Composite ops, as its manual describes them, for what coremltools 9.0 lacks or gets wrong."""
    from coremltools.converters.mil import Builder, register_torch_op
    from coremltools.converters.mil.frontend.torch import ops

    def new_ones(context: Any, node: Any) -> None:
        _, shape, dtype = (context[name] for name in node.inputs[:3])
        ones = np.ones([] if isinstance(shape, list) else shape.val.astype(int), np.float32)
        is_bool = dtype is not None and ops.NUM_TO_TORCH_DTYPE[dtype.val] == torch.bool
        context.add(Builder.const(val=ones.astype(bool) if is_bool else ones), node.name)

    def whole_number(context: Any, node: Any) -> None:  # NumPy 2.4 refuses int() of a vector
        x = context[node.inputs[0]]
        if x.val is None:
            ops._cast(context, node, int, "int32")
        else:
            context.add(Builder.const(val=int(np.asarray(x.val).item())), node.name)

    register_torch_op(new_ones)
    register_torch_op(whole_number, torch_alias=["int"], override=True)


def convert(name: str, folder: Path) -> None:
    import coremltools as ct

    teach_converter()
    torch.manual_seed(0)
    recipe = RECIPES[name]()
    model, arrays = recipe.model.eval(), {key: x.numpy() for key, x in recipe.inputs.items()}
    inputs = tuple(recipe.inputs.values())
    with torch.no_grad():
        np.savez(folder / "expected.npz", output=model(*inputs).numpy())
        source = torch.jit.trace(model, inputs, check_trace=False)
    np.savez(folder / "inputs.npz", **arrays)
    ct.convert(
        source,
        compute_precision=ct.precision.FLOAT32 if name in IN_FP32 else ct.precision.FLOAT16,
        inputs=[ct.TensorType(key, x.shape, x.dtype.type) for key, x in arrays.items()],
        outputs=[ct.TensorType("output")],
        states=[
            ct.StateType(ct.TensorType(shape=getattr(model, key).shape), key)
            for key in recipe.states
        ],
        minimum_deployment_target=ct.target.iOS18,
        skip_model_load=True,
    ).save(str(folder / "model.mlpackage"))


def folder_of(name: str) -> Path:
    return made_once(f"coreml-models/{name}", code_in(Path(__file__)), lambda to: convert(name, to))


if __name__ == "__main__":
    for model_name in sys.argv[1:] or RECIPES:
        print(folder_of(model_name))
