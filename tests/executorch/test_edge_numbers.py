"""Rewrites on whole numbers, equal values, large means and tiny values."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from rewrites import case
from torch import nn


def whole(*shape):
    return torch.randint(0, 10, shape).float()


def flat(shape, *values):
    return [torch.full(shape, float(value)) for value in values]


def filled(kind, *arguments, **values):
    """A module with the named parameters or buffers set to one number each."""
    module = kind(*arguments)
    for name, value in values.items():
        nn.init.constant_(getattr(module, name), value)
    return module


@case(
    lambda _: torch.rand(41, 47, 25),
    by="reductions",
    edges=lambda: [whole(41, 47, 25), *flat((41, 47, 25), 1, 3)],
    exact=True,
)
def test_sums_and_means_of_whole_numbers(m, x):
    axes = (0, 1, 2, (1, 2), (0, 2), (0, 1, 2))
    return *(x.sum(axis) for axis in axes), *(x.mean(axis) for axis in axes)


@case(
    (1500, 8),
    lambda _: torch.ones(1, 1500, dtype=torch.bool),
    by="reductions",
    kernels=None,
    edges=lambda: [(torch.randn(1500, 8), torch.arange(1500)[None] < n) for n in range(1, 200)],
    exact=True,
)
def test_length_found_by_summing_a_mask(m, x, mask):
    return x[(mask.float().sum(-1) - 1).long()]


@case(
    (1, 3, 42, 42),
    delegate=False,
    by="pooling",
    edges=lambda: [whole(1, 3, 42, 42), *flat((1, 3, 42, 42), 1, 7, 255)],
    exact=True,
)
def test_average_pools_of_whole_numbers(m, x):
    return (
        F.avg_pool2d(x, 3, 1, 1),
        F.avg_pool2d(x, (1, 41), 1),
        F.avg_pool2d(x, 7, 4, 2, ceil_mode=True, count_include_pad=False),
        F.adaptive_avg_pool2d(x, 6),
        F.adaptive_avg_pool2d(x, 1),
    )


@case(
    (2, 8, 41),
    (2, 41, 16),
    members={"ones": partial(filled, nn.Linear, 41, 4, weight=1, bias=0)},
    kernels=None,
    edges=lambda: [
        (whole(2, 8, 41), whole(2, 41, 16)),
        (torch.ones(2, 8, 41), torch.ones(2, 41, 16)),
    ],
    exact=True,
)
def test_divisions_of_whole_numbers_stay_divisions(m, a, b):
    product = (a[..., None] * b[:, None]).mean(2)
    return a @ b / 41, m.ones(a) / 41, (a * 41) / 41, a / 7 * 21, product


@case(
    (1, 512),
    delegate=False,
    kernels=None,
    edges=lambda: [torch.arange(1.0, 513)[None] ** 2, 2.0 ** (torch.arange(512)[None] % 100)],
    exact=True,
)
def test_functions_that_are_rounded_down(m, x):
    x = x.abs().clamp(1, 1e14)
    return x.sqrt().floor(), (x.log() / math.log(2)).long(), (x.pow(-0.5) * 64).floor()


@case(
    (16, 200),
    by="reductions",
    edges=lambda: flat((16, 200), 0, 1, 0.7, 3, 1013.25, -1e-3),
)
def test_rows_of_equal_values_standardized_by_hand(m, x):
    centred = x - x.mean(-1, keepdim=True)
    shortcut = (x * x).mean(-1) - x.mean(-1) ** 2
    down = (x - x.mean(0)) / (x.var(0) + 1e-12).sqrt()
    return centred / (x.std(-1, keepdim=True) + 1e-8), shortcut, down


def normed_layers(width):
    layers = [filled(nn.Linear, width, width, bias=bias) for bias in (0.7, 0, 0, 0)]
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.LayerNorm(width))))


@case(
    (4, 384),
    members={"f": partial(normed_layers, 384)},
    by="norms",
    edges=lambda: flat((4, 384), 0),
)
def test_silence_through_layer_norms(m, x):
    return m.f(x)


@case(
    (3, 1280),
    by="norms",
    edges=lambda: [
        *flat((3, 1280), 0.7, 1e4),
        torch.randn(3, 1280) + 1e4,
        torch.eye(3, 1280) * 1e3,
    ],
)
def test_layer_norm_of_long_awkward_rows(m, x):
    return F.layer_norm(x, (1280,)), F.layer_norm(x[:, :1031], (1031,))


@case(
    (1, 6, 30, 30),
    members={"c": partial(filled, nn.Conv2d, 6, 6, 1, bias=0.7)},
    by="norms",
    edges=lambda: [*flat((1, 6, 30, 30), 0, 1, 255), torch.randn(1, 6, 30, 30) + 100],
)
def test_blank_images_through_norms(m, x):
    return F.group_norm(x, 2, eps=1e-2), F.instance_norm(x), F.instance_norm(m.c(x))


@case(
    (1, 4, 120, 126),
    members={"c": partial(nn.Conv2d, 4, 4, 1), "d": partial(nn.Conv2d, 4, 4, 1)},
    by="norms",
    edges=lambda: [torch.randn(1, 4, 120, 126) / 10 + 1000],
)
def test_instance_norm_of_large_images_far_from_zero(m, x):
    return F.instance_norm(x), m.d(F.instance_norm(m.c(x)))


def differences():
    layer = nn.Linear(16, 16, bias=False)
    layer.weight.data = torch.eye(16) - torch.eye(16).roll(1, 0)
    return layer


@case(
    (8, 16),
    members={"d": differences, "f": partial(nn.Linear, 16, 4)},
    edges=lambda: [torch.randn(8, 16) + 1e4],
)
def test_differences_of_large_values_are_scaled_afterwards(m, x):
    return m.f((m.d(x) * 0.3).tanh())


@case(
    (32, 64),
    members={
        "n": partial(filled, nn.BatchNorm1d, 64, running_mean=101325, running_var=9, bias=0.5),
        "f": partial(nn.Linear, 64, 8),
        "g": partial(filled, nn.Linear, 64, 8, bias=0),
        "h": partial(nn.Linear, 64, 8),
    },
    delegate=False,
    by="norms",
    edges=lambda: [
        torch.randn(32, 64) * 3 + 101325,
        torch.randn(32, 64) / 100 + 50,
        torch.randn(32, 64),
    ],
)
def test_large_means_come_off_before_a_layer(m, x):
    return m.f(m.n(x)), m.g(x + -50), (m.h(x.tanh()) + 1e4) - 1e4


def one_high_score():
    x = torch.zeros(4, 200)
    x[:, 0] = 90
    return [x, -x, torch.full((4, 200), -88.0)]


@case(
    (4, 200),
    members={"table": partial(filled, nn.Linear, 199, 3, weight=0.3, bias=0)},
    delegate=False,
    kernels=None,
    edges=one_high_score,
)
def test_tiny_probabilities_that_a_later_op_magnifies(m, x):
    p, q, r, s, t = (x.roll(i, 0).softmax(-1) for i in range(5))
    weights = x.clamp(max=0).exp()
    return (
        p.log(),
        (q[:, 1:] * 0.5).sum(-1).log(),
        r**0.01,
        s > 0,
        m.table(t[:, 1:]).log(),
        x.sigmoid().log(),
        weights / weights.sum(-1, keepdim=True),
    )


@case((4, 200), delegate=False, by="elementwise", kernels="log", edges=one_high_score)
def test_tiny_probabilities_behind_a_guard_are_lowered(m, x):
    return (x.softmax(-1) + 1e-9).log(), x.softmax(0).clamp(min=1e-12).log()


@case((4, 200), not_by="activations", kernels=None, edges=lambda: flat((4, 200), -200, 200))
def test_guard_of_an_activation_is_kept(m, x):
    return (x.sigmoid() + 1e-10).log(), (1 - (-x).sigmoid().clamp(max=1 - 1e-7)).log()


@case(
    (4, 16),
    delegate=False,
    kernels=None,
    edges=lambda: [torch.rand(4, 16) * size + size for size in (1e-20, 1e-39, 1e18)],
)
def test_inputs_near_the_ends_of_the_floats(m, x):
    squares = x * x
    return x / squares.sum(-1, keepdim=True).sqrt(), (squares * 64).sqrt(), x.abs().log()


@case((4, 16), delegate=False, kernels=None, edges=lambda: flat((4, 16), -0.0), exact=True)
def test_sign_of_zero_before_an_angle(m, x):
    return torch.atan2(x + 0.0, x - 1), x.tanh().half().relu().pow(-0.5)


@case(
    (2, 8, 16),
    (2, 16, 4),
    edges=lambda: [(torch.rand(2, 8, 16) * 1e25, torch.rand(2, 16, 4) * 1e25)],
)
def test_factors_that_prevent_an_overflow_stay(m, a, b):
    return torch.bmm(a * (1 / a.abs().sum(-1, keepdim=True).clamp(min=1)), b)


@case(
    (1, 2, 4000),
    (1, 4000, 3),
    delegate=False,
    kernels="bmm",
    edges=lambda: [(torch.full((1, 2, 4000), 1 / 3), torch.full((1, 4000, 3), 0.7))],
)
def test_long_product_of_equal_values(m, a, b):
    return torch.bmm(a, b) + 1
