"""Layers that have other forms, or of whose results little is needed."""

import torch

from .builder import fixed
from .layers import bias_of, convolved


def wide_images(g):
    extent = g.pick([g.between(5, 14), g.between(5, 14)], [g.between(20, 90)])
    return g.input([g.pick(1, 1, 2, g.size(1)), g.pick(8, 9, 16), *extent])


def wide_convolution(g):
    return convolved(g, wide_images(g), (2, 3, 3, 3, 5, 7), g.pick(8, 10, 16), 1, plain=0.75)


def cropped_convolutions(g):
    x = g.input([1, 8, g.between(16, 30), g.between(16, 30)])
    for _ in range(g.between(1, 2)):
        x = convolved(g, x, outputs=16, groups=1)
    starts = [g.between(0, fixed(size) - 1) for size in x.shape[2:]]
    cuts = ", ".join(f"{start}:{start + g.between(1, 6)}" for start in starts)
    return g.let(f"{x}[..., {cuts}]")


def dense_block(g):
    x = wide_images(g)
    for _ in range(2):
        weight = g.matrix([8, x.shape[1], *[3] * (x.rank - 2)])
        more = f"F.conv{x.rank - 2}d({x}, {weight}, {bias_of(g, 8)}, padding=1).relu()"
        x = g.let(f"torch.cat([{x}, {more}], 1)", shared=g.chance(0.2))
    return convolved(g, x, (1, 3), 8, 1, plain=1)


def upsampled_head(g):
    x = g.input([1, 32, g.between(2, 5), g.between(2, 5)])
    x = convolved(g, x, (1,), 48, 1, plain=1) if g.chance(0.5) else x
    corners = g.chance(0.5)
    large = f"F.interpolate({x}, size=(12, 14), mode='bilinear', align_corners={corners})"
    x = g.let(
        f"torch.cat([{large}, {g.like([1, 4, 12, 14])}], 1)" if g.chance(0.5) else large, False
    )
    return g.let(f"F.conv2d({x}, {g.matrix([6, x.shape[1], 1, 1])}, {bias_of(g, 6)})")


def shuffled(g):
    x = g.input([1, 4, g.between(2, 6), g.between(2, 6)])
    y = g.let(f"F.conv2d({x}, {g.matrix([12, 4, 3, 3])}, {bias_of(g, 12)}, padding=1)", False)
    moved = g.pick(
        f"F.pixel_shuffle({y}, 2)", f"{y}.unflatten(1, (3, 4)).transpose(1, 2).flatten(1, 2)"
    )
    return convolved(g, g.let(moved, False), groups=1)


def layer(g, x, size=64):
    return f"F.linear({x}, {g.matrix([size, 64])}, {bias_of(g, size)})"


def one_token(g):
    x = g.input([g.pick(1, 2), g.pick(24, g.size(1)), 64])
    y = g.let(f"{layer(g, x)}.{g.pick('tanh()', 'softmax(-1)', 'softmax(1)')}", g.chance(0.1))
    y = g.let(f"F.layer_norm({x} + {layer(g, y)}, [64])", shared=False)
    return g.let(f"{y}[:, {g.pick(0, -1, '-1:', 1, ':2')}]")


def padded_encoder(g):
    batch, length = g.pick(1, 2), g.pick(16, 24)
    x = g.let(f"{g.weight([9, 64])}[{g.input([batch, length], 'index', 9)}]", shared=False)
    on = g.input([batch, length], "bool")
    on = g.let(g.pick(f"{on}", f"{on}.cumsum(1) < {g.between(1, 9)}"), shared=False)
    filling = g.pick(torch.finfo(g.program.dtype).min, "-inf")
    scores = f"({layer(g, x)} @ {layer(g, x)}.mT / 8).masked_fill(~{on}[:, None], {filling})"
    y = g.let(f"{x} + aten._safe_softmax({scores}, -1) @ {layer(g, x)}", shared=False)
    return g.let(g.pick(f"{y}[:, 0]", f"({y} * {on}[..., None]).sum(1)", f"{y}.mean(1)"))


def long_attention(g):
    length, heads = g.pick((150, 3), (200, 2), (601, 1))
    x = g.input([g.pick(1, 2), length, heads * 4])
    width = x.shape[-1]
    q, k, v = (
        f"F.linear({x}, {g.matrix([width, width])}).unflatten(2, ({heads}, 4)).transpose(1, 2)"
        for _ in range(3)
    )
    mask = g.pick(None, g.weight([heads, 1, length]))
    attention = f"F.scaled_dot_product_attention({q}, {k}, {v}, {mask})"
    return g.let(f"{attention}.transpose(1, 2).flatten(2)")


def relative_positions(g):
    rows, columns, reach = g.between(2, 9), g.between(2, 9), g.between(1, 6)
    x = g.input([2, rows, 64])
    distances = f"(torch.arange({rows})[:, None] {g.pick(*'--+')} torch.arange({columns}))"
    index = f"({distances}.clamp(-{reach}, {reach}) + {reach}).expand(2, -1, -1)"
    return g.let(f"{layer(g, x, 2 * reach + 1)}.gather(-1, {index})")


def running_sum(g):
    x = g.input([g.pick(1, 2), g.pick(5, g.size(1)), 64])
    norm = f"F.layer_norm({{}}, [64], eps={g.pick(1e-5, 1e-12)})"
    for _ in range(g.between(2, 4)):
        term = layer(g, f"{norm.format(x)}.tanh()") if g.chance(0.8) else g.like(x.shape[1:])
        moved = g.pick("", "", ".flip(1)", ".transpose(0, 1)", ".relu()")
        x = g.let(f"({x} + {term}){moved}", shared=g.chance(0.1))
    return g.let(f"{norm.format(x)}.tanh()")


def norms_after_layers(g):
    x = g.input([g.pick(1, 2), g.pick(5, g.size(1)), 64])
    eps = g.pick(1e-5, 1e-12)
    for _ in range(g.between(2, 4)):
        term = layer(g, g.pick(x, f"{layer(g, x)}.tanh()"))
        term = g.pick(*[f"{x} + {term}"] * 3, term, f"{term}.relu()", f"{term} + 1000")
        shift = g.pick(g.weight([64]), g.weight([64]), None, "torch.full([64], 0.3).to(FLOAT)")
        norm = f"F.layer_norm({term}, [64], {g.pick(g.weight([64]), None)}, {shift}, {eps})"
        x = g.let(norm, shared=g.chance(0.1))
    return x


def upsampled_output(g):
    x = g.input([g.pick(1, 2), g.pick(1, 3, 8), g.between(1, 6), g.between(1, 9)])
    x = convolved(g, x, (1, 3), g.pick(1, 5), 1, plain=1) if g.chance(0.5) else x
    size = g.between(18, 30), g.between(16, 30)
    return g.let(f"F.interpolate({x}, size={size}, mode='bilinear', align_corners={g.chance(0.5)})")


def image_statistics(g):
    x = g.input([g.pick(1, 2), 16, *g.pick([g.between(33, 40), 32], [5, 211], [1031])])
    x = convolved(g, x, (1,), 16, 1, plain=1)
    axes = tuple(range(2, x.rank))
    norms = f"F.group_norm({x}, {g.pick(2, 16)})", f"F.instance_norm({x})"
    return g.let(g.pick(*norms, f"{x} - {x}.mean({axes}, True)", f"{x}.sum({axes})"))


def branches(g):
    x = wide_images(g)
    channels, stride = x.shape[1], g.pick(1, 1, 2)
    groups = g.pick(1, channels)

    def branch(taps, groups, dilation=1):
        weight = g.matrix([channels, channels // groups, *[taps] * (x.rank - 2)])
        sliding = f"{stride}, {taps // 2 * dilation}, {dilation}, {groups}"
        return f"F.conv{x.rank - 2}d({x}, {weight}, {bias_of(g, channels)}, {sliding})"

    total = branch(g.pick(1, 3, 5), groups)
    for _ in range(g.between(1, 3)):
        other = branch(g.pick(1, 3), g.pick(groups, channels), g.pick(1, 1, 2))
        other = g.pick(other, other, f"{other}.relu()", x if stride == 1 else other)
        total = g.let(f"{total} {g.pick(*'++-')} {other}", shared=g.chance(0.1))
    return g.let(g.pick(total, f"{total}.relu()"))


def mostly_padding(g):
    channels, outputs, groups = g.pick((256, 160, 1), (16, 16, 16), (16, 32, 16), (8, 8, 2))
    x = g.input([g.pick(1, 2), channels, g.between(1, 11), g.between(8, 11)])
    taps, dilation = g.pick((3, g.between(4, 12)), (3, 7), (7, 1), (2, 8))
    weight = g.matrix([outputs, channels // groups, taps, taps])
    sliding = f"{g.pick(1, 1, 2)}, {taps // 2 * dilation}, {dilation}, {groups}"
    return g.let(
        f"F.conv2d({x}, {weight}, {bias_of(g, outputs)}, {sliding}){g.pick('', '.relu()')}"
    )


def fused_heads(g):
    x = g.input([g.pick(1, 2), g.pick(17, g.size(1)), 64])
    moved = g.pick("", ".transpose(1, 2)")
    heads = g.let(f"{layer(g, x, 48)}.unflatten(2, (3, 16)){moved}", shared=g.chance(0.1))
    return g.let(f"{heads}[..., :4].tanh() * {heads}[..., 4:8] + {heads}[..., 12:]")


def adapter(g):
    x = g.input([g.pick(1, 2), g.pick(5, g.size(1)), 64])
    thin = f"F.linear({x}, {g.matrix([4, 64])}){g.pick('', '', '.relu()')}"
    added = f"F.linear({thin}, {g.matrix([64, 4])}, {bias_of(g, 64)}) * {g.pick(1, 0.25)}"
    return g.let(f"{layer(g, x)} + {added}")


def pooled_layer(g):
    x = g.input([g.pick(1, 2), 64, g.between(2, 7), g.between(2, 7)])
    y = f"F.conv2d({x}, {g.matrix([48, 64, 1, 1])}, {bias_of(g, 48)})"
    padded = f"F.avg_pool2d({y}, 3, 2, 1, count_include_pad={g.chance(0.5)})"
    return g.let(g.pick(f"F.avg_pool2d({y}, 2)", padded, f"{y}.mean((2, 3), True)"))


def relative_keys(g):
    length, reach = g.between(130, 140), g.between(1, 60)  # fewer keys would be precomputed
    x = g.input([1, 1, length, 128])
    distances = f"(torch.arange({length}) - torch.arange({length})[:, None])"
    index = f"{distances}.clamp(-{reach}, {reach}) + {reach}"
    keys = f"F.embedding({index}, {g.matrix([2 * reach + 1, 128])})"
    return g.let(f"torch.einsum('bhld,lrd->bhlr', {x}, {keys})")


def cell_gates(g):
    shape = [g.pick(1, 2), g.pick(3, 4) * g.pick(1, 5, 16)]
    x, state = g.input(shape), g.input(shape)
    count = 3 if shape[1] % 3 == 0 else 4
    g.do(f"a, b = {x}.chunk({count}, 1), {state}.chunk({count}, 1)")
    gates = [
        g.pick(f"a[{i}]", f"(a[{i}] + b[{i}])", f"(a[{i}] * b[{i}])", f"(a[{i}] + b[0])")
        + g.pick(".sigmoid()", ".sigmoid()", ".tanh()")
        for i in range(count)
    ]
    return g.let(" * ".join(gates))


def thin_parts(g):
    count, width = g.between(2, 4), g.pick(1, 1, 2, 3)
    rows = g.pick([g.between(1024, 1300)], [g.pick(*g.symbols, 8), 130], [2, 23, 25])
    g.do(f"a = {g.input([*rows, count * width])}.split({width}, -1)")
    parts = [
        g.pick(f"a[{i}]", f"a[{i}].tanh()", f"a[{i}] * a[0]") for i in g.order(count)[: g.size()]
    ]
    return g.let(f"torch.{g.pick('cat', 'stack')}([{', '.join(parts)}], -1)")


def gated_channels(g):
    x = g.input([g.pick(1, 2), 3, 4 * g.between(1, 4), 4 * g.between(2, 4)])
    sizes = [g.between(1, 6), g.between(1, 6)]
    g.do(f"a, b = F.conv2d({x}, {g.matrix([sum(sizes), 3, 3, 3])}, padding=1).split({sizes}, 1)")
    enlarged = "F.interpolate(F.max_pool2d(a, 4), scale_factor=4.0)"
    gate = g.pick("a.mean((2, 3), True).sigmoid()", enlarged, f"{enlarged}.relu()")
    joined = g.pick(f"torch.cat([a * {gate}, b], 1)", f"torch.cat([b, {gate} * a], 1)")
    return convolved(g, g.let(joined + g.pick("", ".relu()"), g.chance(0.2)), groups=1)


def gated_unit(g):
    size, count = g.pick(4, 16, 32), g.pick(2, 2, 3)
    x = g.input([1, 4, *g.pick([16, g.between(16, 19)], [g.between(256, 300)])])
    taps, convolve = [g.pick(1, 3)] * (x.rank - 2), f"F.conv{x.rank - 2}d"
    width = size * count
    y = f"{convolve}({x}, {g.matrix([width, 4, *taps])}, {bias_of(g, width)}, padding=1)"
    y = g.let(y, g.chance(0.1))
    each = f"{convolve}({y}, {g.matrix([width, 1, *taps])}, padding=1, groups={width})"
    y = g.pick(f"{y}", f"F.silu({y})", each, f"F.prelu({y}, {g.weight([width])})")
    g.do(f"a = {y}.chunk({count}, 1)")
    return g.let(g.pick("a[0] * a[1]", "a[0].tanh() * a[-1].sigmoid()", "a[-1] - a[0]"))


def few_channels(g):
    size = g.pick(2, 3, 8, 12)
    x = g.input([g.pick(*g.symbols, 8), g.pick(132, 135, 139), size])
    numbers = g.weight([size])
    forms = f"{x} * {numbers}", f"{numbers} - {x}.tanh()", f"({x}.abs() - {numbers}).relu()"
    return g.let(g.pick(*forms))


def backward_steps(g):
    x = g.input([g.between(2, 4), g.size(), g.size()])
    axis = g.pick(0, 0, 1, [0, 1])
    g.do(f"a = {x}.tanh().flip({axis}).unbind({g.pick(0, 0, 1)})")
    return g.let("a[0] * 2 - a[-1]")


def few_classes(g):
    classes = g.between(2, 4)
    x = g.input([g.pick(1, 2), classes, g.between(46, 49), 45])
    return g.let(g.pick(f"{x}.softmax(1)", f"({x} * 30).permute(0, 2, 3, 1).softmax(-1)"))


def mirrored(g):
    x = g.input([g.pick(3, 8, *g.symbols), g.between(2, 40), g.between(30, 70)])
    pad = f"F.pad({x}, ({g.between(-3, 29)}, {g.between(0, 29)}), mode='reflect')"
    flip = f"{x}.flip({g.order(3)[: g.between(1, 2)]})"
    return g.let(g.pick(pad, flip, flip, f"{x}.amax({g.pick(-1, (1, 2))})"))


def joined_summary(g):
    x = g.input([g.pick(1, 1, 2), g.between(26, 40), *g.pick([g.between(32, 50)], [6, 7])])
    axes = tuple(range(2, x.rank))
    summary = g.pick(f"{x}.mean({axes}, True)", f"{x}.max(-1, True)[0]", f"{x}.mean(1, True)")
    parts = g.rng.sample([f"{x}.tanh()", f"{summary}.expand_as({x})"], 2)
    return convolved(g, g.let(f"torch.cat([{', '.join(parts)}], 1)", False), (1,), 8, 1, plain=1)


def computed_filter(g):
    x = g.input([g.pick(1, 2), g.between(1, 6), *g.pick([9], [7, 8], [7, 8])])
    channels, groups = x.shape[1], g.pick(1, 1, x.shape[1])
    taps = [g.between(1, 3) for _ in x.shape[2:]]
    weight = g.input([channels if groups > 1 else g.between(1, 5), channels // groups, *taps])
    window = f"{g.between(1, 3)}, {g.between(0, 2)}, {g.between(1, 2)}, {groups}"
    bias = bias_of(g, weight.shape[0])
    return g.let(f"F.conv{x.rank - 2}d({x}, {weight}.tanh(), {bias}, {window})")


def mish(g):
    return g.let(f"F.mish({g.tensor(1)} * {g.pick(1, 10)})")


def many_parts(g):
    x = g.input([*g.pick([3], [1030]), g.pick(1, 1, 2) if g.chance(0.5) else 1])
    parts = [f"{x} * {i + 2}" for i in range(g.pick(7, 9, 30))]
    return g.let(f"torch.cat([{', '.join(parts)}], {g.pick(0, 1, 1)})")


LESS_WORK = {
    wide_convolution: 6,
    cropped_convolutions: 2,
    dense_block: 1,
    upsampled_head: 1,
    shuffled: 1,
    one_token: 2,
    padded_encoder: 3,
}
ATTENTION = {long_attention: 2, relative_positions: 1, padded_encoder: 2, dense_block: 2}
# By the remainder of the seed, when it is divided by 160, or else by 80.
BY_SEED = {
    26: {norms_after_layers: 3, adapter: 1, relative_keys: 1},
    34: {running_sum: 1},
    46: {upsampled_output: 1, image_statistics: 1, pooled_layer: 1},
    66: {branches: 3, mostly_padding: 3, fused_heads: 1},
    74: ATTENTION,
    94: {cell_gates: 1, thin_parts: 2, gated_channels: 2, joined_summary: 2}
    | {computed_filter: 3, mish: 1, many_parts: 1},
    134: {gated_unit: 3, few_channels: 2, backward_steps: 1, few_classes: 2, mirrored: 4},
}
