"""A dynamic axis may be 0 or 1 at run time, whatever range it was exported with."""

from functools import partial

import torch
import torch.nn.functional as F
from rewrites import case
from torch import nn


def short(*shape):
    """Empty first, so that no earlier call has left results behind, and again after longer ones."""
    return lambda: [torch.randn([size or n for size in shape]) for n in (0, 1, 5, 0, 1)]


ITEMS = {"dynamic": ((0,),), "delegate": False, "kernels": None}


@case((0, 64), members={"f": partial(nn.Linear, 64, 1)}, by="products", edges=short(0, 64), **ITEMS)
def test_attention_pooling_over_no_items(m, x):
    return (m.f(x).softmax(0) * x).sum(0)


@case((0, 16), members={"f": partial(nn.Linear, 16, 8)}, by="products", edges=short(0, 16), **ITEMS)
def test_products_and_reductions_over_no_items(m, x):
    y = m.f(x)
    products = (
        y.T @ x,
        y @ y.T,
        y @ m.f.weight.cumsum(0).mul(x.sum()),
        (y[:, :, None] * x[:, None]).sum(0),
    )
    return *products, y.mean(0), y.sum(0), y.mean(1), y.sum(1), y.var(1), y.softmax(1)


@case(
    (0, 16),
    members={"f": partial(nn.Linear, 16, 8)},
    by="movement norms",
    edges=short(0, 16),
    **ITEMS,
)
def test_moves_of_no_items(m, x):
    y = F.layer_norm(m.f(x), (8,))
    joins = torch.cat([y, torch.ones(2, 8)]), torch.cat([y, y], 1)
    return (
        *joins,
        F.pad(y, (1, 1)),
        F.pad(y, (0, 0, 1, 2), value=3),
        y[:, 2:5],
        y.T,
        y.view(-1, 2, 4),
    )


@case(
    (0, 4, 8, 8),
    members={
        "c": partial(nn.Conv2d, 4, 8, 3, padding=1),
        "t": partial(nn.ConvTranspose2d, 8, 4, 2, 2),
        "n": partial(nn.BatchNorm2d, 8),
    },
    by="norms",
    not_by="convolutions pooling",
    edges=short(0, 4, 8, 8),
    **ITEMS,
)
def test_batch_of_no_images(m, x):
    y = m.n(m.c(x)).relu()
    return m.t(y), F.max_pool2d(y, 2), F.avg_pool2d(y, 2), y.mean((2, 3)), F.group_norm(y, 2)


@case(
    lambda n: torch.randn(n // 2 + 1, 4, 8, 8),
    dynamic=((0,),),
    members={"c": partial(nn.Conv2d, 4, 8, 3)},
    by="pooling",
)
def test_batch_that_the_old_file_needs_filled(m, x):
    return F.avg_pool2d(m.c(x), 3, 1, 1)
