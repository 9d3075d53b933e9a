"""Each finding has a model that gets it, and a sound twin that does not."""

from functools import partial

import causes
import pytest
import torch
import torch.nn.functional as F
from exporting import Recipe, exported
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

IMAGE, ROWS, HEADS = ((1, 32, 48, 48),), ((256, 256),), ((1, 4, 128, 32),) * 3
CONVOLUTION = partial(nn.Conv2d, 32, 32, 3)
LINEAR = {"f": partial(nn.Linear, 256, 256)}


def normalized_convolution(m, x):
    return m.c(x)


def undelegated_convolution(m, x):
    return m.c(x)


def convolution(m, x):
    return m.c(x)


def large_depthwise(m, x):
    return m.c(x)


def linear(m, x):
    return m.f(x)


def linear_as_multiply(m, x):
    return (m.f.weight * x[:, None]).sum(-1)


def guarded_attention(m, q, k, v):
    return F.scaled_dot_product_attention(q, k, v)


def plain_attention(m, q, k, v):
    return torch.bmm(torch.bmm(q, k).softmax(-1), v)


def cubed(m, x):
    return m.f(x) ** 3


def squared(m, x):
    return m.f(x) ** 2


def row_writes(m, x):
    x = m.f(x)
    for row in range(8):
        x[row] = x[row + 1]
    return x


def through_double(m, x):
    return m.f(x).double().flatten().float().tanh()


def cut_at_each_step(m, x):
    for _ in range(20):
        x = x.tanh().sinh()
    return x


def uncut(m, x):
    for _ in range(20):
        x = x.tanh().sigmoid()
    return x


def many_steps(m, x):
    for _ in range(120):
        x = (x + 1).tanh()
    return x


SOUND_CONVOLUTION = Recipe(convolution, IMAGE, {"c": CONVOLUTION})
SOUND_LINEAR = Recipe(linear, ROWS, LINEAR)
CASES = {
    "constant-work": (
        Recipe(normalized_convolution, IMAGE, {"c": lambda: weight_norm(CONVOLUTION())}),
        SOUND_CONVOLUTION,
    ),
    "no-delegate": (
        Recipe(undelegated_convolution, IMAGE, {"c": CONVOLUTION}, delegate=False),
        SOUND_CONVOLUTION,
    ),
    "matmul-as-multiply": (Recipe(linear_as_multiply, ((16, 256),), LINEAR), SOUND_LINEAR),
    "softmax-guard": (
        Recipe(guarded_attention, HEADS),
        Recipe(plain_attention, ((4, 128, 128),) * 3),
    ),
    "undelegated-op": (Recipe(cubed, ROWS, LINEAR), Recipe(squared, ROWS, LINEAR)),
    "slow-node": (
        Recipe(large_depthwise, IMAGE, {"c": partial(nn.Conv2d, 32, 32, 7, groups=32)}),
        SOUND_CONVOLUTION,
    ),
    "needless-copy": (Recipe(row_writes, ROWS, LINEAR), SOUND_LINEAR),
    "dtype-round-trip": (Recipe(through_double, ROWS, LINEAR), SOUND_LINEAR),
    "split-graph": (Recipe(cut_at_each_step, ((1, 8),)), Recipe(uncut, ((1, 8),))),
    "tiny-nodes": (Recipe(many_steps, ((1, 8),)), Recipe(many_steps, ((256, 256),))),
}


def findings_of(modelwhy, model):
    return modelwhy.json("explain", model, "--no-run")["findings"]


@pytest.mark.parametrize("cause", CASES)
def test_finding_and_its_sound_twin(modelwhy, cause):
    slow, sound = (findings_of(modelwhy, exported(recipe)) for recipe in CASES[cause])
    assert slow[0]["id"] == cause and slow[0]["severity"] in ("high", "medium")
    assert sum(finding["share"] or 0 for finding in slow) <= 1
    assert {finding["severity"] for finding in sound} <= {"low", "note"}


@pytest.mark.parametrize("cause", CASES)
def test_fixable_means_that_fix_removes_it(modelwhy, tmp_path, cause):
    old, new = exported(CASES[cause][0]), tmp_path / "fixed.pte"
    modelwhy("fix", old, "-o", new, "--no-time")
    remains = cause in [finding["id"] for finding in findings_of(modelwhy, new)]
    assert findings_of(modelwhy, old)[0]["fixable"] != remains


# Causes from users' reports: the model, its twin, the finding, its severity, and words of its text.
REPORTED = [
    ("normalized_conv1d", "conv1d", "constant-work", "high", "weight_norm"),
    ("times_transposed_table", "linear_on_table", "constant-work", "high", "stored weights"),
    ("unfolded_quantization", "folded_quantization", "constant-work", "high", "fold_quantize"),
    ("attention_4d", "attention_3d", "needless-copy", "high", "expand_copy"),
    ("pool_counting_padding", "pool_ignoring_padding", "undelegated-op", "high", "count_include"),
    ("vulkan_with_blocked_op", "vulkan_whole", "split-graph", "high", "6 calls of Vulkan"),
    (
        "core_ml_sliced_at_a_position",
        "core_ml_sliced_statically",
        "ane-refused-op",
        "medium",
        "run time",
    ),
    ("contiguous_image", "channels_last_image", "edge-transposes", "low", "channels-last"),
    ("bfloat16_mlp", "mlp", "undelegated-op", "high", "enable_bf16=True"),
    ("dynamic_per_tensor", "dynamic_per_channel", "dtype-round-trip", "high", "per-channel"),
    ("cortex_m_attention", "cortex_m_in_int8", "dtype-round-trip", "high", "Decompose attention"),
    ("stock_attention", "custom_attention", "unfused-attention", "medium", "1024 slots"),
    ("one_token", "any_length", "one-token-prefill", "note", "i64[1,1]"),
    ("one_token", "prefill_and_decode", "one-token-prefill", "note", "100 calls"),
    ("one_token", "conditioned_on_a_label", "one-token-prefill", "note", "dynamic length"),
    ("adds_to_buffer", "adds_to_input", "needless-copy", "high", "mutable buffer"),
    ("sampled_and_summed", "resized", "undelegated-op", "high", "grid_sampler_2d"),
    ("naive_plan", "greedy_plan", "oversized-arena", "medium", "18 MB"),
    ("bound_2048", "bound_128", "oversized-arena", "low", "2048"),
    ("int8_beside_float_table", "untied_table", "float-embedding", "low", "4.1 MB"),
    ("tied_table", "untied_table", "duplicate-weights", "medium", "4.1 MB"),
    ("recurrent_layer", "mlp", "repeated-packing", "medium", "50 MB"),
    ("layer_on_each_input", "mlp", "repeated-packing", "low", "weight cache"),
]
# These twins are rid of the one cause, and keep another.
STILL_SLOW = {"greedy_plan", "bound_128"}


def by_id(findings):
    return {finding["id"]: finding for finding in findings}


@pytest.mark.parametrize(("name", "twin", "cause", "severity", "words"), REPORTED)
def test_reported_cause_and_its_twin(modelwhy, name, twin, cause, severity, words):
    slow, sound = (by_id(findings_of(modelwhy, causes.path_of(n))) for n in (name, twin))
    assert slow[cause]["severity"] == severity
    assert words in slow[cause]["message"] + slow[cause]["advice"]
    assert sum(finding["share"] or 0 for finding in slow.values()) <= 1.000001
    assert cause not in sound
    assert twin in STILL_SLOW or {f["severity"] for f in sound.values()} <= {"low", "note"}


@pytest.mark.parametrize(
    ("name", "cause", "fixable"),
    [
        ("tied_table", "duplicate-weights", True),
        ("layer_on_each_input", "repeated-packing", True),
        ("recurrent_layer", "repeated-packing", True),
        ("prefill_and_decode", "repeated-packing", False),
        ("stock_attention", "unfused-attention", False),
        ("one_token", "one-token-prefill", False),
        ("naive_plan", "oversized-arena", True),
        ("dynamic_per_tensor", "dtype-round-trip", True),
        ("vulkan_with_blocked_op", "split-graph", False),
    ],
)
def test_fixable_is_what_fix_does(modelwhy, tmp_path, name, cause, fixable):
    old, new = causes.path_of(name), tmp_path / "fixed.pte"
    modelwhy("fix", old, "-o", new, "--no-time")
    assert by_id(findings_of(modelwhy, old))[cause]["fixable"] == fixable
    assert (cause not in by_id(findings_of(modelwhy, new))) == fixable


def test_a_finding_about_memory_has_no_time(modelwhy):
    finding = by_id(findings_of(modelwhy, causes.path_of("naive_plan")))["oversized-arena"]
    assert (finding["time_ms"], finding["share"]) == (None, None)


def refused_ops(m, x, weight):
    pooled = F.avg_pool2d(x, 2, ceil_mode=True).softmax(1)
    return F.conv2d(pooled, weight).add(1.5, alpha=2), x.long() * 2, x[..., ::2], torch.cumsum(x, 1)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("avg_pool2d", "ceil"),
        ("_softmax", "last axis"),
        ("convolution", "weight"),
        ("mul", "i64"),
        ("slice_copy", "step"),
        ("cumsum", "no"),
    ],
)
def test_reason_for_a_refusal(modelwhy, kind, reason):
    model = exported(Recipe(refused_ops, ((1, 4, 9, 9), (2, 4, 3, 3))))
    (row,) = [row for row in modelwhy.json("ops", model)["ops"] if row["type"] == kind]
    assert row["device"] == "kernel" and reason in row["reason"]
