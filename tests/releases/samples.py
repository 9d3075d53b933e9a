"""Models for the campaigns. Any release of ExecuTorch can import this."""

from functools import partial

import torch
import torch.nn.functional as F
from exporting import Recipe
from torch import nn

EVERY_RELEASE = {}  # exported by each release; a few kB each
CURRENT_RELEASE = {}  # what the tests of the rewrites leave out


def sample(group, *inputs, **details):
    def register(function):
        group[function.__name__] = Recipe(function, inputs, **details)
        return function

    return register


def normed_convolution():
    return nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 4, 3, padding=1))


def causal_mask(length):
    return torch.ones(length, length, dtype=torch.bool).tril()


LINEAR = {"f": partial(nn.Linear, 8, 8)}
CONVOLUTION = {"f": partial(nn.Conv2d, 3, 4, 3, padding=1)}


@sample(EVERY_RELEASE, (1, 4, 16), members={"f": normed_convolution})
def weight_norm(m, x):
    return F.leaky_relu(m.f(x), 0.1)


@sample(EVERY_RELEASE, (1, 2, 12, 4), (1, 2, 12, 4), causal_mask)
def attention(m, q, k, mask):
    return F.scaled_dot_product_attention(q, k, k, mask)


@sample(EVERY_RELEASE, (3, 8), members=LINEAR | {"norm": partial(nn.LayerNorm, 8)}, delegate=False)
def undelegated(m, x):
    return m.norm(F.gelu(m.f(x))).tanh()


@sample(EVERY_RELEASE, (1, 3, 6, 6), members=CONVOLUTION, quantize="static")
def int8(m, x):
    return m.f(x).relu() ** 3


@sample(EVERY_RELEASE, (1, 0, 8), members=LINEAR, dynamic=((1,),))
def any_length(m, x):
    return (m.f(x) ** 3).view(1, -1, 2, 4).softmax(-1)


@sample(EVERY_RELEASE, (1, 8), members=LINEAR, buffers={"total": (1, 8)})
def state(m, x):
    m.total.add_(m.f(x) ** 3)
    return m.total * 2


@sample(EVERY_RELEASE, (3, 8), members=LINEAR, delegate=False, external=True)
def outside_weights(m, x):
    return m.f(x) ** 3


def sloped():
    layer = nn.PReLU(4)
    nn.init.normal_(layer.weight)
    return layer


@sample(EVERY_RELEASE, (1, 3, 6, 6), members=CONVOLUTION | {"slope": sloped})
def prelu(m, x):
    return m.slope(m.f(x)) ** 3


@sample(CURRENT_RELEASE, (3, 20), delegate=False)
def waves(m, x):
    return x.sin() + x.cos()


@sample(CURRENT_RELEASE, (3, 20))
def delegated_waves(m, x):
    return (x.sin() + x.cos()) ** 3


@sample(CURRENT_RELEASE, (3, 20))
def delegated_copy(m, x):
    return x.clone()


@sample(CURRENT_RELEASE, (3, 20), delegate=False)
def joins(m, x):
    parts = [x + n for n in range(5)]
    return [torch.cat(parts[-count:], count % 2) for count in range(2, 6)]


@sample(CURRENT_RELEASE, (5, 16), members=dict.fromkeys("abcd", (16,)) | {"e": (5, 1)})
def constant_operands(m, x):
    return ((m.a - x**3) * m.b).maximum(m.c).minimum(m.e) / (m.d.abs() + 1)


@sample(CURRENT_RELEASE, (6, 1, 64), members={"f": partial(nn.Linear, 64, 64)})
def recurrence(m, steps):
    hidden = steps[0]
    for step in steps:
        hidden = m.f(hidden + step).tanh().erf()
    return hidden


@sample(
    CURRENT_RELEASE,
    (1, 3, 8, 8),
    members=CONVOLUTION | {"g": LINEAR["f"], "scale": (8,)},
    dtype=torch.float16,
)
def half_precision(m, x):
    return (m.g(m.f(x) ** 3) * m.scale).softmax(-1)


def int8_matrix():
    holder = nn.Module()
    holder.register_buffer("steps", torch.randint(-128, 128, (48, 64), dtype=torch.int8))
    return holder


@sample(CURRENT_RELEASE, (3, 64), members={"w": int8_matrix, "a": (48,)})
def narrow_weights(m, x):
    return F.linear(x, m.w.steps.float() * 0.01, m.a)


@sample(CURRENT_RELEASE, (1, 3, 64, 64), members={"f": partial(nn.Conv2d, 3, 3, 3)}, delegate=False)
def transient_tables(m, x):
    for _ in range(12):
        x = m.f(x).tanh()
    return x


@sample(CURRENT_RELEASE, (3, 8), members=LINEAR, external=True)
def delegated_outside_weights(m, x):
    return m.f(x) ** 3


@sample(CURRENT_RELEASE, (1, 2, 4, 4), (1, 3, 3, 2))
def kernel_of_1_1(m, x, grid):
    return F.grid_sample(x, grid, align_corners=False) ** 3


@sample(CURRENT_RELEASE, (1, 2, 7, 7))
def kernel_of_1_3(m, x):
    return F.adaptive_avg_pool2d(x, 3) ** 3


@sample(CURRENT_RELEASE, (3, 20))
def kernel_of_1_6(m, x):
    return torch.bucketize(x**3, torch.tensor([-1.0, 0.0, 1.0]))
