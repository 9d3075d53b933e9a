"""Grows a program line by line. Each line is run as it is added, which gives its shape."""

import copy
import math
import random
import re
from dataclasses import dataclass, field
from types import SimpleNamespace

import torch

from .program import Spec, namespace

SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 8, 12, 13, 16)
MOST_ELEMENTS = 20_000
SHARES = (0.5, 0, 1)  # of the range of a dynamic size, at which lines are run


class Unfit(Exception):
    """The idiom does not apply to the tensors that it drew."""


def need(condition):
    if not condition:
        raise Unfit


@dataclass(frozen=True)
class Varying:
    """A dynamic size, which prints as the expression that reads it."""

    samples: tuple
    text: str = field(default="", compare=False)

    def __repr__(self):
        return self.text


def fixed(size):
    need(isinstance(size, int))
    return size


@dataclass(eq=False)
class Tensor:
    name: str
    shape: list
    dtype: torch.dtype

    @property
    def rank(self):
        return len(self.shape)

    def __repr__(self):
        return self.name


class Builder:
    def __init__(self, program, rng: random.Random):
        self.program, self.rng = program, rng
        self.pool = []  # the tensors that later idioms may read
        self.members = SimpleNamespace()
        shares = SHARES if program.ranges else SHARES[:1]
        self.sizes = [program.sizes(share) for share in shares]
        self.scopes = [namespace(program.dtype) | {"m": self.members} for _ in shares]
        self.symbols = {
            Varying(tuple(sizes[name] for sizes in self.sizes)): name for name in program.ranges
        }

    def pick(self, *options):
        return self.rng.choice(options)

    def chance(self, probability):
        return self.rng.random() < probability

    def between(self, least, most):
        need(least <= most)
        return self.rng.randint(least, most)

    def axis(self, x):
        return self.between(-x.rank, x.rank - 1)

    def order(self, rank):
        return self.rng.sample(range(rank), rank)

    def size(self, varies=0.0):
        if self.symbols and self.chance(varies):
            return self.pick(*self.symbols)
        return self.pick(*SIZES)

    def shape(self, rank):
        shape = [self.size() if rank < 5 else self.pick(1, 2, 3, 4) for _ in range(rank)]
        for symbol in self.symbols if rank else ():
            shape[self.rng.randrange(rank)] = symbol
        return shape

    def broadcastable(self, shape):
        shape = [1 if self.chance(0.3) else size for size in shape]
        return shape[self.between(0, len(shape)) :] if self.chance(0.4) else shape

    def describe(self, name):
        samples = [scope[name] for scope in self.scopes]
        need(all(0 < sample.numel() <= MOST_ELEMENTS for sample in samples))
        shape = [
            sizes[0] if len(set(sizes)) == 1 else Varying(sizes, f"{name}.shape[{axis}]")
            for axis, sizes in enumerate(zip(*(sample.shape for sample in samples), strict=True))
        ]
        return Tensor(name, shape, samples[0].dtype)

    def input(self, shape, kind="normal", scale=1):
        need(all(isinstance(size, int) or size in self.symbols for size in shape))
        name = f"x{len(self.program.inputs)}"
        spec = Spec(tuple(self.symbols.get(size, size) for size in shape), kind, scale)
        need(math.prod(self.sizes[-1].get(size, size) for size in spec.shape) <= MOST_ELEMENTS)
        self.program.inputs[name] = spec
        for scope, sizes in zip(self.scopes, self.sizes, strict=True):
            scope[name] = self.program.make_input(spec, sizes, torch.Generator())
        tensor = self.describe(name)
        if kind == "normal":
            self.pool.append(tensor)
        return tensor

    def weight(self, shape, kind="normal", scale=1):
        name = f"w{len(self.program.weights)}"
        self.program.weights[name] = Spec(tuple(map(fixed, shape)), kind, scale)
        setattr(self.members, name, self.program.make_weight(name))
        return f"m.{name}"

    def matrix(self, shape):
        """A weight that keeps the size of the values that it is applied to."""
        return self.weight(shape, scale=round(math.prod(map(fixed, shape[1:])) ** -0.5, 2))

    def state(self, shape):
        name = f"s{len(self.program.states)}"
        self.program.states[name] = tuple(map(fixed, shape))
        setattr(self.members, name, torch.zeros(shape, dtype=self.program.dtype))
        return f"m.{name}"

    def do(self, line):
        try:
            for scope in self.scopes:
                exec(line, scope)
        except (RuntimeError, IndexError, ValueError, AssertionError) as error:
            raise Unfit from error
        self.program.lines.append(line)

    def let(self, expression, shared=True):
        name = f"v{len(self.program.lines)}"
        self.do(f"{name} = {expression}")
        tensor = self.describe(name)
        if shared and tensor.dtype == self.program.dtype:
            self.pool.append(tensor)
        return tensor

    def tensor(self, least=0, most=6):
        """Mostly the latest tensor, so that idioms chain; else an earlier one or a new input."""
        fitting = [x for x in self.pool if least <= x.rank <= most]
        if fitting and self.chance(0.9):
            return fitting[-1] if self.chance(0.75) else self.pick(*fitting)
        ranks = [rank for rank in (0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6) if least <= rank <= most]
        return self.input(self.shape(self.pick(*ranks)))

    def like(self, shape, stored=0.3):
        """A weight, an earlier tensor or a new input of this shape."""
        if all(isinstance(size, int) for size in shape) and self.chance(stored):
            return self.let(self.weight(shape), shared=False)
        fitting = [x for x in self.pool if x.shape == list(shape)]
        return self.pick(*fitting) if fitting and self.chance(0.6) else self.input(shape)

    def attempt(self, idiom):
        """Adds the idiom's lines, or none of them."""
        before, pool = copy.deepcopy(vars(self.program)), list(self.pool)
        try:
            idiom(self)
        except Unfit:
            vars(self.program).update(before)
            self.pool = pool
            return False
        return True

    def finish(self):
        """Returns what nothing reads, and now and then something else as well."""
        text = "\n".join(self.program.lines)
        names = re.findall(r"^(v\d+) =", text, re.MULTILINE)
        results = [name for name in names if len(re.findall(rf"\b{name}\b", text)) == 1]
        while not results or self.chance(0.25):
            results.append(self.pick(*self.pool).name)
        self.program.lines.append(f"return {', '.join(results)},")
