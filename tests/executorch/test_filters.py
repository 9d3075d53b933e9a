from functools import partial

import torch.nn.functional as F
from rewrites import case
from torch import nn


@case(
    (2, 4, 5, 6),
    members={
        "a": partial(nn.Conv2d, 4, 8, 3, padding=1),
        "b": partial(nn.Conv2d, 4, 3, (2, 5), padding=(0, 3), bias=False),
    },
    by="upsampling sub-pixel",
    not_by="pooling",
    counts={"Conv2d": 2},
)
def test_convolution_of_an_upsampled_image(m, x):
    doubled, uneven = (F.interpolate(x, scale_factor=f) for f in ((2.0, 2.0), (3.0, 2.0)))
    return m.a(doubled).relu(), m.b(uneven)


@case(
    (1, 4, 0, 6),
    dynamic=((2,),),
    members={"c": partial(nn.Conv2d, 4, 8, 3, padding=1)},
    not_by="upsampling",
    kernels="upsample_nearest2d",
)
def test_upsampling_of_an_image_of_any_size_is_left(m, x):
    return m.c(F.interpolate(x, scale_factor=2.0))


@case(
    (1, 4, 6, 6),
    members={
        "strided": partial(nn.Conv2d, 4, 8, 3, 2),
        "dilated": partial(nn.Conv2d, 4, 8, 3, dilation=2),
        "overpadded": partial(nn.Conv2d, 4, 8, 3, padding=3),
        "plain": partial(nn.Conv2d, 4, 8, 3),
    },
    not_by="upsampling",
    kernels="upsample_nearest2d",
)
def test_other_convolutions_of_an_upsampled_image_are_left(m, x):
    large = F.interpolate(x, scale_factor=2.0)
    results = m.strided(large), m.dilated(large), m.overpadded(large), m.plain(large.mT)
    return *results, m.plain(F.interpolate(x, scale_factor=2.1))


TRANSPOSED = {
    "tiling": partial(nn.ConvTranspose2d, 4, 6, 2, 2),
    "overlapping": partial(nn.ConvTranspose2d, 4, 6, 4, 2, 1, bias=False),
    "odd": partial(nn.ConvTranspose2d, 4, 5, 3, 2, 1, 1),
    "uneven": partial(nn.ConvTranspose2d, 4, 3, (5, 2), (3, 4), (2, 0), (1, 3)),
}


@case((2, 4, 5, 7), members=TRANSPOSED, by="sub-pixel", counts={"ConvTranspose2d": 0})
def test_strided_transposed_convolutions(m, x):
    return m.tiling(x), m.overlapping(x).relu(), m.odd(x), m.uneven(x)


@case(
    (2, 4, 9),
    members={"up": partial(nn.ConvTranspose1d, 4, 6, 8, 4, 2)},
    by="sub-pixel",
    counts={"ConvTranspose2d": 0},
)
def test_transposed_convolution_of_a_sequence(m, x):
    return m.up(x)


@case(
    (1, 4, 5, 7),
    members={
        "grouped": partial(nn.ConvTranspose2d, 4, 6, 4, 2, groups=2),
        "dilated": partial(nn.ConvTranspose2d, 4, 6, 3, 2, dilation=2),
        "unstrided": partial(nn.ConvTranspose2d, 4, 6, 3),
        "sparse": partial(nn.ConvTranspose2d, 4, 6, 1, 5),
    },
    not_by="sub-pixel",
)
def test_other_transposed_convolutions_are_left(m, x):
    return m.grouped(x), m.dilated(x), m.unstrided(x), m.sparse(x)


@case(
    (2, 6, 32, 48),
    (1, 6, 512),
    members={
        "image": partial(nn.Conv2d, 6, 3, 3, padding=1),
        "strided": partial(nn.Conv2d, 6, 1, 5, 2, 2, bias=False),
        "wave": partial(nn.Conv1d, 6, 1, 7, padding=3),
    },
    by="narrow-convolutions",
)
def test_convolutions_with_few_outputs(m, image, wave):
    return m.image(image).relu(), m.strided(image), m.wave(wave)


@case(
    (1, 6, 32, 48),
    members={
        "wide": partial(nn.Conv2d, 6, 8, 3, padding=1),
        "pointwise": partial(nn.Conv2d, 6, 1, 1),
        "dilated": partial(nn.Conv2d, 6, 1, 3, padding=2, dilation=2),
        "prime_width": partial(nn.Conv2d, 6, 1, (3, 2)),
    },
    not_by="narrow-convolutions",
)
def test_convolutions_that_gain_nothing_by_widening(m, x):
    return m.wide(x), m.pointwise(x), m.dilated(x), m.prime_width(x)


DEPTHWISE = {
    "square": partial(nn.Conv2d, 8, 8, 7, padding=3, groups=8),
    "unpadded": partial(nn.Conv2d, 8, 8, (9, 13), (2, 1), groups=8, bias=False),
    "dilated": partial(nn.Conv2d, 8, 8, 6, 1, 1, 2, groups=8),
}


@case((2, 8, 15, 17), members=DEPTHWISE, by="large-depthwise")
def test_large_depthwise_filters(m, x):
    return m.square(x).relu(), m.unpadded(x), m.dilated(x)


@case(
    (1, 8, 0),
    dynamic=((2,),),
    members={"c": partial(nn.Conv1d, 8, 8, 31, padding=15, groups=8)},
    delegate=False,
    by="large-depthwise",
    counts={"Conv2d": 2},
)
def test_long_depthwise_filter_over_any_length(m, x):
    return m.c(x)


@case(
    (1, 8, 15, 17),
    members={
        "small": partial(nn.Conv2d, 8, 8, 5, groups=8),
        "multiplied": partial(nn.Conv2d, 8, 16, 7, groups=8),
        "grouped": partial(nn.Conv2d, 8, 4, 7, groups=4),
    },
    not_by="large-depthwise",
)
def test_other_grouped_filters_are_left(m, x):
    return m.small(x), m.multiplied(x), m.grouped(x)


@case(
    (2, 4, 7, 6, 5),
    members={
        "plain": partial(nn.Conv3d, 4, 6, 3, padding=1),
        "strided": partial(nn.Conv3d, 6, 6, (2, 3, 1), stride=(3, 1, 2), groups=2, bias=False),
        "dilated": partial(nn.Conv3d, 6, 3, (3, 1, 2), dilation=(3, 1, 2), padding=(4, 0, 1)),
    },
    by="convolutions",
)
def test_convolutions_of_volumes(m, x):
    return m.dilated(m.strided(m.plain(x).relu()))


@case(
    (2, 4, 3, 4, 5),
    members={
        "doubling": partial(nn.ConvTranspose3d, 4, 6, 2, stride=2),
        "padded": partial(nn.ConvTranspose3d, 4, 2, 3, 3, padding=2, output_padding=1, groups=2),
    },
    by="convolutions",
)
def test_transposed_convolutions_of_volumes(m, x):
    return m.doubling(x), m.padded(x)


@case(
    (1, 2, 0, 4, 4),
    dynamic=((2,),),
    members={"c": partial(nn.Conv3d, 2, 2, 3, padding=1)},
    not_by="convolutions",
    kernels="convolution",
)
def test_convolution_of_a_volume_of_any_depth_is_left(m, x):
    return m.c(x)
