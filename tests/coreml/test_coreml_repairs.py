"""The exact repairs, which need no flag."""

import coremltools as ct
import numpy as np
import pytest
from repairing import files_in, passes_of, repair
from torch_mil import Package

UNMEASURED = "--allow", "unmeasured"


def fixable(modelwhy, path):
    return {found["id"] for found in modelwhy.json(path)["findings"] if found["fixable"]}


def test_what_cancels_is_removed(repaired, modelwhy):
    result = repaired("cancelling")
    assert result.passes == {
        "dead-ops": 3,
        "copies": 3,
        "casts": 4,
        "requantize": 2,
        "transposes": 2,
    }
    assert set(result.new.census()) == {"conv", "relu", "sin", "quantize", "dequantize", "abs"}
    assert result.new.census()["quantize"] == 2
    assert result.report["coreml"]["checked_regions"] == 11
    result.assert_same_results()
    assert fixable(modelwhy, result.source) == {"redundant-requantize"}
    assert not fixable(modelwhy, result.output)


def test_near_misses_give_an_unchanged_copy(repaired, modelwhy):
    result = repaired("near_misses")
    assert (result.report["changed"], result.passes) == (False, {})
    assert files_in(result.output) == files_in(result.source)
    assert not fixable(modelwhy, result.source)


@pytest.mark.parametrize(("name", "kept"), [("casts", "cast"), ("dead-ops", "tanh")])
def test_a_pass_can_be_skipped(repaired, name, kept):
    result = repaired("cancelling", "--skip", name)
    assert name not in result.passes
    assert result.new.census()[kept] == result.old.census()[kept]
    result.assert_same_results()


def test_pools_become_cascades(repaired, modelwhy):
    result = repaired("pools")
    assert result.passes == {"max-pools": result.old.census()["max_pool"]}
    for op in result.new.ops()[1:]:
        assert max(op.kernel_sizes.val) <= 8
        assert max(op.strides.val) <= 4
    result.assert_same_results()
    assert "ane-compile-risk" in fixable(modelwhy, result.source)


def test_a_cascade_holds_at_every_size_of_a_range(repaired):
    result = repaired("flexible_pools")
    assert result.passes == {"max-pools": 2}  # the padding of the third depends on the size
    for side in range(16, 26):
        result.assert_same_results(sizes={"x0": (1, 2, side, 99 - side)})


@pytest.mark.parametrize("kind", ["layer", "conv", "affine", "blocks", "old_palette", "palette"])
def test_a_wide_layer_is_split_and_stays_compressed(repaired, kind):
    result = repaired(f"wide_{kind}", *UNMEASURED)
    assert result.passes["wide-layers"] == 1
    assert [op.op_type for op in result.new.ops() if max(op.outputs[0].shape) > 16384] == ["concat"]
    assert result.report["after"]["file_bytes"] < 1.02 * result.report["before"]["file_bytes"]
    result.assert_same_results()


def test_a_tied_weight_serves_the_embedding_still(repaired):
    result = repaired("wide_tied", *UNMEASURED)
    assert any("The package grew" in note for note in result.report["notes"])
    result.assert_same_results()


def test_a_sparse_layer_is_left_alone(repaired, modelwhy):
    result = repaired("wide_sparse", *UNMEASURED)
    assert not result.report["changed"]
    assert not fixable(modelwhy, result.source)


def test_long_attention_is_sliced(repaired, modelwhy):
    result = repaired("attentions", *UNMEASURED)
    assert result.passes == {"attention": 4}
    assert result.new.census()["scaled_dot_product_attention"] == 4 * 16 + 1
    result.assert_same_results()
    assert "long-attention" in {found["id"] for found in modelwhy.json(result.output)["findings"]}


@pytest.mark.parametrize(
    ("name", "finding"), [("attentions", "long-attention"), ("wide_layer", "ane-refused-op")]
)
def test_a_rewrite_with_no_known_gain_is_asked_for_and_cures_nothing(
    modelwhy, package, tmp_path, name, finding
):
    assert not fixable(modelwhy, package(name))
    for flags in [(), UNMEASURED]:
        report = modelwhy.json("fix", package(name), "-o", tmp_path / "out.mlpackage", *flags)
        assert report["changed"] == bool(flags)
        before, after = (
            [found for found in report["coreml"][side]["findings"] if found["id"] == finding]
            for side in ("before", "after")
        )
        assert before == after != []


@pytest.mark.parametrize("name", ["inline", "inline_arguments"])
def test_inline_weights_end_in_the_weight_file_bit_for_bit(repaired, modelwhy, name):
    result = repaired(name)
    assert result.passes["duplicates"] >= 1
    assert result.new.spec_path.stat().st_size < result.old.spec_path.stat().st_size / 100
    assert result.report["after"]["file_bytes"] < 0.7 * result.report["before"]["file_bytes"]
    old, new = (
        side.functions["main"].find_ops(op_type="linear") for side in (result.old, result.new)
    )
    assert len(new) == 3
    assert [op.weight.val.tobytes() for op in new] == [op.weight.val.tobytes() for op in old]
    result.assert_same_results()
    assert fixable(modelwhy, result.source) == {"inline-weights"}


def test_inline_compressed_weights_move_too(repaired):
    result = repaired("inline_quantized")
    assert result.new.spec_path.stat().st_size < result.old.spec_path.stat().st_size - 4096
    result.assert_same_results()


def test_a_bare_protobuf_becomes_a_package(modelwhy, package, tmp_path):
    old = Package(package("inline"))
    (tmp_path / "bare.mlmodel").write_bytes(old.spec_path.read_bytes())
    modelwhy("fix", tmp_path / "bare.mlmodel", "-o", tmp_path / "out.mlpackage")
    loaded = ct.models.MLModel(str(tmp_path / "out.mlpackage"), skip_model_load=True)
    assert loaded.weights_dir is not None
    inputs = old.example()
    (new,), (wanted,) = (
        side.run(inputs).values() for side in (Package(tmp_path / "out.mlpackage"), old)
    )
    np.testing.assert_array_equal(new, wanted)


def test_a_state_is_kept(repaired):
    result = repaired("stateful")
    assert result.passes == {"copies": 1, "casts": 1}
    assert [state.name for state in result.new.spec.description.state] == ["x1"]
    result.assert_same_results()


def test_every_function_is_repaired(repaired):
    result = repaired("functions")
    assert result.passes["max-pools"] == 1
    for name in ("small", "large"):
        result.assert_same_results(function=name)


@pytest.mark.parametrize("stage", [0, 1])
def test_every_stage_of_a_pipeline_is_repaired(repaired, stage):
    result = repaired("pipeline", stage=stage)
    assert result.passes == {"copies": 1, "max-pools": 1}
    result.assert_same_results()


def test_the_model_that_hangs_loses_its_pools(modelwhy, cases, tmp_path):
    result = repair(modelwhy, cases / "safmn.mlpackage", tmp_path)
    pools = [op for op in result.new.ops() if op.op_type == "max_pool"]
    assert [list(op.kernel_sizes.val) for op in pools] == [[4, 4], [2, 2]] * 2
    result.assert_same_results(sizes={"image": (1, 3, 48, 64)})
    before, after = (result.report["coreml"][side]["findings"][0] for side in ("before", "after"))
    assert before == {"id": "ane-compile-risk", "severity": "high"}
    assert after["severity"] == "low"


def test_the_int8_model_keeps_every_quantize(modelwhy, cases, tmp_path):
    source = cases / "resnet18-coreml-int8.pte"
    report = modelwhy.json("fix", source, "-o", tmp_path / "out.pte")
    assert "requantize" not in passes_of(report)
    kinds = [op["type"] for op in modelwhy.json("ops", tmp_path / "out.pte")["ops"]]
    assert (kinds.count("quantize"), kinds.count("dequantize")) == (41, 46)


def test_public_packages_survive(modelwhy, refusal, data, tmp_path):
    for source in sorted((data / "samples").glob("*/*.mlpackage")):
        output = tmp_path / source.name
        if any("is missing" in remark for remark in modelwhy.json(source)["model"]["remarks"]):
            assert "weight.bin is missing" in refusal("fix", source, "-o", output)
            continue
        report = modelwhy.json("fix", source, "-o", output)
        if not report["changed"]:
            assert files_in(output) == files_in(source)
        assert not modelwhy.json("fix", output, "-o", tmp_path / "twice.mlpackage")["changed"]
