"""Masks: the NaNs that they make in fp16, and the ops that they leave on the CPU."""

import shutil

import masks
import numpy as np
import pytest
import torch
from torch_mil import Package

RULE = "nan-from-infinity"


@pytest.fixture(scope="module")
def path_of(built):
    return lambda *arguments: built(masks.write, *arguments) / "model.mlpackage"


def severities(result):
    return {found["id"]: found["severity"] for found in result["findings"]}


def output_of(path, inputs):
    """As PyTorch computes the package's ops."""
    inputs = {name: tensor.double() for name, tensor in inputs.items()}
    (output,) = Package(path).run(inputs).values()
    return output


@pytest.mark.parametrize(
    ("spelling", "dtype"),
    [
        *((name, "int32") for name in masks.NAN | masks.SOUND),
        ("lowest", "float32"),
        ("dropped", "float32"),
        ("selected", "float32"),
    ],
)
def test_a_finding_comes_just_where_the_output_is_nan(modelwhy, path_of, spelling, dtype):
    path = path_of("attention", spelling, "FLOAT16", dtype)
    is_nan = spelling in masks.NAN
    assert output_of(path, masks.example(dtype)).isnan().any() == is_nan
    result = modelwhy.json(path)
    assert (RULE in severities(result)) == is_nan
    if is_nan:
        found = result["findings"][0]
        assert (found["id"], found["severity"], found["fixable"]) == (RULE, "high", False)
        assert found["ops"][0]["type"] in ("mul", "sub") and "NaN" in result["summary"]


def test_a_mask_in_the_weight_file_is_found_in_a_zip(modelwhy, path_of, tmp_path):
    archive = shutil.make_archive(
        tmp_path / "model", "zip", path_of("attention", "causal", "FLOAT16", "int32").parent
    )
    assert RULE in severities(modelwhy.json(archive))


def test_a_finite_constant_cures_it(modelwhy, path_of, tmp_path):
    code = modelwhy.json(path_of("attention", "lowest", "FLOAT16", "int32"))["findings"][0]["code"]

    def body(x, mask):
        exec(code, names := {"mask": mask})
        return (x + names["bias"]).softmax(-1) @ x

    path, inputs = tmp_path / "new.mlpackage", masks.example()
    masks.converted(masks.Function(body), **inputs).save(str(path))
    assert RULE not in severities(modelwhy.json(path))
    expected = masks.NAN["lowest"](*inputs.values()).softmax(-1) @ inputs["x"]
    assert torch.allclose(output_of(path, inputs).float(), expected, atol=1e-2)


def test_a_causal_mask_of_any_length_is_nan_until_it_is_finite(modelwhy, path_of):
    inputs = {"x": masks.example()["x"]}
    path = path_of("causal_at_any_length")
    found = modelwhy.json(path)["findings"][0]
    assert (found["id"], found["certainty"]) == (RULE, "certain") and "triu" in found["message"]
    assert output_of(path, inputs).isnan().any()
    cured = path_of("causal_at_any_length", found["code"])
    assert RULE not in severities(modelwhy.json(cured))
    assert output_of(cured, inputs).isfinite().all()


@pytest.mark.parametrize("spelling", ["lowest", "negated", "subtracted", "compared", "causal"])
def test_our_fp16_keeps_masks_finite_though_its_check_saw_no_masked_token(
    modelwhy, path_of, tmp_path, spelling
):
    source, output = path_of("attention", spelling, "FLOAT32"), tmp_path / "half.mlpackage"
    assert RULE not in severities(modelwhy.json(source))
    inputs = masks.example()
    np.savez(tmp_path / "full.npz", x=inputs["x"], mask=torch.ones_like(inputs["mask"]))
    modelwhy("fix", source, "-o", output, "--allow", "fp16", "--inputs", tmp_path / "full.npz")
    assert RULE not in severities(modelwhy.json(output))
    assert torch.allclose(output_of(output, inputs), output_of(source, inputs), atol=1e-2)
    inputs["mask"].zero_()  # a row of infinities would be NaN
    assert output_of(output, inputs).isfinite().all()


def test_fix_leaves_a_nan_as_it_is(modelwhy, path_of, tmp_path):
    modelwhy(
        "fix", path_of("attention", "lowest", "FLOAT16", "int32"), "-o", tmp_path / "new.mlpackage"
    )
    assert RULE in severities(modelwhy.json(tmp_path / "new.mlpackage"))


def test_our_fp16_is_refused_where_masks_would_overflow_into_nan(refusal, path_of, tmp_path):
    np.savez(tmp_path / "full.npz", x0=np.zeros((4, 4), np.float32), x1=np.ones(4, np.float32))
    flags = "--allow", "fp16", "--inputs", tmp_path / "full.npz"
    line = refusal(
        "fix", path_of("three_masks"), "-o", tmp_path / "new.mlpackage", *flags, status=1
    )
    assert "a mask overflows" in line and not (tmp_path / "new.mlpackage").exists()


def alarms_about_placement(result):
    alarms = {
        name for name, severity in severities(result).items() if severity in ("high", "medium")
    }
    return alarms - {"transformer-layout", RULE}


@pytest.mark.parametrize("masking", ["before", "late"])
def test_the_prologue_of_a_bert_raises_no_alarm(modelwhy, path_of, masking):
    result = modelwhy.json(path_of("bert", "FLOAT16", masking))
    assert alarms_about_placement(result) == set()
    assert (RULE in severities(result)) == (masking == "before")
    if masking == "late":
        assert severities(result)["ane-refused-op"] == "low"


def test_our_fp16_puts_the_prologue_before_the_layers(modelwhy, path_of, tmp_path):
    source, output = path_of("bert", "FLOAT32", "before"), tmp_path / "half.mlpackage"
    modelwhy("fix", source, "-o", output, "--allow", "fp16")
    assert set(severities(modelwhy.json(output))) <= {"transformer-layout", "first-load-cache"}
    ops = modelwhy.json("ops", output)["ops"]
    first = [op["type"] for op in ops].index("linear")
    assert {op["device"] for op in ops[first:]} == {"ane"}
    inputs = {"ids": torch.arange(128)[None], "mask": torch.arange(128)[None] < 90}
    assert torch.allclose(output_of(output, inputs), output_of(source, inputs), atol=1e-2)


def test_a_mask_that_is_made_anew_in_each_layer_is_raised(modelwhy, path_of):
    result = modelwhy.json(path_of("bert", "FLOAT16", "in each layer"))
    assert alarms_about_placement(result) == {"ane-refused-op"}
    (advice,) = (found["advice"] for found in result["findings"] if found["id"] == "ane-refused-op")
    assert "once and before the first layer" in advice
