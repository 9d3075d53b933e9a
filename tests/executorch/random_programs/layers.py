"""Products, attention, convolutions and pooling, with near misses of what the passes match."""

import torch

from .builder import fixed, need


def bias_of(g, size):
    return g.weight([size]) if g.chance(0.7) else None


def scaled_or_shifted(g, x, axis):
    for _ in range(g.pick(0, 0, 1, 1, 2)):
        shape = [1] * x.rank
        along = axis if g.chance(0.8) else g.axis(x)
        shape[along] = x.shape[along]
        constant = g.weight(shape, "positive") if g.chance(0.7) else g.pick(0.25, -3, 50.0)
        fused = ".relu()" if g.chance(0.15) else ""
        x = g.let(f"({x} {g.pick(*'+-**/')} {constant}){fused}", shared=g.chance(0.3))
    return g.let(f"{x}")


def linear(g):
    x = scaled_or_shifted(g, g.tensor(1, 5), -1)
    size = g.size()
    weight = g.matrix([size, x.shape[-1]])
    weight = g.pick(weight, weight, weight, f"({weight} * 2)")
    return scaled_or_shifted(g, g.let(f"F.linear({x}, {weight}, {bias_of(g, size)})"), -1)


def product(g):
    x = g.tensor(1, 5)
    batch = g.pick([], x.shape[:-2], g.broadcastable(x.shape[:-2]))
    if x.rank > 1 and g.chance(0.3):
        return g.let(f"{g.like([*batch, g.size(), x.shape[-2]], stored=0.7)} @ {x}")
    if g.chance(0.5):
        y = f"{g.like([*batch, g.size(0.3), x.shape[-1]])}.mT"
    else:
        y = g.like([*batch, x.shape[-1], g.size(0.3)])
    rows = f" * {g.like([*x.shape[:-1], 1])}" if g.chance(0.2) else ""
    left, right, after = (g.pick("", "", " * 0.25", " / 3") for _ in range(3))
    return g.let(f"(({x}{rows or left}) @ ({y}{right})){after}")


def product_and_sum(g):
    x, size = g.tensor(2, 2), g.size()
    factors = f"beta={g.pick(1, 1, 0, 0.5)}, alpha={g.pick(1, 1, 2, 0)}"
    bias = g.like(g.broadcastable([x.shape[0], size]), stored=0.5)
    return g.let(f"torch.addmm({bias}, {x}, {g.like([x.shape[1], size], stored=0.5)}, {factors})")


def multiply_and_sum(g):
    x = g.tensor(1, 4)
    x = g.let(f"{x}.unsqueeze({g.axis(x)})") if g.chance(0.6) else x
    shape = [g.size() if size == 1 else g.pick(size, size, 1) for size in x.shape]
    terms = g.let(f"{x} * {g.like(shape, stored=0.5)}", shared=g.chance(0.2))
    common = [axis for axis in g.order(x.rank) if shape[axis] == x.shape[axis]]
    axes = common[: g.pick(1, 1, 2)] if common and g.chance(0.85) else [g.axis(x)]
    return g.let(f"{terms}.{g.pick('sum', 'sum', 'mean')}({axes}, keepdim={g.chance(0.5)})")


def shared_weight(g):
    x = g.tensor(1, 3)
    size = fixed(x.shape[-1])
    layer = f"{g.matrix([size, size])}, {bias_of(g, size)}"
    for _ in range(g.between(2, 3)):
        y = g.let(f"F.linear({x}, {layer}){g.pick('', '.tanh()', '.relu()')}")
        x = y if g.chance(0.25) else g.like([g.pick(1, 2, 5), size], stored=0)


def recurrence(g):
    size = 128  # each step gets a delegate call from this size on
    x, weight = g.input([g.pick(1, 2), 4, size]), g.matrix([size, size])
    steps = [g.let(f"{x}[:, 0]", shared=False)]
    for step in range(4):
        steps.append(g.let(f"(F.linear({steps[-1]}, {weight}) + {x}[:, {step}]).tanh()", False))
    return g.let(f"torch.stack({steps[1:]}, 1)")


def large_linear(g):
    need(not g.program.quantize)
    if g.chance(0.7):
        g.program.flags += ("--allow", "int8")
    x = g.input([*g.pick([], [1], [3], [2, g.size(0.5)]), 256])
    return g.let(f"F.linear({x}, {g.matrix([256, 256])}, {bias_of(g, 256)})", shared=False)


def fused_projection(g):
    x, size = g.like([g.pick(1, 2), g.pick(16, 17, g.size(1)), g.size()], stored=0), g.size()
    whole = f"F.linear({x}, {g.matrix([3 * size, x.shape[-1]])}, {bias_of(g, 3 * size)})"
    y = g.let(whole + g.pick("", "", ".relu()"), shared=g.chance(0.2))
    g.do(f"a, b, c = {y}.{g.pick(f'split({size}, -1)', f'unflatten(-1, (3, {size})).unbind(-2)')}")
    return g.let(g.pick("a * b + c", "a @ b.mT", "c.tanh()"))


def boolean_mask(g, shape):
    rows, columns = [*shape[:-1], 1], [*shape[:-2], 1, shape[-1]]
    return g.pick(
        lambda: g.input(g.broadcastable(shape), "bool"),
        lambda: g.input(shape[-2:], "bool"),
        lambda: g.let(f"{g.input(rows, 'bool')} {g.pick(*'&&|')} {g.input(columns, 'bool')}"),
        lambda: g.let(f"torch.ones({shape[-2:]}, dtype=torch.bool).tril({g.pick(0, -1)})"),
    )()


def float_mask(g, shape):
    lowest = torch.finfo(g.program.dtype).min
    return g.pick(
        lambda: g.input(g.broadcastable(shape), "mask"),
        lambda: g.input(shape[-2:], "mask"),
        lambda: g.weight(g.broadcastable(shape), "mask"),
        lambda: f"torch.where({boolean_mask(g, shape)}, 0.0, {g.pick('-inf', lowest)}).to(FLOAT)",
    )()


def attention(g):
    batch, heads, group, depth = g.pick(1, 1, 2), g.pick(1, 2, 3), g.pick(1, 1, 2, 3), g.size()
    queries, keys = g.size(0.8), g.size(0.8)
    q = g.like([batch, queries, heads * group, depth], stored=0)
    k, v = (g.like([batch, heads, keys, depth], stored=0.1) for _ in range(2))
    if group > 1:
        repeat = g.pick(
            f"[:, :, None].expand(-1, -1, {group}, -1, -1).flatten(1, 2)",
            f".repeat_interleave({group}, 1)",
            f".repeat(1, {group}, 1, 1)",
        )
        k, v = f"{k}{repeat}", f"{v}{repeat}"
    shape = [batch, 1, q.shape[1], g.let(f"{k}", shared=False).shape[2]]
    mask = g.pick(lambda *_: None, lambda *_: "is_causal=True", boolean_mask, float_mask)(g, shape)
    return g.let(f"F.scaled_dot_product_attention({q}.transpose(1, 2), {k}, {v}, {mask})")


def masked_softmax(g):
    x = g.tensor(2, 4)
    keys = g.like([g.size(0.5), x.shape[-1]], stored=0.4)
    if x.rank == 2 and g.chance(0.4):
        scores = f"torch.addmm({float_mask(g, [x.shape[0], keys.shape[0]])}, {x}, {keys}.T)"
    elif g.chance(0.2):
        scores = f"F.linear({x}, {keys}, {g.weight(keys.shape[:1], 'mask')})"
    else:
        scores = g.pick(f"{x} @ {keys}.T", f"{x} @ {keys}.T * 0.3", f"({x} @ {keys}.T).tanh()", x)
    scores = g.let(scores, shared=False)
    for _ in range(g.pick(0, 1, 1, 2)):
        filling = g.pick("-inf", "-inf", torch.finfo(g.program.dtype).min, -1e4)
        if g.chance(0.5):
            masked = f"{scores}.masked_fill(~{boolean_mask(g, scores.shape)}, {filling})"
        else:
            masked = f"{scores} + {float_mask(g, scores.shape)}"
        scores = g.let(masked, shared=False)
    axis = g.pick(-1, -1, -1, g.axis(scores))
    return g.let(
        g.pick(
            *[f"aten._safe_softmax({scores}, {axis})"] * 3,
            f"{scores}.softmax({axis}).nan_to_num()",
            f"{scores}.softmax({axis})",
            f"{scores}.{g.pick('exp()', 'sigmoid()', 'amax(0)', 'clamp(min=-5)', 'clone()')}",
        )
    )


def images(g, axes, least=3):
    fitting = [x for x in g.pool if x.rank == axes + 2 and isinstance(x.shape[1], int)]
    if fitting and g.chance(0.7):
        return fitting[-1]
    extent = [g.between(least, least + (3 if axes == 3 else 8)) for _ in range(axes)]
    shape = [g.pick(1, 1, 2), g.pick(1, 2, 3, 4, 6, 8), *extent]
    for symbol in g.symbols:
        shape[g.pick(0, 2, -1)] = symbol
    return g.input(shape)


def convolved(g, x, taps=(1, 1, 2, 3, 3, 5), outputs=None, groups=None, plain=0.5):
    axes, channels = x.rank - 2, fixed(x.shape[1])
    groups = groups or g.pick(1, 1, *(n for n in range(1, channels + 1) if channels % n == 0))
    outputs = outputs or groups * g.pick(1, 1, 2, 3, 5)
    size = [g.pick(*taps) for _ in range(axes)]
    stride, dilation = ([1 if g.chance(plain) else g.pick(1, 2, 3) for _ in size] for _ in range(2))
    padding = [g.pick(0, n // 2, n // 2, n) for n in size]
    weight = g.matrix([outputs, channels // groups, *size])
    weight = g.pick(weight, weight, weight, f"{weight} / {weight}.square().sum().sqrt()")
    arguments = f"{weight}, {bias_of(g, outputs)}, {stride}, {padding}, {dilation}, {groups}"
    y = g.let(f"F.conv{axes}d({x}, {arguments}){g.pick('', '', '.relu()')}")
    return scaled_or_shifted(g, y, 1)


def convolution(g):
    return convolved(g, images(g, g.pick(1, 2, 2, 2, 3)))


def depthwise(g):
    x = images(g, g.pick(1, 2, 2), least=9)
    taps = (5, 6, 7, 9) if x.rank == 4 else (25, 27, 31)
    return convolved(g, x, taps, x.shape[1] * g.pick(1, 1, 1, 2), x.shape[1], plain=0.7)


def narrow(g):
    extent = g.pick([16, 16], [18, 24], [g.size(1), 64], [256], [300], [288, 1])
    x = g.input([g.pick(1, 2), g.pick(1, 4, 5), *extent])
    return convolved(g, x, (1, 3, 3, 5, 7), g.pick(1, 1, 2, 3), 1, plain=0.85)


def transposed_convolution(g):
    x = images(g, g.pick(1, 2, 2, 2, 3), least=1)
    axes, channels = x.rank - 2, x.shape[1]
    groups = g.pick(1, 1, 1, 2 - channels % 2, channels)
    size = [g.between(1, 5) for _ in range(axes)]
    stride = [g.pick(1, 2, 2, 3, 4) for _ in size]
    padding, extra = [g.between(0, n // 2 + 1) for n in size], [g.between(0, n - 1) for n in stride]
    outputs, dilation = g.pick(1, 2, 3), g.pick(1, 1, 1, 2)
    stored = f"{g.matrix([channels, outputs, *size])}, {bias_of(g, outputs * groups)}"
    arguments = f"{stored}, {stride}, {padding}, {extra}, {groups}, {dilation}"
    return scaled_or_shifted(g, g.let(f"F.conv_transpose{axes}d({x}, {arguments})"), 1)


def pooling(g):
    x = images(g, g.pick(1, 2, 2, 2))
    axes = x.rank - 2
    size, stride = ([g.between(1, 4) for _ in range(axes)] for _ in range(2))
    window = f"{x}, {size}, {g.pick(size, stride)}, {[g.between(0, n // 2) for n in size]}"
    return g.let(
        g.pick(
            *[f"F.avg_pool{axes}d({window}, {g.chance(0.4)}, {g.chance(0.5)})"] * 2,
            *[f"F.max_pool{axes}d({window}, {g.pick(1, 1, 2)}, {g.chance(0.4)})"] * 2,
            f"F.adaptive_avg_pool{axes}d({x}, {g.pick(1, size)})",
        )
    )


def resize(g):
    x = images(g, 2, least=1)
    factors = [g.pick(1.0, 2.0, 2.0, 2.0, 3.0, 1.5, 0.5, 7.0) for _ in range(2)]
    target = g.pick(f"scale_factor={factors}", f"scale_factor={factors}", [g.size(), g.size()])
    mode = g.pick("", "", f", mode='bilinear', align_corners={g.chance(0.5)}")
    y = g.let(f"F.interpolate({x}, {target}{mode})")
    return convolved(g, y, (2, 3, 3, 5), groups=1, plain=0.9) if g.chance(0.6) else y
