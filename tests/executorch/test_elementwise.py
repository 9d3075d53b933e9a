import math
from functools import partial

import torch
import torch.nn.functional as F
from rewrites import case
from torch import nn


def with_random_affine(kind, *arguments, **options):
    norm = kind(*arguments, **options)
    nn.init.normal_(norm.weight)
    nn.init.normal_(norm.bias)
    return norm


# A layer's results are neither denormal nor huge, as an input may be.
LAYER = {"members": {"f": partial(nn.Linear, 20, 20)}}


@case((3, 20), delegate=False, by="elementwise", kernels="exp log", **LAYER)
def test_unary_functions(m, x):
    x = m.f(x)
    positive = x.abs() + 0.5
    return (
        *(f(x) for f in (torch.ceil, torch.floor, torch.exp, torch.neg, torch.sigmoid, torch.tanh)),
        *(f(positive) for f in (torch.log, torch.sqrt, torch.rsqrt, torch.reciprocal)),
        *(F.gelu(x), F.gelu(x, approximate="tanh"), F.leaky_relu(x, 0.2), F.elu(x, 0.7), F.selu(x)),
        *(x.relu(), x.clamp(max=0.3), F.hardtanh(x, -0.2, 0.4), x.softmax(0)),
    )


@case((3, 20), (20,), delegate=False, by="elementwise", kernels="maximum minimum")
def test_arithmetic(m, x, y):
    scalars = torch.ops.aten.mul.Scalar(x, 3), torch.ops.aten.sub.Scalar(x, 2, 3), 1 - x, x / 4
    return *scalars, torch.add(x, y, alpha=2), x - y, x.maximum(y), x.minimum(y), x / (y * y + 1)


@case(
    lambda _: torch.randint(-9, 9, (3, 20)),
    delegate=False,
    kernels="_to_dim_order_copy",
    counts={"Maximum": 1, "Minimum": 1},
)
def test_extremes_of_what_holds_no_nan(m, x):
    x = x.float()
    return x.maximum(x * 0.5), x.minimum(-x)


@case((3, 20), by="elementwise", **LAYER)
def test_powers(m, x):
    x = m.f(x)
    return x**3, x**4.0, (x.abs() + 1) ** -2, (x.abs() + 1) ** -0.5


@case((3, 20), kernels="pow")
def test_fractional_power_is_left(m, x):
    return x.abs() ** 1.7


@case((3, 20), delegate=False, kernels="sin", **LAYER)
def test_node_of_a_later_release_is_not_used(m, x):
    return m.f(x).sin() * 2


@case((3, 20), delegate=False, flags=("--runtime", "1.1"), counts={"Sin": 1}, **LAYER)
def test_node_of_a_later_release_on_request(m, x):
    return m.f(x).sin() * 2


@case((3, 20), dtype=torch.float16, delegate=False, tolerance=0)
def test_scalar_beyond_half_precision_keeps_its_digits(m, x):
    return torch.ops.aten.mul.Scalar(x, 1e-7)


@case(lambda _: torch.randint(-9, 9, (3, 20)), not_by="elementwise", kernels="mul add")
def test_integer_arithmetic_is_left(m, x):
    return x * x + x


@case((3, 20), by="activations", counts={"Gelu": 1, "Multiply": 0})
def test_gelu_spelled_with_erf(m, x):
    return x * 0.5 * (1 + torch.erf(x / math.sqrt(2)))


@case((3, 20), flags=("--runtime", "1.6"), by="activations", counts={"ApproxGelu": 1, "Tanh": 0})
def test_gelu_spelled_with_tanh(m, x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


@case((3, 20), by="activations", counts={"ApproxGelu": 0, "Tanh": 0})
def test_gelu_spelled_with_tanh_for_an_older_runtime(m, x):
    return 0.5 * x * (1 + torch.tanh(x * 0.7978845608 * (1 + 0.044715 * x * x)))


@case((3, 20), not_by="activations", flags=("--runtime", "1.6"))
def test_functions_near_an_activation_are_left(m, x):
    nearly_gelu = 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.0447 * x**3)))
    return nearly_gelu, x.clamp(max=5000) * (x + 3).clamp(0, 6) / 6


@case((3, 20), by="activations", counts={"Hardswish": 1, "Exp": 0})
def test_hardswish_and_silu_spelled_out(m, x):
    return x * F.relu6(x + 3) / 6, x / (1 + torch.exp(-x))


@case((2, 5, 24), members={"n": partial(with_random_affine, nn.LayerNorm, (5, 24))}, by="norms")
def test_layer_norm(m, x):
    return m.n(x), F.layer_norm(x, (24,))


@case((4, 2000), by="norms", tolerance=1e-3, flags=("--tolerance", "1e-3"))
def test_layer_norm_of_long_rows_far_from_zero(m, x):
    return F.layer_norm(x + 100, (2000,))


@case((4, 24), not_by="norms", kernels="native_layer_norm")
def test_layer_norm_whose_statistics_are_read_is_left(m, x):
    return torch.native_layer_norm(x, (24,), None, None, 1e-5)[:2]


@case(
    (2, 8, 6, 6),
    members={
        "a": partial(nn.Conv2d, 8, 12, 3),
        "n": partial(with_random_affine, nn.GroupNorm, 3, 12),
        "b": partial(nn.Conv2d, 12, 4, 3),
    },
    by="norms layouts",
    counts={"StaticTranspose": 2},
)
def test_group_norm_between_convolutions(m, x):
    return m.b(F.silu(m.n(m.a(x))))


@case(
    (2, 6, 5, 7),
    members={"n": partial(with_random_affine, nn.InstanceNorm2d, 6, affine=True)},
    by="norms",
)
def test_instance_norm(m, x):
    return m.n(x)


@case(
    (1, 0, 32),
    dynamic=((1,),),
    members={"f": partial(nn.Linear, 32, 16), "n": partial(nn.RMSNorm, 16)},
)
def test_rms_norm_of_any_length(m, x):
    return m.n(m.f(x))


@case((2, 3, 5, 16), by="reductions")
def test_sums_and_means(m, x):
    sums = x.sum((0, 2)), x.sum(-1, keepdim=True), x.sum(), x.mean(1), x.mean((1, 2, 3))
    return *sums, x.var(-1), x.var((1, 2), correction=0), x.amax(2)


@case((3, 0), dynamic=((1,),), kernels="sum")
def test_sum_over_a_symbolic_length_is_left(m, x):
    return x.sum(1)


@case(
    (1, 0, 8),
    dynamic=((1,),),
    members={"f": partial(nn.Linear, 8, 16)},
    by="reductions",
    flags=("--runtime", "1.6"),
    edges=lambda: [torch.randn(1, 0, 8)],
)
def test_mean_over_a_symbolic_length(m, x):
    return m.f(x).mean(1)


@case((3, 20), dtype=torch.float16, by="round-trips", counts={"Convert": 0}, tolerance=0)
def test_cast_to_a_wider_type_and_back(m, x):
    return x.neg().float().t().half().neg()


@case((3, 20), not_by="round-trips", counts={"Convert": 2}, tolerance=0)
def test_cast_to_a_narrower_type_and_back_is_left(m, x):
    return x.half().t().float()


@case((3, 20), by="duplicates", counts={"Exp": 1, "Clamp": 2})
def test_only_equal_computations_are_shared(m, x):
    return x.exp().clamp(0, 1) + x.exp().clamp(0, 2)


@case((3, 20), delegate=False, by="elementwise", **LAYER)
def test_inverse_root_of_zero_is_infinite(m, x):
    x = m.f(x)
    return x.relu().rsqrt().clamp(max=10), x.relu().pow(-0.5).clamp(max=10)


@case((0, 2, 6), dynamic=((0,),), delegate=False, kernels=None, counts={"StaticReshape": 1})
def test_a_view_of_symbolic_size_gets_memory_when_it_becomes_a_node(m, x):
    return x.tanh().reshape(1, -1, 12).cumsum(1)


@case((4, 10), by="norms")
def test_layer_norm_of_equal_values_with_a_tiny_epsilon(m, x):
    return F.layer_norm(F.pad(x, (0, 0, 1, 1), value=1.7), (10,), eps=1e-12)


@case((4, 768), by="norms")
def test_layer_norm_of_an_input_with_equal_values(m, x):
    return F.layer_norm(F.pad(x, (0, 0, 1, 1), value=1.7), (768,))
