"""Short ways to write models with coremltools."""

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, Program, types

IOS18 = ct.target.iOS18
RANDOM = np.random.default_rng(0)  # the converter would merge equal weights


def weights(*shape, dtype=np.float16):
    return RANDOM.uniform(-1, 1, shape).astype(dtype)


def tensor(*shape, dtype=types.fp16):
    return mb.TensorSpec(shape=shape, dtype=dtype)


def program(body, *specs, target=IOS18):
    """The inputs are named x0, x1 and so on."""
    with Function({f"x{i}": spec for i, spec in enumerate(specs)}, opset_version=target) as main:
        outputs = body(*main.inputs.values())
        main.set_outputs(list(outputs) if isinstance(outputs, list | tuple) else [outputs])
    result = Program()
    result.add_function("main", main)
    return result


def convert(source, target=IOS18, **options):
    """Keeps the ops and their types as they are written."""
    options.setdefault("pass_pipeline", ct.PassPipeline.EMPTY)
    options.setdefault("compute_precision", ct.precision.FLOAT32)
    return ct.convert(source, minimum_deployment_target=target, skip_model_load=True, **options)


def model(body, *specs, target=IOS18, **options):
    return convert(program(body, *specs, target=target), target, **options)


def conv(x, channels=64, kernel=3, stride=1):
    axes = x.rank - 2
    weight = weights(
        channels, x.shape[1], *[kernel] * axes, dtype=types.nptype_from_builtin(x.dtype)
    )
    return mb.conv(x=x, weight=weight, strides=[stride] * axes, pad_type="same")


def convs(x, count=2, channels=64):
    for _ in range(count):
        x = mb.relu(x=conv(x, channels))
    return x


def linear(x, outputs):
    return mb.linear(x=x, weight=weights(outputs, x.shape[-1]))
