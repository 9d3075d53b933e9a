"""Follows the advice of each finding, as a user would.

A function that has the name of a model in symptoms.py takes that model's `Remedy`, and gives the
model that comes of following it. Where the code stands for other code, the results must agree.
"""

import math
import re

import coremltools as ct
import numpy as np
import symptoms
import torch
import torch.nn.functional as F
from converting import IOS18, conv, convert, convs, linear, mb, model, tensor, types, weights
from google.protobuf import text_format
from masks import Function, converted, traced
from torch import nn

USUAL = {"pass_pipeline": ct.PassPipeline.DEFAULT, "compute_precision": ct.precision.FLOAT16}


class Remedy:
    def __init__(self, advice, code, path=None):
        self.advice, self.code, self.path, self.was_run = advice, code or "", path, False

    def run(self, /, **names):
        """Runs the very text, and gives its variables."""
        names |= {"ct": ct, "np": np, "torch": torch, "nn": nn, "F": F, "path": self.path}
        exec(self.code, names)
        self.was_run = True
        return names

    def says(self, words):
        """For advice in prose. Its code can only be that which leaves out the Neural Engine."""
        assert words in self.advice
        self.run()


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


def in_place_of(original, remedy, shape, result="y", **names):
    """A model that is only the remedy's code, which must compute what `original` does."""

    def body(x):
        return remedy.run(x=x, **names)[result]

    x = torch.randn(shape)
    assert_same(body(x), original(x))
    return converted(Function(body), x=x)


# Refused ops. Each stands between two convolutions, and takes an `x` from 0.1 to 0.9.

IDS = torch.tensor([5, 0, 63, 7] * 16)
NAMES = {
    "n": 64,
    "m": 0.25,
    "k": 4,
    "indices": IDS,
    "table": torch.linspace(0, 1, 256).reshape(64, 4),
}
NAMES |= {"groups": 1}
NAMES |= {"mask": (torch.arange(64) == 3).float(), "update": torch.tensor(2.0)}

# In PyTorch, and in MIL where PyTorch's op is converted to others or not at all.
REFUSED = {
    **{name: (f"x.{name}()", None) for name in ("tan", "sinh", "cosh", "asin", "acos", "atanh")},
    "cumsum": ("x.cumsum(-1)", None),
    "band_part": ("x.tril()", None),
    "gather": ("x[..., indices]", lambda x: mb.gather(x=x, indices=IDS.int().numpy(), axis=3)),
    "cast": ("x.int().float()", None),
    "mod": ("x % m", lambda x: mb.mod(x=x, y=np.float16(0.25))),
    "reduce_prod": (
        "x.prod(-1, keepdim=True)",
        lambda x: mb.reduce_prod(x=x, axes=[3], keep_dims=True),
    ),
    "sliding_windows": (
        "x.unfold(-1, k, 1)",
        lambda x: mb.reshape(x=mb.sliding_windows(x=x, axis=3, size=4), shape=[1, 64, 64, -1]),
    ),
    "one_hot": ("F.one_hot(ids.long(), n).float()", None),
    "lookup": ("F.embedding(ids.long(), table)", None),
    "reduce_argmax": (
        "F.one_hot(x.argmax(-1), n).float()",
        lambda x: mb.cast(x=mb.reduce_argmax(x=x, keep_dims=True), dtype="fp16"),
    ),
    "scatter_along_axis": (
        "x.scatter(-1, torch.tensor([3]).expand(1, 64, 64, 1), update.expand(1, 64, 64, 1))",
        None,
    ),
    "cond": (
        "x.sin()",
        lambda x: mb.cond(
            pred=mb.greater(x=mb.reduce_max(x=x), y=np.float16(0)),
            _true_fn=lambda: mb.sin(x=x),
            _false_fn=lambda: mb.cos(x=x),
        ),
    ),
    "max_pool": ("F.max_pool2d(x, 9, 1, 4)", None),
    "conv": ("F.conv2d(x, weight)", None),
}


def between_convolutions(remedy):
    torch.manual_seed(0)
    first, last = (nn.Conv2d(64, 64, 3, padding=1).requires_grad_(False) for _ in range(2))
    wide = {"weight": torch.randn(64, 64, 1, 20) / 30, "width": 64, "kernel_width": 20}

    def middle(x):
        names = NAMES | wide | {"x": x, "ids": (x.mean(-1) * 64).floor()}
        names = remedy.run(**names, condition=x.amax() > 0, a=x.sin(), b=x.cos())
        return names.get("y", names["x"])

    def body(x):
        return last(middle(first(x).sigmoid() * 0.8 + 0.1).reshape(1, 64, 64, -1))

    return middle, Function(body, first, last)


def refused(name):
    expression, in_mil = REFUSED[name]
    if in_mil:
        return symptoms.between_convs(in_mil)
    _, module = between_convolutions(Remedy("", f"y = {expression}"))
    return converted(module, x=torch.randn(symptoms.IMAGE))


def accepted(remedy, name):
    original, _ = between_convolutions(Remedy("", f"y = {REFUSED[name][0]}"))
    middle, module = between_convolutions(remedy)
    x = torch.rand(symptoms.IMAGE) * 0.8 + 0.1
    assert_same(middle(x), original(x))
    return converted(module, x=x)


def int32_gather(remedy):
    return accepted(remedy, "gather")


def decoding_head(remedy):
    return accepted(remedy, "cast")


def split_graph(remedy):
    remedy.says("CPU and GPU alone")
    return symptoms.split_graph(False)


def recurrent_layer(remedy, kind="RNN"):
    layer, zeros = getattr(nn, kind)(64, 64), torch.zeros(64, 64)

    def body(x):
        return remedy.run(x=x, layer=layer, h=zeros, c=zeros)["h"]

    x = torch.randn(3, 64, 64)
    assert_same(body(x), layer(x)[0][-1])
    return converted(Function(body, layer), x=x)


def gated_layer(op, gates):
    def mix(x):
        layer = {name: weights(gates * 64, 64) for name in ("weight_ih", "weight_hh")}
        layer |= {name: weights(64, 64) for name in ["initial_h", "initial_c"][: gates - 2]}
        steps = op(x=mb.reshape(x=x, shape=[64, 64, 64]), output_sequence=True, **layer)[0]
        return mb.reshape(x=steps, shape=symptoms.IMAGE)

    return symptoms.between_convs(mix)


def lstm(remedy=None):
    return recurrent_layer(remedy, "LSTM") if remedy else gated_layer(mb.lstm, 4)


def gru(remedy=None):
    return recurrent_layer(remedy, "GRU") if remedy else gated_layer(mb.gru, 3)


def wide_stride(remedy):
    remedy.says("phases as channels")
    weight, x = torch.randn(64, 64, 16, 1) / 8, torch.randn(1, 64, 16, 64)

    def body(x):
        phases = F.conv2d(x, weight.permute(1, 2, 0, 3).reshape(64 * 16, 64, 1, 1))
        return phases.reshape(1, 64, 16, 16, 64).transpose(2, 3).reshape(1, 64, 256, 64)

    assert_same(body(x), F.conv_transpose2d(x, weight, stride=(16, 1)))
    return converted(Function(body), x=x)


def tiled_scale(remedy):
    scale = torch.randn(1, 128)
    tiled = scale[:, :, None, None].repeat(1, 1, 64, 64)
    return in_place_of(lambda x: x * tiled, remedy, (1, 128, 64, 64), scale=scale)


def looped_gru(remedy=None):
    if remedy:
        return recurrent_layer(remedy, "GRU")
    layer = nn.GRU(64, 64).requires_grad_(False)
    return converted(Function(lambda x: layer(x)[0], layer), x=torch.randn(50, 64, 64))


def long_axis(remedy):
    remedy.says("Shorten the axis")
    return symptoms.long_axis(False)


def wider_than_an_m2(remedy):
    piece = remedy.run(x=torch.zeros(1, 64, 20000))["pieces"][0]
    return model(lambda x: conv(mb.sin(x=conv(x))), tensor(*piece.shape))


def wide_output(remedy):
    weight, bias, x = torch.randn(128000, 16), torch.randn(128000), torch.randn(64, 16)

    def body(x):
        return tuple(remedy.run(x=x, weight=weight, bias=bias)["outputs"])

    assert_same(torch.cat(body(x), -1), F.linear(x, weight, bias))
    return converted(Function(body), x=x)


# Compile risks


def conv_stride(remedy):
    names = {"weight": torch.randn(64, 3, 7, 7), "bias": torch.randn(64), "stride": 7, "padding": 3}
    return in_place_of(lambda x: F.conv2d(x, **names), remedy, (1, 3, 448, 448), **names)


def conv_kernel(remedy):
    weight = torch.randn(8, 3, 16, 16) / 16
    names = {"weight": weight, "width": 224, "kernel_width": 16, "groups": 1}
    return in_place_of(lambda x: F.conv2d(x, weight), remedy, (1, 3, 224, 224), **names)


def pool_stride(remedy):
    return in_place_of(lambda x: F.max_pool2d(x, 8), remedy, symptoms.IMAGE, "x")


def average_window(remedy, side=28):
    return in_place_of(lambda x: F.avg_pool2d(x, 28), remedy, (1, 64, side, side), "x")


def huge_activations(remedy):
    remedy.says("smaller tile")
    return symptoms.huge_activations(False)


def heavy_weights(remedy):
    """One of the parts, with its weights only declared, as the whole's are."""
    remedy.says("Convert the layers as")
    parts = int(re.search(r"as (\d+) models", remedy.advice)[1])
    whole = symptoms.heavy_weights(True)
    text = str(whole.get_spec()).replace("size: 18000", f"size: {math.isqrt(18000**2 // parts)}")
    spec = text_format.Parse(text, ct.proto.Model_pb2.Model())
    return ct.models.MLModel(spec, weights_dir=whole.weights_dir, skip_model_load=True)


# Shapes


def at_fixed_shapes(remedy, module):
    inputs = remedy.run()["inputs"]
    examples = [
        torch.ones(one.shape.shape, dtype=torch.int32 if one.dtype else None) for one in inputs
    ]
    return convert(traced(module, *examples), inputs=inputs, **USUAL)


def ranged_input(remedy):
    return at_fixed_shapes(remedy, nn.Conv2d(64, 64, 3))


def enumerated_input(remedy):
    return at_fixed_shapes(remedy, nn.Linear(512, 512))


def dynamic_reshape(remedy):
    layer = nn.Conv2d(64, 64, 3, padding=1)
    return at_fixed_shapes(remedy, Function(lambda x: layer(x).reshape(-1, 64, 64, 64), layer))


# Attention and layout


def many_keys(remedy):
    remedy.says("Keep the keys to 8,192")
    return symptoms.many_keys(False)


def many_queries(remedy):
    return remedy.run(traced=symptoms.many_queries(True)._mil_program, inputs=None)["model"]


def stock_transformer(remedy):
    layers = [nn.Linear(256, 256) for _ in range(8)]
    convolutions = [remedy.run(linear=layer)["conv"] for layer in layers]

    def stock(x):
        for *projections, out in layers[:4], layers[4:]:
            qkv = (layer(x).reshape(1, 128, 4, 64).transpose(1, 2) for layer in projections)
            x = out(F.scaled_dot_product_attention(*qkv).transpose(1, 2).reshape(1, 128, 256))
        return x

    def body(x):
        for *projections, out in convolutions[:4], convolutions[4:]:
            q, k, v = (layer(x).reshape(1, 4, 64, 128) for layer in projections)
            x = out((v @ (k.transpose(2, 3) @ q / 8).softmax(2)).reshape(1, 256, 1, 128))
        return x

    x = torch.randn(1, 256, 1, 128)
    assert_same(body(x)[:, :, 0].mT, stock(x[:, :, 0].mT))
    return converted(Function(body, *convolutions), x=x)


def tiled_keys(remedy):
    def body(q, k):
        q = remedy.run(q=q, batch=1, kv_heads=4, group=4, tokens=256, head_size=64)["q"]
        return F.scaled_dot_product_attention(q, k, k).reshape(1, 16, 256, 64)

    q, k = torch.randn(1, 16, 256, 64), torch.randn(1, 4, 512, 64)
    assert_same(body(q, k), F.scaled_dot_product_attention(q, k, k, enable_gqa=True))
    return converted(Function(body), q=q, k=k)


def wide_linear(remedy, tokens=16, outputs=8192):
    weight = torch.randn(outputs, 2048) / 64
    return in_place_of(lambda x: F.linear(x, weight), remedy, (tokens, 2048), weight=weight)


def slow_weight_size(remedy):
    return wide_linear(remedy, 1, 4096)


def channels_last(remedy):
    inputs = remedy.run(channels=4, height=1000, width=1000)["inputs"]
    return convert(traced(nn.Conv2d(4, 4, 1), torch.zeros(1, 4, 8, 8)), inputs=inputs, **USUAL)


# States and caches


def state_width(remedy):
    class Cell(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(64, 64, 3, padding=1)
            remedy.run(self=self, shape=(1, 64, 32, 270))

        def forward(self, x):
            y = self.conv(x + self.state[..., :270])
            self.state[:] = F.pad(y, (0, 18))
            return y

    cell, x = Cell(), torch.zeros(1, 64, 32, 270)
    states = [ct.StateType(ct.TensorType(shape=cell.state.shape), name="state")]
    return convert(traced(cell, x), inputs=[ct.TensorType(shape=x.shape)], states=states, **USUAL)


def moving_cache(remedy):
    def body(x, keys, values):
        new = {"new_keys": x.sin(), "new_values": x.cos()}
        names = remedy.run(past_keys=keys, past_values=values, **new)
        return F.scaled_dot_product_attention(x, names["keys"], names["values"]), *new.values()

    caches = {name: torch.zeros(1, 8, 960, 64) for name in ("keys", "values")}
    return converted(Function(body), x=torch.zeros(1, 8, 64, 64), **caches)


def large_cache(remedy):
    remedy.says("Keep a cache in a state")
    caches = (mb.StateTensorSpec((1, 16, 4096, 64), dtype=types.fp16) for _ in "kv")
    return model(
        lambda q, *states: symptoms.attention(q, *(mb.read_state(input=one) for one in states)),
        tensor(1, 16, 1, 64),
        *caches,
    )


# Weights and precision


def inline_weights(remedy):
    remedy.run()
    return ct.models.MLModel("rewritten.mlpackage", skip_model_load=True)


def block_quantization(remedy):
    return remedy.run(float_model=symptoms.mlp(128))["model"]


def old_compression(remedy):
    return remedy.run(model=ct.models.MLModel(remedy.path))["model"]


def fp32(remedy):
    source = traced(nn.Conv2d(64, 64, 3), torch.zeros(symptoms.IMAGE))
    return remedy.run(traced=source, inputs=[ct.TensorType(shape=symptoms.IMAGE)])["model"]


def requantize(remedy):
    return remedy.run(traced=symptoms.requantize(True)._mil_program, inputs=None)["model"]


# Causes that symptoms.py has no model of. Without a remedy, each gives the model that has it.


def quantized_activations(remedy=None):
    if not remedy:
        return symptoms.requantize(False)
    return remedy.run(float_model=symptoms.mlp(target=ct.target.iOS17))["model"]


def average_window_within_an_image(remedy=None):
    if remedy:
        return average_window(remedy, 56)
    return converted(nn.AvgPool2d(28), x=torch.zeros(1, 64, 56, 56))


def stride_along_one_axis(remedy=None):
    names = {"weight": torch.randn(64, 1, 10), "bias": torch.randn(64), "stride": 5, "padding": 0}
    if remedy:
        return in_place_of(lambda x: F.conv1d(x, **names), remedy, (1, 1, 16000), **names)
    return converted(Function(lambda x: F.conv1d(x, **names)), x=torch.zeros(1, 1, 16000))


def stride_of_large_patches(remedy=None):
    if remedy:
        remedy.says("Choose a stride such as 4, 6 or 8")
    return model(lambda x: conv(x, kernel=14, stride=8 if remedy else 7), tensor(1, 3, 448, 448))


def wide_depthwise_kernel(remedy=None):
    weight, x = torch.randn(512, 1, 31), torch.randn(1, 512, 4000)

    def body(x):
        return F.conv1d(x, weight, groups=512)

    if not remedy:
        return converted(Function(body), x=x)
    return in_place_of(
        body, remedy, x.shape, weight=weight, groups=512, width=4000, kernel_width=31
    )


def long_product(remedy=None):
    def body(x, other):
        return remedy.run(x=x, other=other)["y"] if remedy else x @ other

    x, other = torch.randn(64, 40000) / 100, torch.randn(40000, 256)
    assert_same(body(x, other), x @ other)
    return converted(Function(body), x=x, other=other)


def masked_long_attention(remedy=None, rows=1280):
    def fused(q, k, mask):
        return F.scaled_dot_product_attention(q, k, k, mask)

    def sliced(q, k, mask):
        return remedy.run(q=q, k=k, v=k, mask=mask, head_size=64)["y"]

    inputs = {
        "q": torch.randn(1, 4, 1280, 64),
        "k": torch.randn(1, 4, 256, 64),
        "mask": torch.randn(1, 1, rows, 256),
    }
    body = sliced if remedy else fused
    assert_same(body(**inputs), fused(**inputs))
    return converted(Function(body), target=IOS18, **inputs)


def mask_over_fp16(remedy=None):
    def body(x, mask):
        scores = x @ x.transpose(1, 2)
        if remedy:
            return remedy.run(scores=scores, mask=mask)["scores"].softmax(-1) @ x
        return scores.masked_fill(mask == 0, -1e9).softmax(-1) @ x

    return converted(Function(body), x=torch.zeros(8, 256, 64), mask=torch.ones(1, 1, 256))


def part_in_fp32(remedy=None):
    if remedy:
        remedy.says("Convert these ops at fp16 too")
        return symptoms.between_convs(lambda x: mb.sin(x=x))
    return symptoms.between_convs(
        lambda x: mb.cast(x=mb.sin(x=mb.cast(x=x, dtype="fp32")), dtype="fp16")
    )


def sort_in_the_middle(remedy=None):
    def best(x):
        return mb.topk(x=x, k=32)[0]

    if not remedy:
        return symptoms.between_convs(best)
    remedy.says("behind the last layer")
    return model(lambda x: best(convs(x, 8)), tensor(*symptoms.IMAGE))


def passed_in(remedy, words):
    remedy.says(words)
    return symptoms.between_convs(lambda x, given: mb.add(x=x, y=given), tensor(64, 64))


def random_numbers(remedy=None):
    if remedy:
        return passed_in(remedy, "Draw random numbers in the caller")
    return symptoms.between_convs(
        lambda x: mb.add(
            x=x,
            y=mb.random_normal(
                shape=[64, 64], mean=mb.reduce_max(x=weights(4)), stddev=np.float16(1)
            ),
        )
    )


def long_table(remedy=None):
    if remedy:
        return passed_in(remedy, "Look the rows up in the caller")

    def look_up(x):
        ids = mb.cast(x=mb.reduce_max(x=x, axes=[3]), dtype="int32")
        return mb.gather(x=weights(4096, 64), indices=ids)

    return symptoms.between_convs(look_up)


def moving_slice(remedy=None):
    if remedy:
        return passed_in(remedy, "let the caller slice")
    return symptoms.between_convs(
        lambda x, begin: mb.slice_by_size(x=x, begin=begin, size=[1, 64, 32, 32]),
        tensor(4, dtype=types.int32),
    )


def mask_in_each_layer(remedy=None):
    def body(x, ids):
        def mask(floor):
            return mb.cast(x=mb.greater(x=ids, y=floor), dtype="fp16")

        early = [mask(floor) for floor in range(5)] if remedy else None
        for i in range(5):
            x = linear(mb.mul(x=x, y=early[i] if remedy else mask(i)), 512)
        return x

    if remedy:
        remedy.says("once and before the first layer")
    return model(body, tensor(512, 512), tensor(512, 1, dtype=types.int32))


def decoder_step(remedy=None):
    """It takes a token and its position, and the encoder's output or else its keys and values."""
    words, places = nn.Embedding(1000, 384), nn.Embedding(64, 384)
    layers = [[nn.Linear(384, 384) for _ in "qkv"] for _ in range(2)]

    def heads(x):
        return x.reshape(1, -1, 6, 64).transpose(1, 2)

    def body(token, position, *given):
        x = words(token) + places(position)
        for i, (q, k, v) in enumerate(layers):
            memory = given[2 * i : 2 * i + 2] if remedy else (k(given[0]), v(given[0]))
            mixed = F.scaled_dot_product_attention(heads(q(x)), *map(heads, memory))
            x = x + mixed.reshape(1, 1, 384)
        return F.linear(x, words.weight)

    if remedy:
        remedy.says("pass the results in")
    one = torch.ones(1, 1, dtype=torch.int32)
    given = {f"memory{i}": torch.zeros(1, 1500, 384) for i in range(4 if remedy else 1)}
    module = Function(body, words, places, *(part for layer in layers for part in layer))
    return converted(module, token=one, position=one.clone(), **given)
