"""Idioms that show the last bit of a value: what a rewrite that is only nearly exact gets wrong."""

from .builder import fixed
from .layers import bias_of, images

# 1/n is inexact for these, and n times it is not 1 in float32 for the first four.
AWKWARD = (41, 47, 55, 61, 3, 7, 49, 50, 200)


def rows(g):
    """Mostly an input, so that the edge values of a call arrive unchanged."""
    if g.chance(0.25):
        return g.tensor(2, 4)
    return g.input([*g.shape(g.pick(1, 1, 2)), g.pick(*AWKWARD)])


def made_discrete(g, x):
    return g.let(
        g.pick(
            f"{x}.floor()",
            f"{x}.ceil()",
            f"{x}.clamp(-999, 999).long().to(FLOAT)",
            f"({x} >= {g.pick(0, 1, 2, 3)}).to(FLOAT)",
            f"({x} == {x}.round()).to(FLOAT)",
        )
    )


def count(g):
    x = rows(g)
    if g.chance(0.4):
        x = g.let(f"{g.input(x.shape, 'bool')}.to(FLOAT)", shared=False)
    axis, n = g.pick(-1, -1, g.axis(x)), g.pick(*AWKWARD)
    total = g.pick(
        f"{x}.sum({axis})",
        f"{x}.sum({axis}) - 1",
        f"{x}.mean({axis})",
        f"({x} * {x}).sum({axis})",
        f"{x} * {n} / {n}",
        f"({x} / {n}) * {n}",
        f"{x} / {g.pick(3, 7)}",
    )
    return made_discrete(g, g.let(total, shared=False))


def pooled_count(g):
    x = images(g, 2, least=7)
    size = g.pick(3, 5, 7, [1, 7], [3, 7])
    pooled = g.pick(f"F.avg_pool2d({x}, {size})", f"{x}.mean((2, 3), keepdim=True)")
    return made_discrete(g, g.let(pooled, shared=False))


def standardized(g):
    x = rows(g)
    over = f"({g.pick(-1, -1, g.axis(x))}, keepdim=True"
    centered = g.let(f"{x} - {x}.mean{over})", shared=False)
    spread = g.pick(
        f"{x}.std{over}, correction=0) + 1e-7",
        f"({x}.var{over}, correction=0) + 1e-7).sqrt()",
        f"({centered}.square().mean{over}) + 1e-7).sqrt()",
    )
    return g.let(f"{centered} / ({spread})")


def norm_behind_bias(g):
    """Zeros come out of the layer as equal values."""
    x, width = g.tensor(1, 3), g.pick(*AWKWARD, 96)
    bias = f"torch.full([{width}], {g.pick(0.7, -3.3, 100.1)}, dtype=FLOAT)"
    y = f"F.linear({x}, {g.matrix([width, x.shape[-1]])}, {bias})"
    return g.let(f"F.layer_norm({y}, [{width}], eps={g.pick(1e-5, 1e-12)})")


def far_from_zero(g):
    """Takes away the large mean that one of the calls has."""
    is_image = g.chance(0.5)
    x = g.input([g.pick(1, 2), g.pick(3, 8, 16), *([5, 6] if is_image else [])])
    channels, outputs = fixed(x.shape[1]), g.pick(2, 8)
    mean, variance = (f"torch.full([{channels}], {n}, dtype=FLOAT)" for n in (1000, 25))
    y = g.pick(f"F.batch_norm({x}, {mean}, {variance})", f"({x} - 1000) / 5", f"({x} - 1000)")
    if is_image:
        return g.let(f"F.conv2d({y}, {g.matrix([outputs, channels, 1, 1])}, {bias_of(g, outputs)})")
    return g.let(f"F.linear({y}, {g.matrix([outputs, channels])}, {bias_of(g, outputs)})")


def tiny_values(g):
    x = g.let(f"{rows(g)} * {g.pick(1, 3, 20)}", shared=False)
    tiny = g.pick(f"{x}.softmax(-1)", f"{x}.sigmoid()", f"{x}.clamp(max=0).exp()")
    return g.let(f"{tiny}.{g.pick('log()', 'log()', 'pow(0.02)', 'gt(0).to(FLOAT)')}")


def long_total(g):
    x = g.input([1, g.pick(1, 4), g.pick(32, 48), g.pick(32, 64)])
    return g.let(
        g.pick(
            f"F.avg_pool2d({x}, {g.pick(16, 32)})",
            f"F.adaptive_avg_pool2d({x}, {g.pick(1, 2)})",
            f"{x}.mean({g.pick(-1, (2, 3), (1, 2, 3))})",
            f"{x}.flatten(2).softmax(-1)",
            f"F.layer_norm({x}, {x.shape[2:]})",
            f"F.group_norm({x}, 1)",
        )
    )


def weighted_bag(g):
    x = g.input([g.size(1), g.pick(4, 16)])
    scores = f"F.linear({x}, {g.matrix([1, x.shape[1]])})"
    return g.let(g.pick(f"({scores}.softmax(0) * {x}).sum(0)", f"{x}.T @ {x}", f"{x}.sum(0)"))


FRAGILE = {
    count: 5,
    pooled_count: 2,
    standardized: 3,
    norm_behind_bias: 2,
    far_from_zero: 3,
    tiny_values: 3,
    long_total: 2,
    weighted_bag: 2,
}
