"""Programs of a few ops each, and whole networks, with the shapes that coremltools gives them."""

import json

import coremltools as ct
import numpy as np
import torch
import torchvision
from converting import IOS18, convert, mb, program, tensor, types, weights
from coremltools.converters.mil import register_torch_op

DEFAULT = (2, 8, 12, 16)
OTHER = (2, 8, 18, 24)


def w(*shape):
    return weights(*shape, dtype=np.float32)


def rows(x):
    return mb.reshape(x=x, shape=[-1, 2, 8])


def size(x, axis):
    return mb.slice_by_size(x=mb.shape(x=x), begin=[axis], size=[1])


def windows(x):
    pools = (mb.max_pool, mb.avg_pool, mb.l2_pool)
    return [
        mb.conv(x=x, weight=w(4, 8, 3, 5), strides=[2, 3], pad_type="same"),
        mb.conv(
            x=x,
            weight=w(4, 4, 3, 3),
            groups=2,
            dilations=[2, 1],
            pad_type="custom",
            pad=[1, 0, 2, 3],
        ),
        mb.conv_transpose(
            x=x, weight=w(8, 3, 3, 3), strides=[2, 2], pad_type="custom", pad=[1, 1, 0, 0]
        ),
        mb.conv_transpose(x=x, weight=w(8, 2, 2, 2), groups=2, strides=[2, 2], pad_type="same"),
        *(pool(x=x, kernel_sizes=[3, 2], strides=[2, 2], pad_type="valid") for pool in pools),
        mb.max_pool(
            x=x,
            kernel_sizes=[3, 3],
            strides=[2, 2],
            pad_type="custom",
            pad=[1, 1, 1, 1],
            ceil_mode=True,
        ),
    ]


def other_ranks(x):
    line = mb.reduce_sum(x=x, axes=[2])
    volume = mb.expand_dims(x=x, axes=[1])
    return [
        mb.conv(x=line, weight=w(4, 8, 3), strides=[2]),
        mb.avg_pool(x=line, kernel_sizes=[2], strides=[2], pad_type="valid"),
        mb.conv(x=volume, weight=w(2, 1, 3, 3, 3), strides=[1, 2, 2], pad_type="same"),
        mb.max_pool(x=volume, kernel_sizes=[2, 2, 2], strides=[2, 2, 2], pad_type="valid"),
    ]


def products(x):
    return [
        mb.matmul(x=x, y=x, transpose_y=True),
        mb.matmul(x=x, y=x, transpose_x=True),
        mb.linear(x=rows(x), weight=w(5, 8)),
        mb.matmul(x=rows(x), y=w(8, 3)),
    ]


def reductions(x):
    return [
        mb.reduce_mean(x=x, axes=[2, 3], keep_dims=True),
        mb.reduce_max(x=x, axes=[1]),
        mb.reduce_l2_norm(x=x, axes=[-1, 0]),
        mb.reduce_argmax(x=x, axis=1),
        mb.argsort(x=x, axis=1),
        mb.cumsum(x=x, axis=2),
        *mb.topk(x=x, k=3, axis=1),
    ]


def elementwise(x):
    column = mb.reduce_min(x=x, axes=[1, 3], keep_dims=True)
    return [
        mb.sub(x=column, y=w(8, 1, 1)),
        mb.select(cond=mb.greater(x=x, y=column), a=x, b=column),
        mb.softmax(x=mb.gelu(x=mb.clip(x=x, alpha=0.0, beta=6.0)), axis=1),
        mb.batch_norm(x=mb.prelu(x=x, alpha=w(8)), mean=w(8), variance=abs(w(8))),
        mb.instance_norm(x=x),
        mb.layer_norm(x=x, axes=[1]),
    ]


def movement(x):
    return [
        mb.transpose(x=x, perm=[0, 3, 1, 2]),
        mb.concat(values=[x, x, x], axis=2),
        mb.stack(values=[x, x], axis=1),
        *mb.split(x=x, num_splits=2, axis=3),
        *mb.split(x=x, split_sizes=[3, 5], axis=1),
        mb.tile(x=x, reps=[1, 2, 1, 3]),
        mb.pad(x=x, pad=[1, 2, 3, 4]),
        mb.pad(x=x, pad=[1, 1, 2, 2], mode="reflect"),
        mb.slice_by_index(
            x=x,
            begin=[0, 1, 2, 0],
            end=[2, 7, -1, 0],
            stride=[1, 2, 3, 1],
            end_mask=[False, False, False, True],
        ),
        mb.slice_by_size(x=x, begin=[0, 1, 2, 3], size=[1, 2, -1, 4]),
        mb.squeeze(x=mb.expand_dims(x=x, axes=[2]), axes=[2]),
        mb.flatten2d(x=x, axis=2),
        mb.reverse(x=x, axes=[2]),
        mb.crop(x=x, crop_height=[1, 2], crop_width=[0, 3]),
        mb.sliding_windows(x=x, axis=3, size=4, stride=3),
        mb.gather(x=x, indices=[1, 0, 1], axis=1),
    ]


def resizing(x):
    return [
        mb.upsample_nearest_neighbor(x=x, scale_factor_height=2, scale_factor_width=3),
        mb.upsample_bilinear(x=x, scale_factor_height=2, scale_factor_width=2),
        mb.resize_bilinear(x=x, target_size_height=7, target_size_width=9),
        mb.depth_to_space(x=x, block_size=2),
        mb.space_to_depth(x=x, block_size=2),
        mb.pixel_shuffle(x=x, upscale_factor=2),
    ]


def computed_sizes(x):
    area = mb.mul(x=size(x, 2), y=size(x, 3))
    return [
        mb.reshape(x=x, shape=mb.concat(values=[[2], [8], area], axis=0)),
        mb.fill(shape=mb.concat(values=[size(x, 3), [3]], axis=0), value=1.0),
        mb.range_1d(start=0, end=mb.squeeze(x=size(x, 2)), step=2),
    ]


def recurrent(x):
    state = np.zeros((2, 4), np.float32)
    steps = {"initial_h": state, "output_sequence": True}
    return [
        mb.lstm(x=rows(x), **steps, initial_c=state, weight_ih=w(16, 8), weight_hh=w(16, 4))[0],
        mb.gru(x=rows(x), **steps, weight_ih=w(12, 8), weight_hh=w(12, 4))[0],
        mb.rnn(x=rows(x), **steps, weight_ih=w(4, 8), weight_hh=w(4, 4))[0],
    ]


PROGRAMS = {
    body.__name__: body
    for body in (
        windows,
        other_ranks,
        products,
        reductions,
        elementwise,
        movement,
        resizing,
        computed_sizes,
        recurrent,
    )
}


def source_of(name, shape, target=None):
    """Its outputs are named out0, out1 and so on."""

    def body(x):
        return [mb.identity(x=y, name=f"out{i}") for i, y in enumerate(PROGRAMS[name](x))]

    return program(body, tensor(*shape, dtype=types.fp32), target=target)


def save_shapes(folder, source, only_outputs=False):
    main = source.functions["main"]
    values = (
        main.outputs
        if only_outputs
        else [y for op in main.operations if op.op_type != "const" for y in op.outputs[:1]]
    )
    shapes = {
        y.name: [int(size) for size in y.shape]
        for y in values
        if all(isinstance(size, int | np.integer) for size in y.shape)
    }
    (folder / "shapes.json").write_text(json.dumps(shapes))


def write_ops(folder, name, form):
    """Converts at a range of shapes, and records the shapes of a program fixed at OTHER."""
    shape = ct.Shape((*DEFAULT[:2], *(ct.RangeDim(8, 64, default=size) for size in DEFAULT[2:])))
    inputs = [ct.TensorType("x0", shape)]
    save_shapes(folder, source_of(name, OTHER), only_outputs=True)
    if form == "mlpackage":
        converted = convert(source_of(name, shape.symbolic_shape, IOS18), inputs=inputs)
    else:
        converted = convert(
            source_of(name, shape.symbolic_shape),
            None,
            inputs=inputs,
            convert_to="neuralnetwork",
            compute_precision=None,
        )
    converted.save(str(folder / f"model.{form}"))


@register_torch_op(torch_alias=["int"], override=True)
def size_as_int(context, node):
    """coremltools' own calls int() on an array of one element, which NumPy 2.4 refuses."""
    x = context[node.inputs[0]]
    context.add(mb.cast(x=mb.squeeze(x=x) if x.rank else x, dtype="int32"), node.name)


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(100, 32)
        self.lstm = torch.nn.LSTM(32, 16, batch_first=True, bidirectional=True)
        self.project = torch.nn.Linear(32, 96)
        self.norm = torch.nn.LayerNorm(32)

    def forward(self, tokens):
        x = self.lstm(self.embed(tokens.long()))[0]
        batch, length, _ = x.shape
        q, k, v = self.project(x).view(batch, length, 12, 8).transpose(1, 2).chunk(3, dim=1)
        mixed = (q @ k.transpose(-1, -2)).softmax(-1) @ v
        return self.norm(mixed.transpose(1, 2).reshape(batch, length, 32))


NETWORKS = {
    "mobilenet": (torchvision.models.mobilenet_v3_small, (1, 3, 64, 64), (1, 3, 96, 160)),
    "shufflenet": (torchvision.models.shufflenet_v2_x0_5, (1, 3, 64, 64), (1, 3, 96, 160)),
    "squeezenet": (torchvision.models.squeezenet1_1, (1, 3, 64, 64), (1, 3, 100, 150)),
    "tagger": (Tagger, (1, 8), (1, 21)),
}


def write_network(folder, name, form):
    make, default, other = NETWORKS[name]
    traced = torch.jit.trace(make().eval(), torch.zeros(default), check_trace=False)
    options = (
        {"convert_to": "neuralnetwork"}
        if form == "mlmodel"
        else {"minimum_deployment_target": IOS18}
    )

    def at(shape):
        return ct.convert(
            traced, inputs=[ct.TensorType("x0", shape)], skip_model_load=True, **options
        )

    save_shapes(folder, at(other)._mil_program)
    at(ct.EnumeratedShapes([default, other])).save(str(folder / f"model.{form}"))
