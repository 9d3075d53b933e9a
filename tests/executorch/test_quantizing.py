"""Lossy repairs, judged on the stock runtime with inputs that `fix` never saw."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import stock
import torch
import torch.nn.functional as F
from exporting import Recipe, exported, write_program, written_by
from lossy_campaign import try_network, try_quantized_export
from narrowing import (
    CLASSIFIER,
    FRAGILE,
    TIED,
    calls_for,
    conv,
    layers,
    precisions_in,
    saved,
    snr_between,
)
from torch import nn


@pytest.fixture
def quantize(modelwhy, tmp_path):
    """Gives the report, the new file, and its signal to noise on fresh inputs."""

    def call(recipe, allow, *flags, samples=32, **options):
        old, new = exported(recipe), tmp_path / "new.pte"
        if samples:
            flags += ("--inputs", saved(tmp_path / "samples.npz", calls_for(recipe, samples)))
        report = modelwhy.json(
            "fix", old, "-o", new, "--no-time", "--allow", allow, *flags, **options
        )
        return report, new, snr_between(old, new, calls_for(recipe, 8, seed=1))

    return call


def share_of_size(report):
    return report["after"]["file_bytes"] / report["before"]["file_bytes"]


def test_with_samples_convolutions_stay_in_int8_throughout(modelwhy, quantize):
    report, new, snr = quantize(CLASSIFIER, "int8", "--tolerance", "snr=20")
    assert precisions_in(report) == ["static-int8"] * 5 + ["int8"] and snr > 30
    assert stock.contents(new).nodes["Convert"] == 3  # in, out, and the head's own
    assert share_of_size(report) < 0.32
    assert report["lossy"]["methods"] == [
        {"name": "forward", "made_up": False, "calibration_samples": 24, "judged_samples": 8}
    ]


def test_it_has_less_error_than_the_exporters_quantizer(quantize):
    theirs = exported(replace(CLASSIFIER, quantize="static"))
    unseen = calls_for(CLASSIFIER, 8, seed=1)
    assert quantize(CLASSIFIER, "int8")[2] > snr_between(exported(CLASSIFIER), theirs, unseen)


def test_quantizing_the_float_file_cures_a_slow_export(modelwhy, quantize):
    def findings_of(path):
        return [finding["id"] for finding in modelwhy.json("explain", path, "--no-run")["findings"]]

    assert "slow-int8" in findings_of(exported(replace(CLASSIFIER, quantize="static")))
    assert "slow-int8" not in findings_of(quantize(CLASSIFIER, "int8", "--tolerance", "snr=20")[1])


def test_without_samples_it_stays_dynamic_and_says_so(modelwhy, quantize, tmp_path):
    report, _, snr = quantize(CLASSIFIER, "int8", samples=0)
    assert set(precisions_in(report)) == {"int8", "float"} and snr > 30
    assert any("could stay in int8" in note for note in report["notes"])
    flags = "-o", tmp_path / "again.pte", "--no-time", "--allow", "int8"
    text = modelwhy("fix", exported(CLASSIFIER), *flags).stdout
    assert "checked only on made-up inputs" in " ".join(text.split("\n\n")[0].split())


def test_nothing_lossy_runs_unasked(modelwhy, tmp_path):
    samples, new = saved(tmp_path / "s.npz", calls_for(TIED, 8)), tmp_path / "new.pte"
    flags = "--no-time", "--force", "--inputs", samples, "--tolerance", "0.5"
    report = modelwhy.json("fix", exported(TIED), "-o", new, *flags)
    assert report["lossy"] is None and report["needs"]["kernels"] == []
    assert snr_between(exported(TIED), new, calls_for(TIED, 2)) > 100


@pytest.mark.parametrize("allow", ["int8", "int4", "fp16", "fp16-weights"])
def test_skip_takes_back_what_was_allowed(quantize, allow):
    report, _, snr = quantize(TIED, allow, "--skip", allow, "--force")
    assert report["lossy"] is None and snr > 100


def test_the_same_samples_give_the_same_bytes(quantize):
    assert (
        quantize(CLASSIFIER, "int8")[1].read_bytes() == quantize(CLASSIFIER, "int8")[1].read_bytes()
    )


def test_only_the_harmful_layer_is_kept_in_float(quantize):
    report, _, snr = quantize(FRAGILE, "int8", "--tolerance", "snr=30", samples=3)
    assert precisions_in(report) == ["int8", "float", "int8", "int8"] and snr > 30
    harms = [layer["snr_db"] for layer in report["lossy"]["layers"]]
    assert harms[1] < 15 < 35 < min(harms[0], *harms[2:])


def test_with_samples_an_outlier_moves_into_the_weights(quantize):
    report, _, snr = quantize(FRAGILE, "int8", "--tolerance", "snr=25")
    assert precisions_in(report) == ["int8"] * 4 and snr > 25


@pytest.mark.parametrize(
    ("limit", "key", "bound"), [("0.004", "max_error", 0.004), ("kl=2e-7", "kl", 2e-7)]
)
def test_a_tighter_limit_raises_more_layers(quantize, limit, key, bound):
    loose = quantize(CLASSIFIER, "int8", "--tolerance", "snr=20")[0]
    tight = quantize(CLASSIFIER, "int8", "--tolerance", limit)[0]
    assert tight["lossy"]["accuracy"][0][key] <= bound < loose["lossy"]["accuracy"][0][key]
    assert precisions_in(tight).count("float") > precisions_in(loose).count("float")


def test_at_worst_it_is_the_exact_repair(quantize):
    report, _, snr = quantize(FRAGILE, "int8", "--tolerance", "snr=90", may_drop_pass=True)
    assert report["lossy"] is None and snr > 100
    assert [entry["name"] for entry in report["left_out"]] == ["int8"]


def test_pins(quantize, refusal, tmp_path):
    report, _, _ = quantize(CLASSIFIER, "int8", "--pin", "0,3-4=int8", "--tolerance", "snr=20")
    assert precisions_in(report) == ["float", "static-int8", "static-int8", "int8", "int8", "int8"]
    assert quantize(CLASSIFIER, "int8", "--pin", "forward", "--force")[0]["lossy"] is None
    start = "fix", exported(CLASSIFIER), "-o", tmp_path / "never.pte", "--allow", "int8", "--pin"
    assert "it has 6 layers" in refusal(*start, "6")
    assert "can only be int8 or float" in refusal(*start, "0=int4")
    assert "no method 'decode'" in refusal(*start, "decode")
    assert not (tmp_path / "never.pte").exists()


def unequal_channels():
    """A few channels are 100 times as large, and the next layer makes up for it."""
    first, second, sizes = conv(8, 32)(), conv(32, 32, groups=32)(), torch.ones(32, 1, 1, 1)
    sizes[::8] = 100
    first.weight.data *= sizes
    first.bias.data *= sizes.flatten()
    second.weight.data /= sizes
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), conv(32, 16, 1)())


def one_layer(m, x):
    return m.f0(x)


def test_channels_are_equalized_across_layers(quantize):
    recipe = Recipe(one_layer, ((1, 8, 24, 24),), {"f0": unequal_channels})
    report, _, snr = quantize(recipe, "int8", "--tolerance", "snr=0")
    theirs = exported(replace(recipe, quantize="static"))
    assert precisions_in(report) == ["static-int8"] * 3
    assert snr > snr_between(exported(recipe), theirs, calls_for(recipe, 8, seed=1)) + 10


def correlated(_):
    mixing = torch.randn(24, 256, generator=torch.Generator().manual_seed(0))
    return torch.randn(16, 24) @ mixing / 5 + 0.1 * torch.randn(16, 256)


@pytest.mark.parametrize("group_size", [0, 32, 128])
def test_samples_steer_the_rounding_of_4_bit_weights(quantize, group_size):
    recipe, flags = Recipe(one_layer, (correlated,), layers(1)), ("--group-size", group_size)
    nearest = quantize(recipe, "int4", *flags, samples=0)[2]
    report, _, steered = quantize(recipe, "int4", *flags, "--tolerance", "snr=0")
    assert precisions_in(report) == ["int4"] and share_of_size(report) < 0.16
    assert steered > nearest + 6 > 24


@pytest.mark.parametrize(
    ("allow", "share", "least", "kernel"),
    [
        ("int8", 0.28, 35, "embedding_byte"),
        ("int4", 0.18, 18, "embedding_4bit"),
        ("fp16-weights", 0.51, 60, ""),
    ],
)
def test_a_tied_table_is_stored_once(quantize, allow, share, least, kernel):
    report, new, snr = quantize(TIED, allow, "--tolerance", "snr=0")
    assert precisions_in(report) == [allow] * 3 and snr > least
    assert new.stat().st_size < share * 4 * (2048 * 128 + 2 * 128 * 256)
    assert report["needs"]["kernels"] == [f"quantized_decomposed::{kernel}.out"][: bool(kernel)]


def overflows_in_the_middle(m, x):
    large = m.f1(m.f0(x).relu() * 1e3).square()
    return m.f3(F.layer_norm(m.f2(large), [256]))


def test_fp16_leaves_in_fp32_what_would_overflow(quantize):
    recipe = Recipe(overflows_in_the_middle, ((16, 256),), layers(4))
    report, _, snr = quantize(recipe, "fp16", "--tolerance", "snr=40")
    assert precisions_in(report)[2:] == ["fp16-weights", "fp16"] and snr > 45
    assert share_of_size(report) < 0.51


def test_fp16_filters_wait_for_a_runtime_that_takes_them(quantize):
    old, new = (quantize(CLASSIFIER, "fp16", "--runtime", release)[0] for release in ("1.0", "1.5"))
    assert (old["needs"]["runtime"], new["needs"]["runtime"]) == ("1.0", "1.5")
    assert share_of_size(new) < 0.55 < share_of_size(old)


def test_a_model_in_fp16_keeps_its_types(quantize):
    recipe = Recipe(one_layer, ((16, 256),), layers(1), dtype=torch.float16)
    report, new, snr = quantize(recipe, "int8")
    assert precisions_in(report) == ["int8"] and snr > 35
    assert stock.load(new).execute(recipe.make_inputs())[0].dtype == torch.float16


def recurrent(m, x):
    m.state.copy_((m.f0(x) + m.f1(m.state)).tanh())
    return m.f2(m.state)


def test_samples_of_a_method_with_a_state_are_one_stream(quantize):
    recipe = Recipe(recurrent, ((1, 256),), layers(3), {"state": (1, 256)})
    report, _, snr = quantize(recipe, "int8", samples=40)
    assert precisions_in(report) == ["int8"] * 3 and snr > 30
    assert all(35 < layer["snr_db"] < 60 for layer in report["lossy"]["layers"])


def convolves_its_state(m, x):
    m.state.copy_((m.a(x) + m.b(m.state)).tanh())
    return m.c(m.state)


def test_a_state_may_feed_a_static_layer(quantize):
    members, shape = dict.fromkeys("abc", conv(8, 8)), (1, 8, 16, 16)
    recipe = Recipe(convolves_its_state, (shape,), members, {"state": shape})
    report, _, snr = quantize(recipe, "int8", "--tolerance", "snr=0")
    assert precisions_in(report) == ["static-int8"] * 3 and snr > 30


def write_two_methods(path):
    shared, first, second = (nn.Linear(256, 256) for _ in range(3))
    programs = {
        "encode": torch.export.export(
            nn.Sequential(first, nn.ReLU(), shared), (torch.randn(8, 256),)
        ),
        "decode": torch.export.export(
            nn.Sequential(shared, nn.ReLU(), second), (torch.randn(1, 256),)
        ),
    }
    write_program(programs, path)


def test_each_method_has_its_own_samples_and_shared_weights_stay_shared(modelwhy, tmp_path):
    old, new = written_by(write_two_methods), tmp_path / "new.pte"
    samples = saved(tmp_path / "s.npz", [[torch.randn(8, 256)] for _ in range(8)])
    flags = "-o", new, "--no-time", "--allow", "int4", "--inputs", f"encode={samples}"
    result = modelwhy.json("fix", old, *flags, "--with-text")
    assert {m["name"]: m["made_up"] for m in result["lossy"]["methods"]} == {
        "decode": True,
        "encode": False,
    }
    assert "for decode was checked only on made-up" in " ".join(result["text"].split())
    assert precisions_in(result) == ["int4"] * 3 and new.stat().st_size < 3.4 * 256 * 256 * 9 / 16
    assert snr_between(old, new, [[torch.randn(1, 256)]], "decode") > 12


def test_dead_and_constant_layers_load_and_run(quantize):
    def blank():
        layer = conv(8, 8)()
        nn.init.zeros_(layer.weight)
        return layer

    def forward(m, x):
        return m.d(m.c(m.b(m.a(x).relu() * 0).relu()) + m.a(x))

    members = {"a": conv(8, 8), "b": conv(8, 8), "c": blank, "d": conv(8, 8)}
    report, _, snr = quantize(Recipe(forward, ((1, 8, 16, 16),), members), "int8")
    assert report["left_out"] == [] and snr > 30


def test_a_lone_depthwise_convolution_is_left_with_a_note(quantize):
    recipe = Recipe(one_layer, ((1, 16, 16, 16),), {"f0": conv(16, 16, groups=16)})
    report, _, _ = quantize(recipe, "int8")
    assert report["lossy"] is None and any("grouped" in note for note in report["notes"])


def test_the_bias_of_an_fp16_filter_is_in_fp16_as_runtimes_before_1_5_read_it(modelwhy, quantize):
    report, new, _ = quantize(
        Recipe(one_layer, ((1, 16, 16, 16),), {"f0": conv(16, 32)}), "fp16-weights"
    )
    (row,) = [row for row in modelwhy.json("ops", new)["ops"] if row["type"] == "Conv2d"]
    assert (
        row["inputs"][1:] == ["f16[32,3,3,16]", "f16[32]"] and report["needs"]["runtime"] == "1.0"
    )


def test_weights_in_a_ptd_are_left_with_a_note(modelwhy, tmp_path):
    old = exported(
        Recipe(one_layer, ((16, 256),), {"f0": partial(nn.Linear, 256, 256)}, external=True)
    )
    flags = "-o", tmp_path / "new.pte", "--no-time", "--allow", "int8"
    report = modelwhy.json("fix", old, "--data", old.with_suffix(".ptd"), *flags)
    assert report["lossy"] is None and any("embed-data" in note for note in report["notes"])


def test_random_networks_in_each_form(tmp_path):
    seeds = *range(12), 47  # the last has a transposed convolution
    faults, precisions = zip(*(try_network(seed, tmp_path) for seed in seeds), strict=True)
    assert not any(faults)
    for name in "int4", "static-int8", "int8", "fp16", "fp16-weights":
        assert np.count_nonzero([found[name] for found in precisions]) >= 4, name


def test_random_exports_that_were_quantized_lose_nothing_by_a_repair(tmp_path):
    faults, passes = zip(*(try_quantized_export(seed, tmp_path) for seed in range(8)), strict=True)
    assert not any(faults)
    assert {"quantizers", "float-islands", "dynamic-matmuls"} <= set().union(*passes)
