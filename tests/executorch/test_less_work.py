"""Rewrites that ask the runtime for less arithmetic, on models as PyTorch exports them."""

import math
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from rewrites import case
from torch import nn

EAGER = "--target", str(Path(__file__).with_name("eager_target.json")), "--max-growth", "100MB"


def stack_of(*layers):
    return lambda: nn.Sequential(*(layer() for layer in layers))


def conv(*arguments, kind=nn.Conv2d, **options):
    return partial(kind, *arguments, **options)


def fragile_images():
    images = torch.randn(2, 8, 13, 18)
    return [images.round(), torch.ones_like(images), images + 1000, images * 3e4, images * 0]


@case(
    (2, 8, 13, 18),
    members={"net": stack_of(conv(8, 16, 3, padding=1), nn.ReLU, conv(16, 8, 3, 2, 1))},
    flags=EAGER,
    by="winograd",
    tolerance=5e-5,
    edges=fragile_images,
)
def test_winograd_on_images(m, x):
    return m.net(x)


@case(
    (1, 16, 101),
    members={
        "net": stack_of(
            conv(16, 16, 11, padding=15, dilation=3, kind=nn.Conv1d),
            nn.Tanh,
            conv(16, 16, 32, padding=16, groups=2, kind=nn.Conv1d),
            nn.Tanh,
            conv(16, 8, 10, 5, kind=nn.Conv1d),
        )
    },
    flags=EAGER,
    by="winograd",
    tolerance=5e-5,
)
def test_winograd_on_long_dilated_and_strided_filters(m, x):
    return m.net(x)


@case((1, 3, 20, 20), members={"stem": conv(3, 8, 7, 2, 3)}, flags=EAGER, by="as-matmul")
def test_a_stem_as_a_matmul(m, x):
    return m.stem(x)


@case((1, 200, 24), members={"qkv": partial(nn.Linear, 24, 72)}, flags=EAGER, by="attention-parts")
def test_attention_by_head(m, x):
    q, k, v = m.qkv(x).view(1, 200, 3, 3, 8).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


def layers(width=64):
    return {name: partial(nn.Linear, width, width) for name in "abc"}


@case((2, 40, 64), members=layers() | {"norm": partial(nn.LayerNorm, 64)}, by="unread")
def test_a_classifier_computes_one_token(m, x):
    scores = m.a(x) @ x.mT / 8
    return m.c(m.norm(x + m.b(scores.softmax(-1) @ x))[:, 0].tanh())


@case((1, 0, 64), members=layers(), dynamic=((1,),), by="unread", kernels=None)
def test_logits_of_the_last_position_at_any_length(m, x):
    return m.b(F.gelu(m.a(x)) + x)[:, -1]


@case((1, 0, 64), members=layers(), dynamic=((1,),), by="unread", kernels=None)
def test_the_first_token_at_any_length(m, x):
    return m.b(F.gelu(m.a(x)) + x)[:, 0]


@case((1, 40, 64), members=layers(), quantize="dynamic", by="unread", kernels=None)
def test_one_token_of_a_quantized_model(m, x):
    return (m.a(x) + m.b(x).cumsum(1))[:, 7]


@case(
    (1, 8, 40, 40),
    members={"net": stack_of(conv(8, 8, 3, 2, 1), nn.ReLU, conv(8, 8, 3, 1, 2, 2))},
    by="unread",
)
def test_a_crop_after_strides_and_dilations(m, x):
    return m.net(x)[..., 13:, 2:9]


@case(
    (1, 64, 16),
    members={"table": (33, 16)},
    by="gathers",
    edges=lambda: [torch.randn(1, 64, 16).index_fill(1, torch.tensor(3), math.nan)],
)
def test_relative_positions(m, x):
    distances = (torch.arange(64)[:, None] - torch.arange(64)).clamp(-16, 16) + 16
    return torch.gather(x @ m.table.T, -1, distances[None])


@case(
    (1, 32, 4, 4),
    (1, 8, 16, 16),
    members={"a": conv(32, 64, 1), "b": conv(72, 8, 1)},
    by="early-layers merged-layers",
)
def test_a_decoder_head_works_before_it_upsamples(m, coarse, fine):
    large = F.interpolate(m.a(coarse), size=(16, 16), mode="bilinear")
    return m.b(torch.cat([large, fine], 1)).relu()


@case((1, 4, 6, 6), members={"a": conv(4, 32, 3, padding=1), "b": conv(8, 8, 1)}, by="shuffles")
def test_a_pixel_shuffle_between_layers(m, x):
    return m.b(F.pixel_shuffle(m.a(x), 2))


def flat_rows():
    return [torch.full((1, 8, 48), value) for value in (0.0, 0.7, 1000.1)]


@case(
    (1, 8, 48),
    members=layers(48) | {"norm": partial(nn.LayerNorm, 48, eps=1e-12)},
    by="centred-sums",
    counts={"Subtract": 2},
    edges=lambda: [*flat_rows(), torch.randn(1, 8, 48).round()],
)
def test_norms_of_a_running_sum_take_off_one_mean(m, x):
    for layer in (m.a, m.b, m.c):
        x = x + layer(m.norm(x).tanh())
    return m.norm(x).tanh()


@case(
    (1, 8, 600),
    members={"a": conv(8, 48, 1, kind=nn.Conv1d), "b": conv(56, 16, 1, kind=nn.Conv1d)},
    by="repeated-features reductions",
    counts={"Concatenate2": 0},
    edges=lambda: [torch.randn(1, 8, 600).round(), torch.ones(1, 8, 600)],
)
def test_a_summary_of_all_points_is_multiplied_once(m, x):
    summary = m.a(x).max(2, True)[0].expand(-1, -1, 600)
    return m.b(torch.cat([x, summary], 1)).relu()


@case((1, 8, 13, 18), (6, 8, 3, 3), (6, 1, 2, 3), by="convolutions")
def test_filters_that_the_inputs_make(m, x, style, template):
    return F.conv2d(F.conv2d(x, style.tanh(), None, 2, 1), template, groups=6)


@case(
    (2, 8, 13, 18),
    by="activations",
    edges=lambda: [*fragile_images(), torch.linspace(-110, 110, 3744).view(2, 8, 13, 18)],
)
def test_mish(m, x):
    return F.mish(x)
