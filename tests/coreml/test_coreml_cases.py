"""The founding cases. That of the compute-plan log is in test_coreml_records.py."""

import pytest


@pytest.fixture(scope="module")
def findings_of(modelwhy, cases):
    return lambda name: {found["id"]: found for found in modelwhy.json(cases / name)["findings"]}


def rows_of(comparison):
    return {row["name"]: (row["before"], row["after"], row["same"]) for row in comparison["rows"]}


def test_the_int8_model_adds_ops_around_the_same_convolutions(modelwhy, cases):
    pair = (cases / f"resnet18-coreml-{kind}.pte" for kind in ("float", "int8"))
    result = modelwhy.json("compare", *pair)
    rows = rows_of(result)
    assert rows["conv"] == (20, 20, 20)
    assert list(rows.items())[:3] == [
        ("dequantize", (0, 46, 0)),
        ("quantize", (0, 41, 0)),
        ("constexpr_affine_dequantize", (0, 21, 0)),
    ]
    assert [found["id"] for found in result["findings"]["gained"]] == ["quantized-load-cost"]
    assert result["ratio"] is None


def test_the_int8_model_is_explained_without_an_alarm(findings_of):
    findings = findings_of("resnet18-coreml-int8.pte")
    severities = {name: found["severity"] for name, found in findings.items()}
    assert severities == {"quantized-load-cost": "low", "first-load-cache": "note"}
    for words in ("41 quantize, 46 dequantize and 21", "is necessary", "no pair here does"):
        assert words in findings["quantized-load-cost"]["message"]
    for words in ("stored uncompiled", "saves only the first step", "paid once"):
        assert words in findings["first-load-cache"]["message"]
    assert "get_compiled_model_path" in findings["first-load-cache"]["advice"]


def test_the_model_that_hangs_has_its_suspects(findings_of):
    found = next(iter(findings_of("safmn.mlpackage").values()))
    assert found["id"] == "ane-compile-risk"
    assert (found["severity"], found["certainty"]) == ("high", "suspected")
    assert "2 max pools (window 8x8, stride 8)" in found["message"]
    assert "reach 79 MB" in found["message"]
    assert [op["type"] for op in found["ops"][:2]] == ["max_pool"] * 2
    assert all(words in found["advice"] for words in ("CPU_AND_GPU", "cascade", "smaller tile"))


def test_the_two_formats_line_up(modelwhy, cases):
    pair = cases / "esrgan-network.mlmodel", cases / "esrgan-fixed.mlpackage"
    result = modelwhy.json("compare", *pair)
    assert rows_of(result)["conv"] == (351, 351, 351)
    assert "first load must not be compared with a later one" in result["notes"][0]


@pytest.mark.parametrize(
    ("kind", "severity", "words"),
    [("enumerated", "low", "16 times the work"), ("range", "medium", "64 times the work")],
)
def test_each_kind_of_input_shape_is_explained(findings_of, kind, severity, words):
    found = findings_of(f"esrgan-{kind}.mlpackage")["flexible-shapes"]
    assert found["severity"] == severity
    assert words in found["message"]


def test_the_fixed_shape_needs_only_a_warm_cache(findings_of):
    assert list(findings_of("esrgan-fixed.mlpackage")) == ["first-load-cache"]
