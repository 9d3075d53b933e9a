"""Runs under any release of coremltools from 7.0 on, and needs no PyTorch.

usage: release_models.py export FOLDER | load PACKAGE...
"""

import sys
from pathlib import Path

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.frontend.milproto.load import load
from coremltools.converters.mil.mil import types
from coremltools.optimize import coreml as cto

NEWEST = max(ct.target)
RANDOM = np.random.default_rng(0)


def weights(*shape, dtype=np.float32):
    return RANDOM.uniform(-1, 1, shape).astype(dtype)


def convert(body, specs, target, **options):
    source = mb.program(input_specs=specs, opset_version=target)(body)
    return ct.convert(source, minimum_deployment_target=target, skip_model_load=True, **options)


def pooled(x):
    x = mb.relu(x=mb.conv(x=x, weight=weights(4, 2, 3, 3), pad_type="same"))
    x = mb.max_pool(x=x, kernel_sizes=[8, 8], strides=[8, 8], pad_type="valid")
    return mb.tanh(x=mb.conv(x=x, weight=weights(2, 4, 1, 1)))


def flexible():
    """The oldest op set, in fp32."""
    shape = ct.Shape((1, 2, 16, ct.RangeDim(16, 64, default=32)))
    specs, inputs = [mb.TensorSpec(shape.symbolic_shape)], [ct.TensorType("x", shape)]
    return convert(
        pooled, specs, ct.target.iOS15, inputs=inputs, compute_precision=ct.precision.FLOAT32
    )


def quantized():
    """The newest op set, as the converter's own passes leave it."""
    config = cto.OptimizationConfig(cto.OpLinearQuantizerConfig(weight_threshold=10))
    made = convert(pooled, [mb.TensorSpec((1, 2, 16, 32))], NEWEST)
    return cto.linear_quantize_weights(made, config)


def cancelling():
    def body(x):
        for _ in range(2):
            codes = mb.quantize(input=x, scale=np.float16(0.05), output_dtype="int8")
            x = mb.dequantize(input=codes, scale=np.float16(0.05))
        x = mb.transpose(x=mb.transpose(x=x, perm=[1, 0]), perm=[1, 0])
        x = mb.cast(x=mb.cast(x=mb.concat(values=[x], axis=0), dtype="fp32"), dtype="fp16")
        return mb.sin(x=x)

    specs = [mb.TensorSpec((3, 5), dtype=types.fp16)]
    options = {"pass_pipeline": ct.PassPipeline.EMPTY, "compute_precision": ct.precision.FLOAT32}
    return convert(body, specs, NEWEST, **options)


def wide():
    def body(x):
        return mb.conv(x=x, weight=weights(66000, 2, 1, 1))

    config = cto.OptimizationConfig(cto.OpPalettizerConfig(nbits=4, mode="uniform"))
    return cto.palettize_weights(convert(body, [mb.TensorSpec((1, 2, 1, 1))], NEWEST), config)


def export(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for make in (flexible, quantized, cancelling, wide):
        make().save(str(folder / f"{make.__name__}.mlpackage"))
    source = mb.program(input_specs=[mb.TensorSpec((1, 2, 16, 32))])(pooled)
    network = ct.convert(source, convert_to="neuralnetwork", skip_model_load=True)
    network.save(str(folder / "network.mlmodel"))


if __name__ == "__main__":
    if sys.argv[1] == "export":
        export(Path(sys.argv[2]))
    for path in sys.argv[2:] if sys.argv[1] == "load" else []:
        model = ct.models.MLModel(path, skip_model_load=True)
        spec = model.get_spec()
        load(spec, spec.specificationVersion, model.weights_dir or "")
