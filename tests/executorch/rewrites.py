"""The form of a test of a rewrite: a small model, and what `fix` must make of it."""

from dataclasses import dataclass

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

    def check(self, modelwhy, folder):
        old, new = exported(self.recipe), folder / "fixed.pte"
        report = modelwhy.json("fix", old, "-o", new, "--no-time", "--force", *self.flags)

        torch.manual_seed(1)
        lengths = (12, 24, 2, 7) if self.recipe.dynamic else (12,) * 4
        calls = [self.recipe.make_inputs(length) for length in lengths]
        assert stock.largest_error(stock.load(old), stock.load(new), calls) <= self.tolerance

        passes = {entry["name"] for entry in report["passes"]}
        assert set(self.by.split()) <= passes
        assert not set(self.not_by.split()) & passes
        before, after = stock.contents(old), stock.contents(new)
        assert after.operators <= before.operators
        if self.kernels is not None:
            assert set(after.kernels) == set(self.kernels.split())
        assert {kind: after.count(kind) for kind in self.counts} == self.counts


def case(*inputs, by="", not_by="", kernels="", counts=None, flags=(), tolerance=1e-5, **recipe):
    """Makes a test of the decorated forward function. A size of 0 in a shape is the length."""

    def decorate(function):
        details = Case(
            Recipe(function, inputs, **recipe), by, not_by, kernels, counts or {}, flags, tolerance
        )

        def test(modelwhy, tmp_path):
            details.check(modelwhy, tmp_path)

        test.recipe, test.flags = details.recipe, flags
        return test

    return decorate
