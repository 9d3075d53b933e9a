"""Elementwise idioms, reductions and norms, with near misses of what the passes match."""

import torch

from .builder import fixed, need

NUMBERS = (0, 1, 1.0, -1, 2, 0.5, -0.3, 3, 7.5, 0.001, 100.0)


def unary(g):
    x = g.tensor()
    low, high = g.pick((-1, 1), (0, 6), (0.2, 0.2), (-0.5, 50), (1, -1), (0.5, "inf"))
    return g.let(
        g.pick(
            f"{x}.{g.pick('abs', 'neg', 'relu', 'sigmoid', 'tanh', 'erf', 'sin', 'cos')}()",
            f"{x}.{g.pick('relu', 'floor', 'ceil', 'exp', 'square')}()",
            f"F.{g.pick('gelu', 'silu', 'hardswish', 'hardsigmoid', 'selu', 'relu6')}({x})",
            f"F.gelu({x}, approximate='tanh')",
            f"F.leaky_relu({x}, {g.pick(0.01, 0.2, 0, -1, 3)})",
            f"F.elu({x}, {g.pick(1, 0.7, 0, -1)})",
            f"{x}.clamp({low}, {high})",
            f"{x}.clamp({g.pick('min', 'max')}={low})",
            f"{x} ** {g.pick(0, 1, 2, 3, 4.0, 5)}",
        )
    )


def root_or_logarithm(g):
    x = g.tensor()
    x = g.pick(f"{x}.abs()", f"{x}.relu()", f"({x}.abs() + 0.5)", f"({x} * {x} + 0.001)")
    function = g.pick("sqrt()", "rsqrt()", "log()", "reciprocal()", "pow({})", "pow({})")
    return g.let(f"{x}.{function.format(g.pick(0.5, -0.5, -1, -2, 1.5))}")


def binary(g):
    x = g.tensor()
    y = g.like(g.broadcastable(x.shape))
    if g.chance(0.3):
        x, y = y, x
    return g.let(
        g.pick(
            *(f"{x} {sign} {y}" for sign in "++-**"),
            f"{x} / ({y}.abs() + 0.5)",
            f"torch.{g.pick('maximum', 'minimum')}({x}, {y})",
            f"torch.{g.pick('add', 'sub')}({x}, {y}, alpha={g.pick(*NUMBERS)})",
        )
    )


def with_number(g):
    x, number = g.tensor(), g.pick(*NUMBERS)
    return g.let(
        g.pick(
            *(f"{x} {sign} {number}" for sign in "+-**"),
            f"{number} - {x}",
            f"{x} / {number or 4}",
            f"aten.{g.pick('add', 'sub', 'rsub')}.Scalar({x}, {number}, {g.pick(1, 2)})",
            f"aten.{g.pick('mul', 'div')}.Scalar({x}, {number or 1})",
        )
    )


def with_filling(g):
    x, number = g.tensor(), g.pick(0, 0, 1, 1, 1.5, 0.5, "inf", "-inf")
    shape = g.pick(x.shape, g.broadcastable(x.shape), [2, *x.shape])
    dtype = "FLOAT" if isinstance(number, str) else g.pick("FLOAT", "FLOAT", "torch.int32")
    filled = g.pick(
        f"torch.full({shape}, {number}, dtype={dtype})", f"torch.full_like({x}, {number})"
    )
    if isinstance(number, str):
        return g.let(f"torch.{'minimum' if number == 'inf' else 'maximum'}({x}, {filled})")
    a, b = g.pick((x, filled), (filled, x))
    return g.let(f"{a} {g.pick(*'+-*')} {b}")


def activation(g):
    x = g.tensor()
    half, cubic, six = g.pick(*[(0.5, 0.044715, 6)] * 3, (0.51, 0.0447, 5.99))
    y = g.like(x.shape, stored=0) if g.chance(0.1) else x
    inner, outer = g.pick(
        (f"torch.erf({x} / 1.4142135623730951)", "{y} * {half} * (1 + {v})"),
        (f"torch.tanh(0.7978845608 * ({x} + {cubic} * {x} ** 3))", "{half} * {y} * (1 + {v})"),
        (f"({x} + 3).clamp(0, {six})", "{y} * {v} / 6"),
        (f"({x} + 3).clamp(0, {six})", "{y}.clamp(max=500) * {v} / 6"),
        (f"torch.exp(-{x})", "{y} / (1 + {v})"),
        (f"torch.tanh({x} * {half})", "{v} * 0.5 + 0.5"),
        (f"{x}.clamp(min=0)", f"{{v}}.clamp(max={six})"),
    )
    return g.let(outer.format(y=y, half=half, v=g.let(inner, shared=g.chance(0.3))))


def selection(g):
    x = g.tensor()
    shape = g.broadcastable(x.shape)
    mask = g.input(shape, "bool") if g.chance(0.5) else f"({g.like(shape)} > 0.25)"
    if g.chance(0.15):
        mask = f"torch.full({shape}, {g.pick(True, False)})"
    if g.chance(0.5):
        return g.let(f"{x}.masked_fill({mask}, {g.pick(*NUMBERS)})")
    return g.let(f"torch.where({mask}, {x}, {g.like(g.broadcastable(x.shape))})")


def casts(g):
    x = g.tensor()
    if g.chance(0.3):
        whole = g.input(g.broadcastable(x.shape), g.pick("int", "bool"))
        there = g.pick("torch.int32", "torch.int8", "torch.uint8", "torch.bool", "FLOAT")
        whole = g.let(f"{whole}.to({there}).to({g.pick(whole.dtype, 'FLOAT', torch.int16)})")
        return g.let(f"{x} {g.pick(*'+*')} {whole}")
    there = g.pick(torch.float16, torch.float32, torch.float64, torch.bfloat16)
    moved = g.pick("", ".flatten()", f".permute({g.order(x.rank)})", ".unsqueeze(0)", ".neg()")
    bounded = f"{x}.clamp(-99, 99)" if there == torch.float16 else x
    return g.let(f"{bounded}.to({there}){moved}.to(FLOAT)")


def repeated_work(g):
    x = g.tensor()
    first, second = (f"{x}.tanh().clamp(0, {g.pick(0.5, 0.5, 0.75)})" for _ in range(2))
    g.let(first)
    return g.let(second)


def constant_work(g):
    x = g.tensor(1)
    size = fixed(x.shape[-1])
    constant = g.pick(
        f"{g.weight([size])}.exp()",
        f"{g.weight([3, size])}[1]",
        f"{g.weight([size, 2])}.softmax(0).sum(1)",
        f"torch.arange({size}).to(FLOAT)",
    )
    return g.let(f"{x} {g.pick(*'+*')} {g.let(constant, shared=g.chance(0.3))}")


def reduction(g):
    x = g.tensor()
    axes = [axis - g.pick(0, x.rank) for axis in g.order(x.rank)[: g.between(1, 3)]]
    function = g.pick("sum", "sum", "mean", "mean", "amax", "amin", "var", "max")
    keep = f"keepdim={g.chance(0.5)}"
    if function == "max":
        return g.let(f"{x}.max({g.axis(x)}, {keep})[0]")
    if function == "var":
        correction = g.pick(0, 1) if any(x.shape[axis] != 1 for axis in axes) else 0
        return g.let(f"{x}.var({axes}, correction={correction}, {keep})")
    return g.let(f"{x}.{function}({axes}, {keep})" if g.chance(0.9) else f"{x}.{function}()")


def softmax(g):
    x = g.tensor(1)
    return g.let(f"{x}.{g.pick('softmax', 'softmax', 'log_softmax')}({g.axis(x)})")


def affine_of(g, shape):
    return g.pick(*[f"{g.weight(shape)}, {g.weight(shape)}"] * 3, "None, None")


def layer_norm(g):
    x = g.tensor(1)
    shape = [fixed(size) for size in x.shape[-g.pick(1, 1, 2) :]]
    if g.chance(0.3):
        return g.let(f"F.rms_norm({x}, {shape}, {g.weight(shape)}, 1e-5)")
    return g.let(f"F.layer_norm({x}, {shape}, {affine_of(g, shape)}, {g.pick(1e-5, 1e-3, 1e-12)})")


def channel_norm(g):
    x = g.tensor(2, 5)
    channels = [fixed(x.shape[1])]
    affine, kind = affine_of(g, channels), g.pick("batch", "batch", "group", "instance")
    if kind == "batch":
        statistics = f"{g.weight(channels)}, {g.weight(channels, 'positive')}"
        return g.let(f"F.batch_norm({x}, {statistics}, {affine})")
    need(x.rank > 2)
    if kind == "group":
        groups = g.pick(*(n for n in range(1, channels[0] + 1) if channels[0] % n == 0))
        return g.let(f"F.group_norm({x}, {groups}, {affine})")
    return g.let(f"F.instance_norm({x}, None, None, {affine})")
