"""The form of a test of a rewrite: a small model, and what `fix` must make of it."""

from dataclasses import dataclass

import edge_inputs
import stock
import torch
from exporting import Recipe, exported


@dataclass
class Case:
    recipe: Recipe
    by: str  # passes that must report a change
    not_by: str  # passes that must leave the model alone
    kernels: str | None  # the only kernels that may remain, or None for any
    counts: dict  # how many kernels or nodes of a type there must be
    flags: tuple
    tolerance: float
    edges: object  # gives the inputs of calls on which a careless rewrite goes wrong
    exact: bool  # whether those calls must give the old file's very numbers

    def edge_calls(self):
        torch.manual_seed(2)
        return [call if isinstance(call, tuple) else (call,) for call in self.edges()]

    def edge_faults(self, calls, old, new):
        return list(edge_inputs.faults(self.recipe, calls, old, new, self.exact))

    def check(self, modelwhy, folder):
        old, new = exported(self.recipe), folder / "fixed.pte"
        report = modelwhy.json("fix", old, "-o", new, "--no-time", "--force", *self.flags)
        assert report["left_out"] == report["faults"] == []

        torch.manual_seed(1)
        lengths = (12, 24, 2, 7) if self.recipe.dynamic else (12,) * 4
        calls = [self.recipe.make_inputs(length) for length in lengths]
        assert stock.largest_error(stock.load(old), stock.load(new), calls) <= self.tolerance
        if self.edges:
            calls = self.edge_calls()
            outputs = [edge_inputs.outputs_of(stock.load(path), calls) for path in (old, new)]
            faults = self.edge_faults(calls, *outputs)
            assert not faults, "\n".join(faults)

        passes = {entry["name"] for entry in report["passes"]}
        assert set(self.by.split()) <= passes
        assert not set(self.not_by.split()) & passes
        before, after = stock.contents(old), stock.contents(new)
        assert after.operators <= before.operators
        if self.kernels is not None:
            assert set(after.kernels) == set(self.kernels.split())
        assert {kind: after.count(kind) for kind in self.counts} == self.counts


def case(
    *inputs,
    by="",
    not_by="",
    kernels="",
    counts=None,
    flags=(),
    tolerance=1e-5,
    edges=None,
    exact=False,
    **recipe,
):
    """Makes a test of the decorated forward function. A size of 0 in a shape is the length."""

    def decorate(function):
        details = Case(
            Recipe(function, inputs, **recipe),
            by,
            not_by,
            kernels,
            counts or {},
            flags,
            tolerance,
            edges,
            exact,
        )

        def test(modelwhy, tmp_path):
            details.check(modelwhy, tmp_path)

        test.recipe, test.flags, test.case = details.recipe, flags, details
        return test

    return decorate
