"""Pretrained models with real samples, and what the makers' own quantizers make of them.

usage: quantized_peers.py [NAME...]

Each is made on first use, and kept in the cache.
"""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import corpus
import real_samples
import torch
from export_cache import code_in, code_of, made_once
from real_samples import Calls

build = corpus.exporter
GROUP_SIZE = 32


@dataclass(frozen=True)
class Case:
    recipe: Callable[[], Any]
    samples: Callable[[], tuple[Calls, Calls]]
    allow: str
    peers: tuple[Callable[[Any, Calls, Path], None], ...]


def tensors(call: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(torch.tensor, call))


def write_program(recipe: Any, folder: Path) -> None:
    (folder / "model.pte").write_bytes(build.lowered(recipe).buffer)


def stock(recipe: Any, _: Calls, folder: Path) -> None:
    write_program(recipe, folder)


def executorch_static(recipe: Any, calls: Calls, folder: Path, dynamic: bool = False) -> None:
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    config = xq.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=dynamic)
    graph = torch.export.export(recipe.model, recipe.inputs).module()
    observed = prepare_pt2e(graph, xq.XNNPACKQuantizer().set_global(config))
    with torch.no_grad():
        for call in calls:
            observed(*tensors(call))
    recipe.model = convert_pt2e(observed)
    recipe.model.eval = lambda: None  # an exported module refuses it
    write_program(recipe, folder)


def executorch_dynamic(recipe: Any, calls: Calls, folder: Path) -> None:
    executorch_static(recipe, calls[:1], folder, dynamic=True)


def torchao(recipe: Any, _: Calls, folder: Path) -> None:
    """The embedding stays in float, as this configuration leaves it."""
    from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_

    config = Int8DynamicActivationIntxWeightConfig(
        weight_dtype=torch.int4, weight_granularity=PerGroup(GROUP_SIZE)
    )
    quantize_(recipe.model, config)
    write_program(recipe, folder)


def nncf(recipe: Any, calls: Calls, folder: Path) -> None:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import nncf
    import openvino

    shapes = [list(tensor.shape) for tensor in recipe.inputs]
    model = openvino.convert_model(recipe.model, example_input=recipe.inputs, input=shapes)
    quantized = nncf.quantize(model, nncf.Dataset(calls, list), subset_size=len(calls))
    openvino.save_model(quantized, folder / "model.xml", compress_to_fp16=False)


def onnxruntime(recipe: Any, _: Calls, folder: Path) -> None:
    """Matmuls and tables only: its integer convolutions are slower than its float ones."""
    from onnxruntime import quantization

    source = folder / "float.onnx"
    with torch.no_grad():
        torch.onnx.export(recipe.model, recipe.inputs, source, verbose=False, external_data=False)
    quantization.quant_pre_process(source, source, skip_symbolic_shape=True)
    quantization.quantize_dynamic(
        source, folder / "model.onnx", ["MatMul", "Gather"], per_channel=True
    )
    source.unlink()


def classifier(name: str) -> Case:
    def recipe() -> Any:
        return build.Recipe(build.timm_model(name, pretrained=True), build.image(224))

    return Case(recipe, real_samples.pictures, "int8", (executorch_static, nncf))


def encoder(name: str, samples: Callable[[], tuple[Calls, Calls]]) -> Case:
    return Case(build.RECIPES[name], samples, "int8", (executorch_dynamic, onnxruntime))


CASES = {
    "resnet18": classifier("resnet18.a1_in1k"),
    "resnet50": classifier("resnet50.a1_in1k"),
    "mobilenetv2": classifier("mobilenetv2_100.ra_in1k"),
    "mobilenetv3": classifier("mobilenetv3_large_100.ra_in1k"),
    # Nothing was tuned on these two.
    "efficientnet-b0": classifier("efficientnet_b0.ra_in1k"),
    "mobilenetv3-small": classifier("mobilenetv3_small_100.lamb_in1k"),
    "minilm": encoder(
        "minilm", lambda: real_samples.sentences("sentence-transformers/all-MiniLM-L6-v2")
    ),
    "dinov2": encoder("dinov2", real_samples.pictures),
    "whisper-encoder": encoder(
        "whisper-encoder", lambda: real_samples.speech("openai/whisper-tiny")
    ),
    "smollm-decode": Case(
        build.RECIPES["smollm-decode"],
        lambda: real_samples.token_steps("HuggingFaceTB/SmolLM2-135M-Instruct"),
        "int4",
        (torchao,),
    ),
}


@functools.cache
def samples_of(name: str) -> Path:
    """A folder with given.npz and unseen.npz."""

    def write(folder: Path) -> None:
        for part, calls in zip(("given", "unseen"), CASES[name].samples(), strict=True):
            real_samples.save(folder / f"{part}.npz", calls)

    return made_once("samples", code_in(Path(real_samples.__file__)) + name, write)


def made_by(maker: Callable[[Any, Calls, Path], None], name: str) -> Path:
    """The folder of the model that `maker` writes."""
    if maker is stock and name in build.RECIPES:
        return corpus.path_of(name).parent

    def write(folder: Path) -> None:
        print(f"Making {name}: {maker.__name__}", file=sys.stderr, flush=True)
        recipe = CASES[name].recipe()
        recipe.model.eval()
        maker(recipe, real_samples.load(samples_of(name) / "given.npz"), folder)

    return made_once(f"quantized/{name}", code_of(maker) + samples_of(name).name, write)


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        print(samples_of(case), *(made_by(one, case) for one in (stock, *CASES[case].peers)))
