"""Converts one model for one peer, in the way that the peer documents, with fp32 weights.

usage: converters.py CONVERTER MODEL OUT_DIR

conversions.py runs this, and keeps the results. Each converter imports its own packages, since no
environment has them all.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from suites import recipe_of, stock_export


def reference(name: str, folder: Path) -> None:
    """The stock export, its inputs, and PyTorch's outputs if the peers can run the same model."""
    import torch

    stock = stock_export(name)
    (folder / "stock.pte").symlink_to(stock)
    (folder / "inputs.npz").symlink_to(stock.with_suffix(".inputs.npz"))
    recipe = recipe_of(name)
    obstacle = None
    if getattr(recipe, "quantize", None):
        obstacle = "the peers would quantize in other ways"
    else:
        inputs = map(torch.tensor, np.load(folder / "inputs.npz").values())
        with torch.no_grad():
            outputs = torch.utils._pytree.tree_leaves(recipe.model(*inputs))
        np.savez(folder / "outputs.npz", *(tensor.numpy() for tensor in outputs))
    if getattr(recipe, "strict", False):
        obstacle = "the model writes to a cache of its own, which the peers' exports do not keep"
    (folder / "obstacle.json").write_text(json.dumps(obstacle))


def onnx(name: str, folder: Path) -> None:
    import torch

    recipe = recipe_of(name)
    with torch.no_grad():  # T5's attention does not export with gradients on
        torch.onnx.export(recipe.model, recipe.inputs, folder / f"{name}.onnx", verbose=False)


def traced(recipe: Any) -> Any:
    import torch

    with torch.no_grad():
        return torch.jit.trace(recipe.model, recipe.inputs, check_trace=False)


def openvino_ir(name: str, folder: Path) -> None:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    recipe = recipe_of(name)
    shapes = [list(tensor.shape) for tensor in recipe.inputs]
    model = openvino.convert_model(traced(recipe), example_input=recipe.inputs, input=shapes)
    openvino.save_model(model, folder / "model.xml", compress_to_fp16=False)


def litert(name: str, folder: Path) -> None:
    import litert_torch
    import torch

    recipe = recipe_of(name)
    with torch.no_grad():
        litert_torch.convert(recipe.model, recipe.inputs).export(str(folder / "model.tflite"))


def litert_lightweight(name: str, folder: Path) -> None:
    """The usual passes take minutes over many slices of one large weight."""
    import litert_torch
    import torch

    recipe = recipe_of(name)
    with torch.no_grad():
        model = litert_torch.convert(recipe.model, recipe.inputs, lightweight_conversion=True)
    model.export(str(folder / "model.tflite"))


def pnnx(source: Path, inputs: Any, folder: Path) -> None:
    """Leaves ncnn's two files, and the axis of each input and output that ncnn takes as a batch."""
    from pnnx import EXEC_PATH

    arrays = [folder / f"in{i}.npy" for i in range(len(inputs))]
    for path, tensor in zip(arrays, inputs, strict=True):
        np.save(path, tensor.numpy())
    given = "input=" + ",".join(path.name for path in arrays)
    subprocess.run([EXEC_PATH, source.name, given, "fp16=0"], cwd=folder, check=True)
    # Only the sample script that pnnx writes names these axes.
    script = (folder / "model_ncnn.py").read_text()
    axes = re.findall(r"\b((?:in|out)\d+)\b[^\n]*batch_index=(\d+)", script)
    (folder / "batch_axes.json").write_text(json.dumps({blob: int(axis) for blob, axis in axes}))
    for path in [*folder.glob(f"{source.name}*"), *folder.glob("model.pnnx*"), *arrays]:
        path.unlink()


def ncnn(name: str, folder: Path) -> None:
    recipe = recipe_of(name)
    traced(recipe).save(folder / "model.pt")
    pnnx(folder / "model.pt", recipe.inputs, folder)


def ncnn_fixed_mask(name: str, folder: Path) -> None:
    """ncnn lacks the boolean ops that expand an attention mask, but pnnx folds a constant one."""
    import torch

    recipe = recipe_of(name)
    inputs = recipe.inputs
    kept = [i for i, x in enumerate(inputs) if x.is_floating_point() or x.max() > 1]
    if len(kept) == len(inputs):
        sys.exit("the model has no mask")

    class FixedMask(torch.nn.Module):  # type: ignore[misc]
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model

        def forward(self, *given: Any) -> Any:
            free = dict(zip(kept, given, strict=True))
            return self.model(*(free.get(i, x) for i, x in enumerate(inputs)))

    for module in recipe.model.modules():  # pnnx takes a weight that layers share for an input
        for key, weight in list(module.named_parameters(recurse=False)):
            setattr(module, key, torch.nn.Parameter(weight.detach().clone()))
    attend = torch.nn.functional.scaled_dot_product_attention

    def attend_additively(*operands: Any, attn_mask: Any = None, **options: Any) -> Any:
        """ncnn would read a boolean mask's bytes as floats."""
        if attn_mask is not None and attn_mask.dtype == torch.bool:
            attn_mask = (attn_mask.float() - 1) * 1e30
        return attend(*operands, attn_mask=attn_mask, **options)

    recipe.model, recipe.inputs = FixedMask(recipe.model).eval(), tuple(inputs[i] for i in kept)
    with mock.patch("torch.nn.functional.scaled_dot_product_attention", attend_additively):
        traced(recipe).save(folder / "model.pt")
    pnnx(folder / "model.pt", recipe.inputs, folder)
    (folder / "kept_inputs.json").write_text(json.dumps(kept))


if __name__ == "__main__":
    converter, model, out = sys.argv[1:]
    globals()[converter](model, Path(out))
