"""A model as a few lines of Python, with what it takes to call and to export it."""

import math
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import exporting
import torch
import torch.nn.functional as F
from export_cache import code_in


@dataclass(frozen=True)
class Spec:
    """An input or a weight. A letter in its shape is a dynamic size."""

    shape: tuple
    kind: str = "normal"  # or positive, bool, int, index, or mask, which holds minus infinity
    scale: float = 1  # for an index, the size of its table

    def __repr__(self):
        return f"{self.kind}{list(self.shape)}" + (f"*{self.scale}" if self.scale != 1 else "")

    def make(self, dtype, sizes, random, gain=1, masked=0.3):
        shape = [sizes.get(size, size) for size in self.shape]
        if self.kind == "index":
            return torch.randint(self.scale, shape, generator=random)
        if self.kind == "int":
            return torch.randint(-9, 9, shape, generator=random)
        values = torch.randn(shape, generator=random)
        if self.kind == "positive":
            values = values.abs() + 0.5
        if self.kind in ("normal", "positive"):
            return (values * self.scale * gain).to(dtype)
        off = torch.rand(shape, generator=random) < masked
        if shape:
            off |= torch.rand([*shape[:-1], 1], generator=random) < masked / 2  # whole rows
        return ~off if self.kind == "bool" else values.masked_fill(off, -math.inf).to(dtype)


def plain_cond(condition, taken, otherwise, operands):
    return (taken if condition else otherwise)(*operands)


def plain_map(body, rows, *operands):
    return torch.stack([body(row, *operands) for row in rows])


def namespace(dtype, exported=False):
    """The names that a program's lines may use, besides its tensors."""
    return {
        "torch": torch,
        "F": F,
        "aten": torch.ops.aten,
        "inf": math.inf,
        "FLOAT": dtype,
        "cond": torch.cond if exported else plain_cond,
        "each": torch._higher_order_ops.map if exported else plain_map,
    }


@dataclass
class Program:
    lines: list = field(default_factory=list)
    inputs: dict = field(default_factory=dict)
    weights: dict = field(default_factory=dict)  # attributes of `m`, like the states
    states: dict = field(default_factory=dict)
    ranges: dict = field(default_factory=dict)  # the least and the largest of each dynamic size
    dtype: torch.dtype = torch.float32
    delegate: bool = False
    quantize: str = ""  # "static" or "dynamic"
    channels_last: bool = False
    planned: bool = True
    flags: tuple = field(default=(), repr=False)  # for `fix`

    def source(self):
        body = textwrap.indent("\n".join(self.lines), "    ")
        return f"def forward(m, {', '.join(self.inputs)}):\n{body}\n"

    def describe(self):
        blank = vars(Program()) | {"lines": self.lines}
        settings = {name: value for name, value in vars(self).items() if value != blank[name]}
        return f"{settings}\n{self.source()}"

    def sizes(self, share):
        """Each dynamic size, at that share of its range."""
        return {name: round(a + share * (b - a)) for name, (a, b) in self.ranges.items()}

    def make_input(self, spec, sizes, random, **options):
        tensor = spec.make(self.dtype, sizes, random, **options)
        if self.channels_last and tensor.dim() == 4:
            return tensor.contiguous(memory_format=torch.channels_last)
        return tensor

    def make_inputs(self, sizes, random, **options):
        return [self.make_input(spec, sizes, random, **options) for spec in self.inputs.values()]

    def make_weight(self, name):
        random = torch.Generator().manual_seed(list(self.weights).index(name))
        return self.weights[name].make(self.dtype, {}, random)

    def module(self, dtype, exported=False):
        names = namespace(dtype, exported)
        exec(self.source(), names)
        model = exporting.Net(names["forward"], {}, self.states)
        for name in self.weights:
            model.register_buffer(name, self.make_weight(name))
        return model.eval().to(dtype)

    def exported(self):
        """The path of its export. If the exporter refuses it, a .txt beside that says why."""

        def write(path):
            try:
                self.export(path)
            except Exception as error:
                path.with_suffix(".txt").write_text(repr(error)[:300])

        return exporting.cached(f"{self}{code_in(Path(__file__))}", "random", write)

    def export(self, path):
        inputs = tuple(self.make_inputs(self.sizes(0.5), torch.Generator().manual_seed(0)))
        model = self.module(self.dtype, exported=True)
        dims = {name: torch.export.Dim(name, min=a, max=b) for name, (a, b) in self.ranges.items()}
        shapes = tuple(
            {axis: dims[size] for axis, size in enumerate(spec.shape) if size in dims}
            for spec in self.inputs.values()
        )
        with torch.no_grad():
            if self.quantize:
                model = exporting.quantized(model, inputs, self.quantize == "dynamic")
            exported = torch.export.export(
                model, inputs, dynamic_shapes=(shapes,) if dims else None
            )
        exporting.write_program(exported, path, self.delegate, self.planned)
