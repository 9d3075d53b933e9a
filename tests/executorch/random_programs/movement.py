"""Idioms that move elements, update tensors in place, or branch."""

import math

from .builder import fixed, need


def along(axis, x, index):
    return f"[{':, ' * (axis % x.rank)}{index}]"


def regrouped(g, shape):
    """The same number of elements, with an axis split, two joined, or one of size 1 added."""
    shape, at = list(shape), g.between(0, len(shape))
    if at + 1 < len(shape) and g.chance(0.5):
        shape[at : at + 2] = [-1]
    elif at < len(shape) and isinstance(shape[at], int):
        part = g.pick(*(n for n in range(1, shape[at] + 1) if shape[at] % n == 0))
        shape[at : at + 1] = [part, g.pick(-1, shape[at] // part)]
    else:
        shape.insert(at, 1)
    return shape


def reshape(g):
    x = g.tensor()
    if g.chance(0.3):
        return g.let(f"{x}.{g.pick('flatten()', 'squeeze()', 'unsqueeze(0)', 'unsqueeze(-1)')}")
    return g.let(f"{x}.reshape({regrouped(g, x.shape)})")


def permute(g):
    x = g.tensor(2)
    if g.chance(0.5):
        return g.let(f"{x}.transpose({g.axis(x)}, {g.axis(x)})")
    return g.let(f"{x}.permute({g.order(x.rank)})")


def between_permutes(g):
    x, order = (x := g.tensor(2)), g.order(x.rank)
    y = g.let(f"{x}.permute({order})")
    y = g.let(
        g.pick(
            f"{y}.tanh() * {g.like(g.broadcastable(y.shape))}",
            f"{y} - {y}.mean({g.axis(y)}, keepdim=True)",
            f"torch.cat([{y}, {y}.relu()], {g.axis(y)})",
            f"F.pad({y}, (1, 2)).sigmoid()",
            f"{y}.reshape({regrouped(g, y.shape)})",
        )
    )
    back = [order.index(axis) for axis in range(x.rank)]
    return g.let(f"{y}.permute({back if y.rank == x.rank and g.chance(0.7) else g.order(y.rank)})")


def copy(g):
    x = g.tensor()
    target = f"torch.zeros({g.pick(x.shape, [1, *x.shape], [2, *x.shape])}, dtype=FLOAT)"
    return g.let(
        g.pick(f"{x}.clone()", f"{x}.detach()", f"{x}.contiguous()", f"{target}.copy_({x})")
    )


def memory_format(g):
    x, order = g.tensor(4, 4), g.pick("channels_last", "contiguous_format")
    return g.let(f"{x}.{g.pick('to', 'clone')}(memory_format=torch.{order})")


def cut(g):
    x = g.tensor(1)
    axis = g.axis(x)
    size = x.shape[axis] if isinstance(x.shape[axis], int) else 2
    start, end = (g.pick("", g.between(-size, size)) for _ in range(2))
    if g.chance(0.3):
        return g.let(f"{x}.select({axis}, {g.between(-size, size - 1)})")
    return g.let(f"{x}{along(axis, x, f'{start}:{end}:{g.pick(1, 1, 1, 2, 3)}')}")


def split(g):
    x = g.tensor(1)
    axis = g.axis(x)
    size = fixed(x.shape[axis])
    need(size > 1)
    first = g.between(1, size - 1)
    parts = g.pick(f"split([{first}, {size - first}], {axis})", f"chunk(3, {axis})")
    g.do(f"parts = {x}.{f'unbind({axis})' if size < 4 and g.chance(0.4) else parts}")
    for index in g.pick([0], [1], [0, 1], [-1, 0]):
        g.let(f"parts[{index}]")


def join(g):
    x = g.tensor(1)
    axis, parts = g.axis(x), [x]
    stacks = g.chance(0.25)
    for _ in range(g.pick(0, 1, 1, 1, 2, 6)):
        shape = list(x.shape)
        shape[axis] = shape[axis] if stacks else g.pick(shape[axis], 1, 3)
        parts.append(g.like(shape) if len(parts) < 3 else g.pick(*parts))
    g.rng.shuffle(parts)
    if not stacks and g.chance(0.1):
        parts.append(f"{x}{along(axis, x, ':0')}")
    y = g.let(f"torch.{'stack' if stacks else 'cat'}([{', '.join(map(str, parts))}], {axis})")
    if g.chance(0.5):
        start = g.between(0, fixed(y.shape[axis]) - 1)
        g.let(f"{y}.narrow({axis}, {start}, {g.between(1, y.shape[axis] - start)})")


def pad(g):
    x = g.tensor(1)
    mode = g.pick("constant", "constant", "reflect", "replicate", "circular")
    axes = g.between(1, x.rank) if mode == "constant" else x.rank - g.pick(1, 2)
    amounts = [g.pick(0, 0, 1, 1, 2, -1) for _ in range(2 * axes)]
    value = g.pick(0, 0, 1.5) if mode == "constant" else None
    return g.let(f"F.pad({x}, {amounts}, {mode!r}, {value})")


def expand(g):
    x = g.tensor(0, 5)
    if g.chance(0.3):
        return g.let(f"{x}.repeat({[g.pick(1, 1, 2, 3) for _ in range(x.rank + g.pick(0, 1))]})")
    small = g.like(g.broadcastable(x.shape))
    if g.chance(0.6):
        return g.let(
            f"{small}.expand({x.shape}) {g.pick(*'+*')} {g.like(g.broadcastable(x.shape))}"
        )
    return g.let(f"{small}.expand({g.pick(x.shape, [2, *x.shape])})")


def gather(g):
    x = g.tensor(1)
    axis = g.axis(x)
    size = fixed(x.shape[axis])
    places = [g.between(0, size - 1) for _ in range(g.pick(1, 2, 4))]
    index = g.pick(places, [p - size for p in places], [places, places[::-1]])
    if g.chance(0.2):
        return g.let(f"{x}.index_select({axis}, {g.input([3], 'index', size)})")
    return g.let(
        g.pick(
            f"{x}.roll({g.between(-size, size)}, {axis})",
            f"{x}.flip({axis})",
            f"{x}.index_select({axis}, torch.tensor({places}))",
            f"{x}{along(axis, x, f'torch.tensor({index})')}",
        )
    )


def row_writes(g):
    x = g.tensor(1, 4)
    table = g.let(f"{x}.clone()", shared=False)
    axis = g.axis(x)
    for _ in range(g.between(1, 3)):
        axis = g.axis(x) if g.chance(0.2) else axis
        size = fixed(x.shape[axis])
        at, other = (g.between(-size, size - 1) for _ in range(2))
        row = [size for i, size in enumerate(x.shape) if i != axis % x.rank]
        if g.chance(0.25):
            g.do(f"{table}{along(axis, x, f'{at}::{g.pick(1, 1, 2)}')} *= 2")
        elif g.chance(0.5):
            g.do(f"{table}{along(axis, x, at)} = {table}{along(axis, x, other)} * 3")
        else:
            g.do(f"{table}{along(axis, x, at)} = {g.like(g.broadcastable(row))}")
        if g.chance(0.2):
            g.let(f"{table}.tanh()")
    return g.let(g.pick(f"{table}", f"{table}", f"{table}.select({axis}, {g.pick(at, other)})"))


def running_state(g):
    x = g.tensor()
    state = g.state(x.shape)
    if g.chance(0.5):
        g.let(g.pick(f"{state}.clone()", f"{state} + {x}", f"{state}.flatten() * 1"))
    g.do(g.pick(f"{state}.add_({x})", f"{state}.copy_({x})", f"{state}.mul_(0.5).add_({x}.tanh())"))
    return g.let(g.pick(f"{state} * 2", f"{state}.clone()", f"{state}.flatten().tanh()"))


def window_state(g):
    x = g.tensor(1)
    kept = g.between(1, 4)
    state = g.state([*x.shape[:-1], kept])
    window = g.let(f"torch.cat([{state}, {x}], -1)")
    g.do(f"{state}.copy_({window}[..., -{kept}:])")
    return g.let(f"{window}.tanh()")


def cache(g):
    x = g.tensor(1, 4)
    axis, slots = g.between(0, x.rank), g.pick(2, 5, 16)
    need(math.prod(map(fixed, x.shape)) < 500)
    state = g.state([*x.shape[:axis], slots, *x.shape[axis:]])
    before = g.let(f"{state} * 1", shared=False) if g.chance(0.3) else None
    for _ in range(g.pick(1, 1, 2)):
        at = g.between(0, slots - 1)
        place = g.input([1], "index", slots) if g.chance(0.7) else f"{at}:{at + 1}"
        g.do(f"{state}[{':, ' * axis}{place}] = {x}.unsqueeze({axis})")
    return g.let(
        f"{state} - {before}" if before else g.pick(f"{state}.sum({axis})", f"{state} * 2")
    )


def updated_input(g):
    x = g.tensor(1)
    target = g.input(x.shape)
    if g.chance(0.5):
        g.let(g.pick(f"{target}.clone()", f"{target}.flatten().tanh()"))
    g.do(g.pick(f"{target}.add_({x})", f"{target}.relu_()", f"{target}[0] = {x}[-1] * 2"))
    return g.let(f"{target} * 3")


def body(g, x):
    """An expression of `a`, which has the shape of `x` and keeps it."""
    size = fixed(x.shape[-1])
    return g.pick(
        lambda: f"F.linear(a, {g.matrix([size, size])}, {g.weight([size])})",
        lambda: f"(a @ {g.matrix([size, size])}).relu()",
        lambda: f"a.tanh() ** 3 * {g.weight([size])}.exp()",
        lambda: "a - a.mean(-1, keepdim=True)",
        lambda: "a.clone()",
        lambda: "a * 1",
    )()


def branch(g):
    x = g.tensor(1, 4)
    condition = g.input([], "bool") if g.chance(0.5) else f"{g.input([3])}.sum() > 0"
    bodies = f"lambda a: {body(g, x)}, lambda a: {body(g, x)}"
    return g.let(f"cond({condition}, {bodies}, ({x}.contiguous(),))")


def loop(g):
    x = g.tensor(2, 3)
    other = g.like(x.shape[1:])
    step = g.pick("(a ** 3 + b).tanh()", "(a * b).sum(0)", "a.softmax(-1) * b.exp().mean()")
    return g.let(f"each(lambda a, b: {step}, {x}, {other}.clone())")
