from functools import partial

import torch
import torch.nn.functional as F
from rewrites import case
from torch import nn
from torch.nn.utils.parametrizations import weight_norm


def batch_norm(channels, kind=nn.BatchNorm2d):
    norm = kind(channels)
    for tensor in (norm.weight, norm.bias, norm.running_mean):
        nn.init.normal_(tensor)
    nn.init.uniform_(norm.running_var, 0.5, 2)
    return norm


@case((1, 6, 20), members={"c": lambda: weight_norm(nn.Conv1d(6, 8, 3, 2, 2, 2))}, by="constants")
def test_convolution_under_weight_norm(m, x):
    return m.c(x)


@case(
    (1, 6, 0),
    dynamic=((2,),),
    members={
        "a": lambda: weight_norm(nn.Conv1d(6, 8, 3, padding=1)),
        "b": lambda: weight_norm(nn.ConvTranspose1d(8, 4, 4, 2, 1)),
    },
    by="convolutions",
)
def test_convolutions_of_any_length(m, x):
    return m.b(m.a(x).tanh())


@case(
    (2, 8, 9, 11),
    members={
        "grouped": partial(nn.Conv2d, 8, 12, (3, 2), (2, 1), (1, 0), (1, 2), groups=4),
        "depthwise": partial(nn.Conv2d, 8, 8, 3, padding=1, groups=8, bias=False),
        "multiplied": partial(nn.Conv2d, 8, 16, 3, groups=8),
        "up": partial(nn.ConvTranspose2d, 8, 6, (3, 4), (2, 3), (1, 1), (1, 2), groups=2),
        "dilated_up": partial(nn.ConvTranspose2d, 8, 3, 3, 1, 1, dilation=2),
    },
    delegate=False,
    by="convolutions",
)
def test_kinds_of_convolution(m, x):
    return m.grouped(x), m.depthwise(x), m.multiplied(x), m.up(x), m.dilated_up(x)


@case((1, 4, 8, 8), (4, 3, 3, 3), not_by="convolutions", kernels="convolution")
def test_transposed_convolution_by_an_input_is_left(m, x, weight):
    return F.conv_transpose2d(x, weight)


@case(
    (1, 4, 8, 8),
    members={"c": partial(nn.Conv2d, 4, 8, 3), "n": partial(batch_norm, 8)},
    delegate=False,
    by="weights",
    counts={"Multiply": 0, "Add": 0},
)
def test_batch_norm_is_folded(m, x):
    return m.n(m.c(x)).relu()


@case(
    (1, 4, 8, 8),
    members={"c": partial(nn.Conv2d, 4, 8, 3), "scale": (8, 1, 1)},
    not_by="weights",
)
def test_scale_after_a_fused_relu_is_left(m, x):
    return m.c(x).relu() * m.scale


@case((1, 4, 8, 8), members={"c": partial(nn.Conv2d, 4, 8, 1), "scale": (8,)}, not_by="weights")
def test_scale_along_the_width_is_left(m, x):
    return m.c(x) * m.scale


@case(
    (1, 8, 6, 6),
    members={"c": partial(nn.Conv2d, 8, 8, 3, groups=8), "scale": (8, 1, 1), "shift": (8, 1, 1)},
    by="weights",
    counts={"Div": 0, "Subtract": 0},
)
def test_division_after_a_depthwise_convolution(m, x):
    return (m.c(x) - m.shift) / m.scale


@case(
    (5, 16),
    members={
        "a": partial(nn.Linear, 16, 8),
        "b": partial(nn.Linear, 16, 4),
        "g": (16,),
        "h": (16,),
    },
    by="weights",
    counts={"Multiply": 0, "Add": 0},
)
def test_affine_before_linear_layers(m, x):
    y = (x - x.mean(-1, keepdim=True)) * m.g + m.h
    return m.a(y), m.b(y)


@case((5, 16), members={"a": partial(nn.Linear, 16, 16), "g": (16,)}, not_by="weights")
def test_affine_that_a_residual_reads_is_left(m, x):
    y = x * m.g
    return m.a(y) + y


@case((16,), members={"w": (3, 24, 16)}, by="constants products", counts={"FullyConnected": 1})
def test_slice_of_a_stacked_weight_times_a_vector(m, x):
    return torch.mm(m.w[1], x[:, None])


@case((5, 7), (7, 3), (5, 3), (2, 5, 7), (2, 7, 4), delegate=False, by="products")
def test_products_of_inputs(m, a, b, c, left, right):
    return a @ b, torch.addmm(c, a, b, beta=0.5, alpha=2), torch.bmm(left, right)


@case((16,), members={"w": (24, 16)}, by="multiply-sum", counts={"Multiply": 0})
def test_multiply_and_sum_with_a_weight(m, x):
    return (m.w * x).sum(1)


@case((2, 5, 1, 6), (2, 1, 4, 6), (3, 7, 1), (3, 1, 4), by="multiply-sum", counts={"Multiply": 0})
def test_multiply_and_sum_of_inputs(m, a, b, c, d):
    return (a * b).mean(-1), (c * d).sum(0, keepdim=True)


@case((4, 16), (4, 16), (4, 1), not_by="multiply-sum")
def test_sums_that_are_no_matrix_product(m, a, b, c):
    return (a * b).sum(1), (a * c).sum(1)


@case(
    (1, 48),
    (2, 48),
    (1, 48),
    members={"f": partial(nn.Linear, 48, 32)},
    by="shared-weights",
    counts={"FullyConnected": 1},
)
def test_products_that_share_a_weight(m, a, b, c):
    return m.f(a).tanh(), m.f(b.sigmoid()).tanh(), m.f(c)


@case((1, 32), members={"f": partial(nn.Linear, 32, 32)}, not_by="shared-weights")
def test_recurrent_products_are_left(m, x):
    return m.f(m.f(x).tanh())


@case(
    (1, 20, 16), members={"f": partial(nn.Linear, 16, 24)}, by="slices", counts={"StaticSlice": 0}
)
def test_fused_projection_is_split(m, x):
    q, k, v = m.f(x).split(8, -1)
    return q * k + v


@case((1, 20, 16), members={"f": partial(nn.Linear, 16, 24)}, not_by="slices")
def test_projection_that_is_also_read_whole_is_left(m, x):
    y = m.f(x)
    return y[..., :8].tanh(), y.sigmoid()


@case(
    (1, 8, 256),
    members={"f": partial(nn.Linear, 256, 256), "small": partial(nn.Linear, 256, 4)},
    flags=("--allow", "int8"),
    by="int8",
    counts={"Convert": 1},
    tolerance=2e-2,
)
def test_int8_leaves_products_as_narrow_as_a_norms_sums(m, x):
    return m.small(m.f(x).relu())


@case(
    (1, 8, 64),
    members={"f": partial(nn.Linear, 64, 64), "n": partial(nn.LayerNorm, 64)},
    quantize="dynamic",
    by="layouts",
    not_by="weights norms",
    kernels="native_layer_norm",
    tolerance=0,
)
def test_rounding_is_kept_around_quantizers(m, x):
    return m.n(m.f(x).view(1, 8, 4, 16).transpose(1, 2).mul(0.3).transpose(1, 2).flatten(2) + x)


@case(
    (1, 4, 8, 8),
    members={"a": partial(nn.Conv2d, 4, 8, 3), "b": partial(nn.Conv2d, 8, 4, 3)},
    quantize="static",
    by="pooling",
    tolerance=0,
)
def test_upsampling_between_int8_convolutions(m, x):
    return m.b(F.interpolate(m.a(x).relu(), scale_factor=2.0))


@case(
    (1, 4, 8, 8),
    members={
        "c": partial(nn.Conv2d, 4, 8, 3),
        "b": partial(batch_norm, 8),
        "n": partial(nn.LayerNorm, 6),
        "f": partial(nn.Linear, 6, 5),
    },
    dtype=torch.float16,
    delegate=False,
    by="convolutions norms products",
    tolerance=1e-2,
)
def test_half_precision_without_a_delegate(m, x):
    return m.f(m.n(m.b(m.c(x)) * 0.5)).softmax(1)


@case(
    (1, 4, 8, 8),
    members={"c": partial(nn.Conv2d, 4, 8, 3)},
    channels_last=True,
    delegate=False,
    by="convolutions",
    counts={"StaticTranspose": 0},
)
def test_channels_last_needs_no_transposes(m, x):
    return m.c(x).relu()
