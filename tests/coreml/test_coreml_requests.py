"""The repairs that need a flag: --shape, --allow fp16 and --split."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil.mil import types
from repairing import assert_close, files_in
from torch_mil import Package

SHORT = ("--shape", "tokens=1x24")
SHORT_SIZES = {"tokens": (1, 24), "mask": (1, 24)}
HALF = ("--allow", "fp16")


def test_a_frozen_transformer_computes_no_sizes(repaired):
    result = repaired("transformer", *SHORT)
    assert {"shape", "range_1d"} <= set(result.old.census())
    assert not {"shape", "range_1d"} & set(result.new.census())
    description = result.new.spec.description
    arrays = [item.type.multiArrayType for item in [*description.input, *description.output]]
    assert [list(array.shape) for array in arrays] == [[1, 24], [1, 24], [1, 24, 32]]
    assert not any(array.WhichOneof("ShapeFlexibility") for array in arrays)
    result.assert_same_results(sizes=SHORT_SIZES)


def test_a_frozen_image_has_one_size(repaired):
    result = repaired("flexible_image", "--shape", "x0=1x3x64x96")
    for feature in [*result.new.spec.description.input, *result.new.spec.description.output]:
        image = feature.type.imageType
        assert (image.height, image.width, image.WhichOneof("SizeFlexibility")) == (64, 96, None)
    result.assert_same_results(sizes={"x0": (1, 3, 64, 96)})


def test_the_evaluator_agrees_with_pytorch(repaired):
    result = repaired("kernels", "--shape", "x0=1x1")
    assert set(result.new.census()) == {"add", "reduce_sum"}
    result.assert_same_results(1e-5, sizes={"x0": (1, 1)})


def test_the_frozen_range_has_the_ops_of_the_fixed_model(modelwhy, cases, tmp_path):
    def ops(path):
        return [
            (op["type"], op["inputs"], op["outputs"]) for op in modelwhy.json("ops", path)["ops"]
        ]

    frozen = tmp_path / "frozen.mlpackage"
    flags = "--shape", "image=1x3x128x128", "--skip", "copies"
    modelwhy("fix", cases / "esrgan-range.mlpackage", "-o", frozen, *flags)
    assert ops(frozen) == ops(cases / "esrgan-fixed.mlpackage")
    assert [found["id"] for found in modelwhy.json(frozen)["findings"]] == ["first-load-cache"]


@pytest.mark.parametrize(
    ("name", "shape", "words"),
    [
        ("transformer", "tokens=1x65", "takes 1x(4..64), not 1x65"),
        ("transformer", "words=1x8", "has no input 'words'"),
        ("fixed_reshape", "x0=2x20", "2x20 cannot be reshaped to 4x8"),
    ],
)
def test_a_shape_that_does_not_fit_is_refused(refusal, package, tmp_path, name, shape, words):
    assert words in refusal("fix", package(name), "-o", tmp_path / "a.mlpackage", "--shape", shape)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "kind", ["convs", "ios15", "quantized", "blocks", "palette", "old_palette"]
)
def test_fp32_compute_becomes_fp16(repaired, kind):
    result = repaired(f"fp32_{kind}", *HALF)
    working = [op for op in result.new.ops() if op.op_type != "cast"]
    assert {op.outputs[0].dtype for op in working} == {types.fp16}
    assert result.new.census() - result.old.census() == {"cast": 3}
    assert 0 < result.report["max_error"] < result.report["tolerance"]
    result.assert_same_results(5e-3)


def test_a_transformer_in_fp16_has_no_nans_under_a_full_mask(repaired):
    result = repaired("transformer", *HALF)
    linears = [op for op in result.new.ops() if op.op_type == "linear"]
    assert {op.outputs[0].dtype for op in linears} == {types.fp16}
    result.assert_same_results(5e-3, sizes=SHORT_SIZES)
    inputs = result.old.example(sizes=SHORT_SIZES)
    inputs["mask"].zero_()
    assert result.new.run(inputs)["hidden"].isfinite().all()


def test_what_cannot_be_evaluated_stays_fp32_and_is_named(repaired, modelwhy):
    result = repaired("fp32_unknown_op", *HALF)
    dtypes = {op.op_type: op.outputs[0].dtype for op in result.new.ops()}
    assert (dtypes["sinh"], dtypes["conv"]) == (types.fp32, types.fp16)
    left = {"pass": "fp16", "reason": "the evaluator has no sinh", "ops": ["rare"]}
    assert result.report["coreml"]["left_alone"] == [left]
    assert (
        "left 1 op alone (rare)"
        in modelwhy("fix", result.source, "-o", result.output, *HALF).stdout
    )
    result.assert_same_results(5e-3)


@pytest.mark.parametrize(
    ("name", "flags", "status", "words"),
    [
        ("huge_weight", (), 2, "over fp16's largest value"),
        ("fp32_convs", ("--tolerance", "1e-6"), 1, "the limit is 1e-06"),
    ],
)
def test_fp16_that_does_not_hold_is_not_written(
    refusal, package, tmp_path, name, flags, status, words
):
    output = tmp_path / "out.mlpackage"
    assert words in refusal("fix", package(name), "-o", output, *HALF, *flags, status=status)
    assert not list(tmp_path.iterdir())


def test_fp16_is_checked_on_the_given_inputs(refusal, modelwhy, package, tmp_path):
    call = "fix", package("fp32_convs"), "-o", tmp_path / "out.mlpackage", *HALF, "--inputs"
    np.savez(tmp_path / "small.npz", np.ones((1, 8, 12, 16)))
    np.savez(tmp_path / "large.npz", x0=np.full((1, 8, 12, 16), 1e5, np.float32))
    np.savez(tmp_path / "other.npz", x0=np.ones(3))
    modelwhy(*call, tmp_path / "small.npz")
    assert "failed its check" in refusal(*call, tmp_path / "large.npz", status=1)
    assert "'x0' is f32 1x8x12x16, so it cannot be f64[3]" in refusal(*call, tmp_path / "other.npz")


def chained(parts, inputs):
    values = dict(inputs)
    for part in parts:
        described = [*part.spec.description.input, *part.spec.description.state]
        assert {item.name for item in described} == set(part.functions["main"].inputs)
        results = part.run({item.name: values[item.name] for item in described})
        assert {item.name for item in part.spec.description.output} <= set(results)
        values |= results
    return values


@pytest.mark.parametrize(
    ("name", "count", "flags"),
    [
        ("transformer", 4, SHORT),
        ("cancelling", 6, ()),
        ("stateful", 3, ()),
        ("fp32_palette", 2, ()),
    ],
)
def test_the_parts_of_a_split_give_the_same_results(
    modelwhy, package, tmp_path, name, count, flags
):
    report = modelwhy.json("fix", package(name), "-o", tmp_path / "parts", "--split", count, *flags)
    paths = sorted((tmp_path / "parts").iterdir())
    assert [part["path"] for part in report["coreml"]["parts"]] == list(map(str, paths))
    assert len(paths) == count
    whole = Package(package(name))
    inputs = whole.example(sizes=SHORT_SIZES)
    expected = whole.run(inputs)
    values = chained(map(Package, paths), inputs)
    assert_close(expected, {key: values[key] for key in expected})


def test_a_transformer_is_cut_between_its_blocks(modelwhy, package, tmp_path):
    call = "fix", package("transformer"), "-o", tmp_path / "parts.mlpackage", "--split", 4, *SHORT
    text = modelwhy(*call).stdout
    assert "values.update(part.predict(" in text
    first = files_in(tmp_path / "parts")
    report = modelwhy.json(*call)  # which replaces the parts
    assert files_in(tmp_path / "parts") == first
    for part in report["coreml"]["parts"]:
        assert len(part["outputs"]) <= 2  # the hidden state, and the mask
        assert part["file_bytes"] < report["before"]["file_bytes"] / 2
        loaded = ct.models.MLModel(part["path"], skip_model_load=True)
        assert sorted(loaded.input_description) == sorted(part["inputs"])


def test_only_the_last_part_of_a_classifier_classifies(modelwhy, package, tmp_path):
    modelwhy("fix", package("classifier"), "-o", tmp_path / "parts", "--split", 2)
    first, last = (Package(path).spec.description for path in sorted(tmp_path.glob("parts/*")))
    whole = Package(package("classifier")).spec.description
    assert (first.input, first.predictedFeatureName) == (whole.input, "")
    assert (last.output, last.predictedFeatureName) == (whole.output, whole.predictedFeatureName)


@pytest.mark.parametrize(
    ("name", "count", "words"),
    [
        ("transformer", 30, "add --shape"),
        ("stateful", 9, "one state must stay together"),
        ("functions", 2, "has 2 functions"),
        ("pipeline", 2, "is a pipeline"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(refusal, package, tmp_path, name, count, words):
    assert words in refusal("fix", package(name), "-o", tmp_path / "parts", "--split", count)
    assert not list(tmp_path.iterdir())
