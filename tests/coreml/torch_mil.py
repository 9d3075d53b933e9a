"""Loads a package into MIL with coremltools, which checks its types, and runs that with PyTorch.

It shares no code with the product. Ops compute in fp64, and round to the type of their output.
"""

import json
from collections import Counter

import coremltools as ct
import numpy as np
import torch
import torch.nn.functional as F
from coremltools.converters.mil.frontend.milproto.load import load
from coremltools.converters.mil.mil import types


class Package:
    def __init__(self, path, stage=None):
        manifest = json.loads((path / "Manifest.json").read_text())
        items = manifest["itemInfoEntries"]
        assert all((path / "Data" / item["path"]).exists() for item in items.values())
        self.spec_path = path / "Data" / items[manifest["rootModelIdentifier"]]["path"]
        self.spec = ct.proto.Model_pb2.Model.FromString(self.spec_path.read_bytes())
        spec = self.spec if stage is None else self.spec.pipeline.models[stage]
        weights = self.spec_path.with_name("weights")
        self.program = spec.mlProgram
        self.functions = load(spec, spec.specificationVersion, str(weights)).functions

    def output_names(self, name="main"):
        """As the file has them. Loading renames some that are read from a state."""
        function = self.program.functions[name]
        return list(function.block_specializations[function.opset].outputs)

    def ops(self, name="main"):
        return [op for op in self.functions[name].operations if op.op_type != "const"]

    def census(self, name="main"):
        return Counter(op.op_type for op in self.ops(name))

    def example(self, name="main", sizes=None):
        """Random inputs. `sizes` has the shapes of those that are flexible."""
        random = np.random.default_rng(1)
        inputs = {}
        for key, var in self.functions[name].inputs.items():
            numbers = random.normal(size=(sizes or {}).get(key, var.shape))
            inputs[key] = rounded(numbers if types.is_float(var.dtype) else numbers > -1, var)
        return inputs

    def run(self, inputs, name="main"):
        """The outputs by name, and the states as the call leaves them."""
        function = self.functions[name]
        values = {var: inputs[key] for key, var in function.inputs.items()}
        outputs = run_block(function, values)
        states = [var for var in function.inputs.values() if types.is_state(var.sym_type)]
        named = dict(zip(self.output_names(name), outputs, strict=True))
        return named | {var.name: values[var] for var in states}


def rounded(value, var):
    with np.errstate(over="ignore"):
        array = np.asarray(value).astype(types.nptype_from_builtin(var.dtype))
    return torch.from_numpy(array.astype(np.float64))


def run_block(block, values):
    for op in block.operations:
        results = run_op(op, values)
        results = results if isinstance(results, list | tuple) else [results]
        for var, value in zip(op.outputs, results, strict=True):
            values[var] = value if isinstance(value, str) else rounded(value, var)
    return [values[var] for var in block.outputs]


def run_op(op, values):
    if op.op_type == "const":
        return op.outputs[0].val
    if op.op_type.startswith("constexpr_"):
        return op.materialized_val_inference()
    if op.op_type == "cond":
        return run_block(op.blocks[0 if values[op.pred] else 1], values)
    if op.op_type == "coreml_update_state":
        values[op.state] = values[op.value]
        return values[op.value]
    arguments = {
        key: [values[item] for item in var] if isinstance(var, list | tuple) else values[var]
        for key, var in op.inputs.items()
    }
    if "attn_mask" in arguments and op.attn_mask.dtype == types.bool:
        arguments["attn_mask"] = arguments["attn_mask"].bool()
    return OPS[op.op_type](**arguments)


def ints(tensor):
    return tensor.long().tolist()


def padded(x, kernel, strides, pad_type, pad, value, dilations=None):
    pairs = np.reshape(ints(pad), (-1, 2)) * (pad_type == "custom")
    for axis, (size, stride) in enumerate(zip(kernel, strides, strict=True)):
        if pad_type.startswith("same"):
            length = x.shape[2 + axis]
            reach = (size - 1) * (dilations[axis] if dilations else 1) + 1
            total = max((-(-length // stride) - 1) * stride + reach - length, 0)
            pairs[axis] = sorted([total // 2, total - total // 2], reverse=pad_type != "same")
    return F.pad(x, pairs[::-1].flatten().tolist(), value=value)


def conv(x, weight, strides, pad_type, pad, dilations, groups, bias=None):
    x = padded(x, weight.shape[2:], ints(strides), pad_type, pad, 0, ints(dilations))
    function = getattr(F, f"conv{x.ndim - 2}d")
    return function(x, weight, bias, ints(strides), 0, ints(dilations), ints(groups))


def conv_transpose(
    x, weight, strides, pad, dilations, groups, pad_type, bias=None, output_shape=None
):
    function = getattr(F, f"conv_transpose{x.ndim - 2}d")
    y = function(x, weight, None, ints(strides), 0, 0, ints(groups), ints(dilations))
    for axis, (before, after) in enumerate(np.reshape(ints(pad), (-1, 2)), 2):
        size = y.shape[axis] - before - after if output_shape is None else int(output_shape[axis])
        if pad_type == "same":
            size = x.shape[axis] * int(strides[axis - 2])
            before = max(y.shape[axis] - size, 0) // 2
        y = F.pad(y.movedim(axis, -1), (-before, size + before - y.shape[axis])).movedim(-1, axis)
    return y if bias is None else y + along(bias, 1, y)


def concat(values, axis, interleave=False):
    if not interleave:
        return torch.cat(torch.atleast_1d(values), int(axis))
    axis = int(axis) % values[0].ndim
    return torch.stack(values, axis + 1).flatten(axis, axis + 1)


def cumsum(x, axis, exclusive, reverse):
    sums = x.flip(int(axis)).cumsum(int(axis)).flip(int(axis)) if reverse else x.cumsum(int(axis))
    return sums - x if exclusive else sums


def layer_norm(x, axes, epsilon, gamma=None, beta=None):
    last = list(range(-len(axes), 0))
    x = x.movedim(ints(axes), last)
    return F.layer_norm(x, x.shape[-len(axes) :], gamma, beta, float(epsilon)).movedim(
        last, ints(axes)
    )


def lstm(x, initial_h, initial_c, direction, output_sequence, **parts):
    """PyTorch has the gates as input, forget, cell, output."""
    suffixes, backwards = (
        ("", "_back")[: 1 + (direction == "bidirectional")],
        direction == "reverse",
    )
    layer = torch.nn.LSTM(
        x.shape[2], parts["weight_hh"].shape[1], bidirectional=len(suffixes) > 1
    ).double()
    for suffix, own in zip(suffixes, layer.requires_grad_(False).all_weights, strict=True):
        for name, weight in zip(("weight_ih", "weight_hh", "bias", "none"), own, strict=True):
            gates = parts.get(name + suffix, 0 * weight).chunk(4)
            weight.copy_(torch.cat([gates[i] for i in (0, 1, 3, 2)]))
    states = tuple(torch.stack(state.chunk(len(suffixes), 1)) for state in (initial_h, initial_c))
    steps, ends = layer(x.flip(0) if backwards else x, states)
    h, c = (torch.cat(list(state), 1) for state in ends)
    return (steps.flip(0) if backwards else steps) if output_sequence else h[None], h, c


def gather_nd(x, indices, batch_dims=0, **_):
    if not batch_dims:
        return x[indices.long().unbind(-1)]
    return torch.stack([gather_nd(*pair, batch_dims - 1) for pair in zip(x, indices, strict=True)])


def slice_update(x, update, **bounds):
    x = x.clone()
    slice_by_index(x, **bounds)[...] = update.numpy()
    return x


def max_pool(x, kernel_sizes, strides, pad_type, pad, ceil_mode):
    function = getattr(F, f"max_pool{x.ndim - 2}d")
    if ceil_mode:
        return function(x, ints(kernel_sizes), ints(strides), ints(pad)[::2], ceil_mode=True)
    x = padded(x, ints(kernel_sizes), ints(strides), pad_type, pad, -np.inf)
    return function(x, ints(kernel_sizes), ints(strides))


def avg_pool(x, kernel_sizes, strides, pad, ceil_mode, exclude_padding_from_average, **_):
    options = ints(pad)[::2], bool(ceil_mode), not exclude_padding_from_average
    return F.avg_pool2d(x, ints(kernel_sizes), ints(strides), *options)


def slice_by_index(x, begin, end, stride=None, begin_mask=None, end_mask=None, squeeze_mask=None):
    def bound(bounds, mask, axis):
        return None if mask is not None and mask[axis] else int(bounds[axis])

    index = tuple(
        int(begin[axis])
        if squeeze_mask is not None and squeeze_mask[axis]
        else slice(
            bound(begin, begin_mask, axis),
            bound(end, end_mask, axis),
            1 if stride is None else int(stride[axis]),
        )
        for axis in range(x.ndim)
    )
    return x.numpy()[index]


def along(vector, axis, x):
    axis = None if axis is None else int(axis) % x.ndim
    return vector if vector.ndim == 0 else vector.reshape(-1, *[1] * (x.ndim - 1 - axis))


def quantize(input, scale, output_dtype, zero_point=None, axis=None):
    zero = 0 if zero_point is None else along(zero_point, axis, input)
    limits = np.iinfo(output_dtype)
    return ((input / along(scale, axis, input)).round() + zero).clamp(limits.min, limits.max)


def dequantize(input, scale, zero_point=None, axis=None):
    zero = 0 if zero_point is None else along(zero_point, axis, input)
    return (input - zero) * along(scale, axis, input)


def split(x, axis, num_splits=None, split_sizes=None):
    if split_sizes is None:
        return x.chunk(int(num_splits), int(axis))
    return x.split(ints(split_sizes), int(axis))


def pad_op(x, pad, mode, constant_val):
    widths = [(0, 0)] * (x.ndim - len(pad) // 2) + np.reshape(ints(pad), (-1, 2)).tolist()
    if mode == "constant":
        return np.pad(x, widths, constant_values=float(constant_val))
    return np.pad(x, widths, "edge" if mode == "replicate" else mode)


def upsample(mode):
    def function(x, scale_factor_height, scale_factor_width, align_corners=None, **_):
        factors = float(scale_factor_height), float(scale_factor_width)
        corners = None if align_corners is None else bool(align_corners)
        return F.interpolate(x, scale_factor=factors, mode=mode, align_corners=corners)

    return function


def band_part(x, lower, upper):
    x = x if lower < 0 else x.triu(-int(lower))
    return x if upper < 0 else x.tril(int(upper))


def reduction(function):
    return lambda x, keep_dims, axes=None: function(
        x, () if axes is None else ints(axes), bool(keep_dims)
    )


def unary(function):
    return lambda x, **_: function(x)


def binary(function):
    return lambda x, y: function(x, y)


OPS = {
    **{name: unary(getattr(torch, name)) for name in ("relu", "tanh", "sigmoid", "sin", "atan")},
    **{name: unary(getattr(torch, name)) for name in ("cos", "exp", "erf", "abs", "sinh")},
    **{name: unary(getattr(F, name)) for name in ("silu", "softplus", "relu6")},
    **{name: binary(getattr(torch, name)) for name in ("add", "sub", "mul", "greater", "pow")},
    **{name: binary(getattr(torch, name)) for name in ("maximum", "less_equal", "greater_equal")},
    "identity": unary(torch.clone),
    "cast": lambda x, dtype: (x != 0).double() if dtype == "bool" else x.clone(),
    "equal": binary(torch.eq),
    "real_div": binary(torch.div),
    "floor_div": lambda x, y: (x / y).floor(),
    "conv": conv,
    "conv_transpose": conv_transpose,
    "max_pool": max_pool,
    "avg_pool": avg_pool,
    "slice_by_index": slice_by_index,
    "quantize": quantize,
    "dequantize": dequantize,
    "split": split,
    "pad": pad_op,
    "upsample_nearest_neighbor": upsample("nearest"),
    "upsample_bilinear": upsample("bilinear"),
    "reduce_mean": reduction(torch.mean),
    "reduce_sum": reduction(torch.sum),
    "reduce_max": reduction(torch.amax),
    "read_state": lambda input: input,
    "linear": lambda x, weight, bias=None: F.linear(x, weight, bias),
    "matmul": lambda x, y, transpose_x, transpose_y: (
        (x.mT if transpose_x else x) @ (y.mT if transpose_y else y)
    ),
    "einsum": lambda values, equation: torch.einsum(equation, *values),
    "scaled_dot_product_attention": F.scaled_dot_product_attention,
    "softmax": lambda x, axis: x.softmax(int(axis)),
    "cumsum": cumsum,
    "gelu": lambda x, mode: F.gelu(x, approximate="none" if mode == "EXACT" else "tanh"),
    "leaky_relu": lambda x, alpha: F.leaky_relu(x, float(alpha)),
    "prelu": lambda x, alpha: F.prelu(x, alpha),
    "clip": lambda x, alpha, beta: x.clamp(alpha, beta),
    "layer_norm": layer_norm,
    "instance_norm": lambda x, epsilon, gamma=None, beta=None: F.instance_norm(
        x, weight=gamma, bias=beta, eps=float(epsilon)
    ),
    "batch_norm": lambda x, mean, variance, gamma, beta, epsilon: F.batch_norm(
        x, mean, variance, gamma, beta, eps=float(epsilon)
    ),
    "select": lambda cond, a, b: torch.where(cond != 0, a, b),
    "concat": concat,
    "stack": lambda values, axis: torch.stack(values, int(axis)),
    "transpose": lambda x, perm: x.permute(ints(perm)),
    "reshape": lambda x, shape: x.reshape(ints(shape)),
    "expand_dims": lambda x, axes: np.expand_dims(x, ints(axes)),
    "squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(ints(axes)),
    "tile": lambda x, reps: x.repeat(ints(reps)),
    "reverse": lambda x, axes: x.flip(ints(axes)),
    "band_part": band_part,
    "gather": lambda x, indices, axis, **_: np.take(x.numpy(), indices.long(), int(axis)),
    "gather_along_axis": lambda x, indices, axis, **_: x.gather(int(axis), indices.long()),
    "gather_nd": gather_nd,
    "slice_update": slice_update,
    "lstm": lstm,
    "rsqrt": lambda x, epsilon: (x + epsilon).rsqrt(),
    "logical_and": binary(torch.logical_and),
    "not_equal": binary(torch.ne),
    **{name: unary(getattr(torch, name)) for name in ("round", "sqrt", "square", "floor")},
    **{name: binary(getattr(torch, name)) for name in ("minimum", "less")},
    "pixel_shuffle": lambda x, upscale_factor: F.pixel_shuffle(x, int(upscale_factor)),
    "pixel_unshuffle": lambda x, downscale_factor: F.pixel_unshuffle(x, int(downscale_factor)),
    "shape": lambda x: np.array(x.shape),
    "range_1d": lambda start, end, step: torch.arange(start, end, step),
    "fill": lambda shape, value: torch.full(ints(shape), float(value)),
}
