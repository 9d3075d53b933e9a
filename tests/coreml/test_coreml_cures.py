"""The cases from public reports, and when a cure is kept. random_cures.py tries their variety."""

import numpy as np
import pytest
import symptoms
from converting import conv, convs, linear, mb, model, tensor, types, weights
from corpus import built_by
from repairing import repair


@pytest.fixture(scope="module")
def reported(shared):
    return lambda name: built_by(shared / "corpus/reports_coreml.py") / f"{name}.mlpackage"


@pytest.fixture
def saved(tmp_path):
    def save(made):
        made.save(str(tmp_path / "in.mlpackage"))
        return tmp_path / "in.mlpackage"

    return save


def findings_of(modelwhy, *arguments):
    found = modelwhy.json(*arguments)["findings"]
    return {one["id"]: one for one in found if one["severity"] != "note"}


def refused_in(modelwhy, path, *flags):
    return [
        op["type"]
        for op in modelwhy.json("ops", path, *flags)["ops"]
        if "ane" not in op["supported"]
    ]


def test_a_gru_is_one_finding(modelwhy, reported):
    (finding,) = findings_of(modelwhy, reported("gru")).values()
    assert (
        finding["id"] == "recurrent-loop"
        and "GRU" in finding["message"]
        and "sigmoid" in finding["code"]
    )


def test_gathered_patches_become_the_twins_convolution(modelwhy, reported, tmp_path):
    assert findings_of(modelwhy, reported("unfold"))["ane-refused-op"]["fixable"]
    result = repair(modelwhy, reported("unfold"), tmp_path)
    result.assert_same_results()
    twin = modelwhy.json("ops", reported("unfold-twin"))
    assert [op.op_type for op in result.new.ops()] == [op["type"] for op in twin["ops"]]
    assert result.report["after"]["file_bytes"] < 1.02 * twin["model"]["file_bytes"]
    assert findings_of(modelwhy, reported("unfold-twin")) == {}


def test_long_kernels_become_accepted_ones(modelwhy, reported, tmp_path):
    result = repair(modelwhy, reported("pitch"), tmp_path)
    result.assert_same_results(5e-3)
    assert (
        refused_in(modelwhy, result.source) == ["conv"] * 3
        and refused_in(modelwhy, result.output) == []
    )
    assert result.report["coreml"]["checked_whole"]


def test_a_wide_stride_is_suspected_and_goes(modelwhy, reported, tmp_path):
    finding = findings_of(modelwhy, reported("wide-stride"))["ane-compile-risk"]
    assert "stride 16" in finding["message"] and finding["fixable"]
    result = repair(modelwhy, reported("wide-stride"), tmp_path)
    result.assert_same_results(1e-6)
    assert "conv_transpose" not in result.new.census()
    assert "ane-compile-risk" not in findings_of(modelwhy, result.output)


def test_tiles_are_named_and_broadcast(modelwhy, reported, tmp_path):
    assert findings_of(modelwhy, reported("tiled-style"))["needless-tile"]["fixable"]
    result = repair(modelwhy, reported("tiled-style"), tmp_path)
    result.assert_same_results()
    assert (result.old.census()["tile"], result.new.census()["tile"]) == (8, 0)


def test_a_default_of_one_token_is_judged_at_a_real_length(modelwhy, reported):
    result = modelwhy.json(reported("one-token-default"), "--with-text")
    assert result["model"]["size"]["source"] == "assumed" and "lower bound" in result["text"]
    assert result["findings"][0]["fix_flags"] == "--shape x=1x128x256"
    given = modelwhy.json(reported("one-token-default"), "--shape", "x=1x1x256")
    assert given["model"]["size"]["inputs"][0]["shape"] == [1, 1, 256]


def summed(length, size):
    return model(
        lambda x: convs(mb.cumsum(x=convs(x, 2, size), axis=3), 2, size),
        tensor(1, size, size, length),
    )


def test_a_cure_that_pays_removes_the_switches(modelwhy, saved, tmp_path):
    result = repair(modelwhy, saved(summed(64, 64)), tmp_path)
    result.assert_same_results(5e-3)
    assert result.passes == {"running-sums": 1} and result.report["coreml"]["uncured"] == []
    assert [result.report["coreml"][side]["switches"] for side in ("before", "after")] == [2, 0]


@pytest.mark.parametrize(
    ("length", "size", "reason"), [(8, 4, "predicted not to pay"), (1025, 8, "more than 1,024")]
)
def test_an_op_that_stays_has_its_reason(modelwhy, saved, tmp_path, length, size, reason):
    report = modelwhy.json(
        "fix", saved(summed(length, size)), "-o", tmp_path / "out.mlpackage", "--with-text"
    )
    (uncured,) = report["coreml"]["uncured"]
    assert not report["changed"] and uncured["refusal"] == "cumsum" and reason in uncured["reason"]
    assert reason in " ".join(report["text"].split())


def test_a_running_sum_of_logarithms_keeps_its_infinities(modelwhy, saved, tmp_path):
    def body(x):
        logs = mb.log(x=convs(x), epsilon=np.float16(0))
        return convs(mb.exp(x=mb.cumsum(x=logs, axis=3)))

    report = modelwhy.json(
        "fix", saved(model(body, tensor(*symptoms.IMAGE))), "-o", tmp_path / "out.mlpackage"
    )
    assert not report["changed"] and "infinities" in report["coreml"]["uncured"][0]["reason"]


def test_nothing_is_cured_for_a_model_that_avoids_the_neural_engine(modelwhy, reported, tmp_path):
    flags = "-o", tmp_path / "out.mlpackage", "--compute-units", "cpu-gpu"
    assert not modelwhy.json("fix", reported("pitch"), *flags)["changed"]


def test_a_late_lookup_moves_ahead_of_the_layers(modelwhy, saved, tmp_path):
    def body(x, ids):
        x = convs(x, 4)
        return convs(mb.add(x=x, y=mb.gather(x=weights(3000, 64), indices=ids)), 4)

    source = saved(model(body, tensor(*symptoms.IMAGE), tensor(64, dtype=types.int32)))
    result = repair(modelwhy, source, tmp_path)
    result.assert_same_results()
    assert result.passes == {"prologue": 1} and result.new.ops()[0].op_type == "gather"


def test_the_transformer_form_has_no_linear_op_and_no_transpose_between_blocks(
    modelwhy, saved, tmp_path
):
    def block(x):
        x = mb.layer_norm(
            x=mb.add(x=x, y=symptoms.stock_block(mb.mul(x=x, y=np.float16(0.1)), 4)), axes=[-1]
        )
        return mb.add(x=x, y=linear(mb.gelu(x=linear(x, 48)), 32))

    source = saved(model(symptoms.repeated(block, 3), tensor(1, 20, 32)))
    assert not modelwhy.json("fix", source, "-o", tmp_path / "plain.mlpackage")["changed"]
    assert (
        findings_of(modelwhy, source)["transformer-layout"]["fix_flags"] == "--allow channels-first"
    )
    result = repair(modelwhy, source, tmp_path, "--allow", "channels-first")
    result.assert_same_results(1e-9)
    census = result.new.census()
    assert (census["linear"], census["matmul"], census["conv"], census["einsum"]) == (0, 0, 18, 24)
    moves = [op for op in result.new.ops() if op.op_type == "transpose"]
    of_keys = [
        op
        for op in moves
        if {user.op_type for user in op.outputs[0].child_ops} == {"slice_by_index"}
    ]
    assert len(of_keys) == 3 and len(moves) - 3 <= 3  # into the form, twice, and out of it


def test_an_older_chip_refuses_more_and_says_how_that_is_known(modelwhy, refusal, saved, tmp_path):
    source = saved(model(lambda x: conv(mb.sin(x=convs(x, 3))), tensor(*symptoms.IMAGE)))
    assert refused_in(modelwhy, source) == [] and refused_in(
        modelwhy, source, "--target", "m2"
    ) == ["sin"]
    result = modelwhy.json(source, "--target", "a14")
    assert result["plan"]["chip"] == "A14" and "single reports" in result["model"]["remarks"][0]
    modelwhy(
        "fix", source, "-o", tmp_path / "out.mlpackage", "--target", "m2", "--allow", "older-chips"
    )
    assert refused_in(modelwhy, tmp_path / "out.mlpackage", "--target", "m2") == []
    assert "is for a .pte" in refusal(source, "--target", "arm-neon")
    assert "is for Core ML" in refusal("examples/vocoder.pte", "--target", "m2", "--no-run")


def test_a_long_signal_is_made_in_bands_when_asked(modelwhy, saved, tmp_path):
    def upsample(x):
        y = mb.conv(x=x, weight=weights(4, 2, 5), pad_type="same")
        y = mb.conv_transpose(x=y, weight=weights(4, 4, 6), strides=[3], pad_type="valid")
        gate, rest = mb.split(x=y, num_splits=2, axis=1)
        y = mb.mul(x=mb.sigmoid(x=gate), y=rest)
        y = mb.pad(x=y, pad=[3, 1], mode="reflect", constant_val=np.float16(0))
        return mb.max_pool(x=y, kernel_sizes=[4], strides=[4], pad_type="valid")

    source = saved(model(upsample, tensor(1, 2, 50_001)))
    assert len(refused_in(modelwhy, source)) > 4
    result = repair(modelwhy, source, tmp_path, "--allow", "unmeasured")
    assert result.passes["bands"] == 1 and refused_in(modelwhy, result.output) == []
    result.assert_same_results(1e-2)
    plain = modelwhy.json("fix", source, "-o", tmp_path / "plain.mlpackage")
    assert "bands" not in [one["name"] for one in plain["passes"]]
