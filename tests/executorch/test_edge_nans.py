"""A NaN at a masked place stays hidden, and no other NaN becomes a number."""

from functools import partial

import torch
import torch.nn.functional as F
from rewrites import case
from torch import nn

HEADS = (1, 2, 12, 16)
SPOILERS = (torch.nan, torch.inf, -torch.inf)


def spoiled(shape, place, value=torch.nan):
    x = torch.randn(shape)
    x[place] = value
    return x


def padding(_):
    return (torch.arange(12) >= 9).view(1, 1, 1, 12)


def keys_with_nans():
    """In the padding, and then outside it."""
    places = [(..., slice(9, None), slice(None)), (0, 0, 3, 0)]
    return [(torch.randn(HEADS), spoiled(HEADS, place), padding(0)) for place in places]


@case(HEADS, HEADS, padding, kernels=None, edges=keys_with_nans)
def test_nans_in_masked_keys(m, q, k, mask):
    scores = q @ k.mT
    return (
        scores.masked_fill(mask, torch.finfo(torch.float32).min).softmax(-1),
        scores.masked_fill(mask, 0.25),
        torch.ops.aten._safe_softmax(scores.masked_fill(mask, -torch.inf), -1),
    )


@case(
    HEADS,
    (1, 1, 12, 12),
    by="softmax-guard",
    kernels=None,
    edges=lambda: [
        (torch.randn(HEADS), spoiled((1, 1, 12, 12), (0, 0, 2, 5))),
        (spoiled(HEADS, (0, 0, 2, 5)), spoiled((1, 1, 12, 12), (0, 0, 2), -torch.inf)),
    ],
)
def test_nans_beside_a_softmax_guard(m, x, mask):
    return F.scaled_dot_product_attention(x, x, x, mask)


@case(
    (4, 16),
    delegate=False,
    kernels=None,
    edges=lambda: [spoiled((4, 16), (1, slice(3, 12)), value) for value in SPOILERS],
)
def test_nans_through_elementwise_functions(m, x):
    y, limit = x.flip(0), torch.tensor(0.5)
    extremes = x.maximum(y), x.minimum(y), x.maximum(limit), limit.minimum(x), x.maximum(y[:, :1])
    clamps = x.relu(), x.clamp(-1, 1), F.hardtanh(x), F.leaky_relu(x), F.elu(x)
    return *extremes, *clamps, x.exp(), x.abs().log(), x.abs().sqrt(), x.tanh(), x.sigmoid()


@case(
    (1, 8, 12, 12),
    delegate=False,
    by="pooling reductions",
    edges=lambda: [
        spoiled((1, 8, 12, 12), (0, slice(None), at, at), value)
        for at in (0, 5)
        for value in SPOILERS
    ],
)
def test_nans_through_pools_and_maxima(m, x):
    pools = F.max_pool2d(x, 2), F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 6), F.avg_pool2d(x, 3)
    return *(y.relu() for y in pools), x.amax(1), x.amax((1, 2))


@case(
    (1, 6, 512),
    members={
        "narrow": partial(nn.Conv1d, 6, 1, 7, padding=3),
        "up": partial(nn.ConvTranspose1d, 6, 4, 3, 2),
    },
    not_by="narrow-convolutions sub-pixel",
    kernels=None,
    edges=lambda: [spoiled((1, 6, 512), (..., slice(301, None)), value) for value in SPOILERS],
)
def test_nans_in_the_padding_of_a_signal(m, x):
    return m.narrow(x)[..., :298], torch.where(torch.arange(1025) < 602, m.up(x), 0)


@case(
    (1, 2, 6, 5),
    delegate=False,
    kernels=None,
    edges=lambda: [spoiled((1, 2, 6, 5), (0, slice(None), slice(4, None)))],
)
def test_nans_in_rows_that_are_not_resized(m, x):
    return F.interpolate(x, (6, 11), mode="bilinear")[:, :, :4]
