"""The new nodes of an fp16 model compute in fp32, and its large weights stay fp16."""

from functools import partial

import stock
import torch
import torch.nn.functional as F
from exporting import exported
from rewrites import case
from test_edge_numbers import filled
from torch import nn

HALF = {"dtype": torch.float16, "tolerance": 1e-2}


def halves(*tensors):
    return [tensor.half() for tensor in tensors]


@case(
    (1, 8, 64, 64),
    delegate=False,
    by="pooling reductions norms",
    edges=lambda: halves(torch.rand(1, 8, 64, 64) * 255, torch.rand(1, 8, 64, 64) / 1e4),
    **HALF,
)
def test_sums_beyond_the_range_of_halves(m, x):
    pools = F.avg_pool2d(x, 32), F.adaptive_avg_pool2d(x, 2), x.mean((2, 3))
    return *pools, F.layer_norm(x, (64, 64)), F.group_norm(x, 2), (x * 0.1).softmax(-1)


@case(
    (32, 64),
    members={
        "n": partial(filled, nn.BatchNorm1d, 64, running_mean=1013, running_var=25),
        "f": partial(nn.Linear, 64, 8),
    },
    delegate=False,
    by="norms products",
    edges=lambda: halves(torch.randn(32, 64) * 5 + 1013),
    **HALF,
)
def test_batch_norm_of_halves_far_from_zero(m, x):
    return m.f(m.n(x))


@case(
    (8, 64),
    members={"f": partial(nn.Linear, 64, 8), "g": partial(nn.Linear, 64, 8)},
    kernels=None,
    edges=lambda: halves(torch.randn(8, 64) * 1e3, torch.randn(8, 64) / 1e3),
    **HALF,
)
def test_scales_stay_out_of_half_weights(m, x):
    return m.f(x) * 2**-14, m.g(x.clamp(-1, 1)) * 1e4


@case(
    (2, 4, 7, 9),
    members={
        "small": partial(nn.Conv2d, 4, 64, 3, padding=1),
        "strided": partial(nn.Conv2d, 64, 160, 3, 2, 1),
        "depthwise": partial(nn.Conv2d, 160, 160, 3, padding=1, groups=160),
        "dilated": partial(nn.Conv2d, 160, 128, (2, 3), (3, 1), (0, 2), 2, bias=False),
        "pointwise": partial(nn.Conv2d, 128, 160, 1),
        "up": partial(nn.ConvTranspose2d, 160, 2, 2, 2),
        "f": partial(nn.Linear, 40, 4096),
    },
    delegate=False,
    by="convolutions products round-trips",
    **HALF,
)
def test_layers_of_halves_without_a_delegate(m, x):
    x = m.depthwise(m.strided(F.gelu(m.small(x))))
    return m.f(m.up(m.pointwise(m.dilated(x).relu())).flatten(1))


@case(
    (0, 160),
    dynamic=((0,),),
    members={"f": partial(nn.Linear, 160, 160)},
    delegate=False,
    by="products",
    edges=lambda: halves(*(torch.randn(rows, 160) for rows in (0, 1))),
    **HALF,
)
def test_half_weights_for_no_rows(m, x):
    return m.f(x)


def test_half_weights_do_not_grow(modelwhy, tmp_path):
    old, new = exported(test_layers_of_halves_without_a_delegate.recipe), tmp_path / "fixed.pte"
    report = modelwhy.json("fix", old, "-o", new, "--no-time")
    assert not stock.contents(new).kernels
    assert new.stat().st_size < 1.1 * old.stat().st_size
    assert report["needs"]["runtime"] == "1.0"


@case(
    (8, 32),
    members={"f": partial(nn.Linear, 32, 64)},
    by="elementwise",
    counts={"Convert": 2},
    **HALF,
)
def test_gelu_between_half_nodes_is_widened(m, x):
    return F.gelu(m.f(x)) + 1
