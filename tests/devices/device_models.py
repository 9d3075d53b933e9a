"""Small models for the tests of devices, and what is the same in two reports on one of them."""

import shutil
from functools import partial

import torch
from exporting import Recipe, exported
from narrowing import conv, layers

# Each of these would do harm, or show, if a shell read it.
HOSTILE = "-a b 'c' \"d\" $(touch ran) `touch ran`;touch ran"

# qemu's own memory counts as the model's, and its vector code is hardly faster than plain loops.
EMULATED = ("--max-growth", "20MB", "--force")


def stranded_convolutions(m, x):
    return m.last(m.first(x).relu().flip(1))


def looks_up_past_the_end(m, x):
    x = m.f1(m.f0(x).tanh())
    return m.f2(x + m.table((x.abs().sum(-1) * 1000 + 10).long()))


SLOW = Recipe(
    stranded_convolutions,
    ((1, 8, 16, 16),),
    {"first": conv(8, 16), "last": conv(16, 16)},
    delegate=False,
)
WITH_DATA = Recipe(lambda m, x: m.f0(x).relu(), ((4, 64),), layers(1, 64), external=True)
FAILING = Recipe(
    looks_up_past_the_end,
    ((2, 16),),
    layers(3, 16) | {"table": partial(torch.nn.Embedding, 10, 16)},
)


def copied(recipe, path):
    shutil.copy(exported(recipe), path)
    return path


def fields_in(data, path=""):
    """The paths of a report's fields. Lists count as one item."""
    if isinstance(data, dict):
        inner = (
            fields_in(value, f"{path}/{key}") for key, value in data.items() if key != "ran_on"
        )
        return {f"{path}/{key}" for key in data}.union(*inner)
    if isinstance(data, list):
        return set().union(*(fields_in(item, path) for item in data))
    return set()
