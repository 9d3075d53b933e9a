import networks
import pytest
import symptoms

import formats


@pytest.fixture(scope="module")
def twins(built):
    def paths(name):
        return [built(symptoms.write, name, sick) / "model.mlpackage" for sick in (False, True)]

    return paths


def ids(findings):
    return [found["id"] for found in findings]


def test_a_renamed_compiled_model_is_the_same_as_its_package(modelwhy, data, tmp_path):
    package = data / "samples/silero-vad/unified_int8.mlpackage"
    text = (package.with_suffix(".mlmodelc") / "model.mil").read_text()
    assert "_cast_fp16" in text
    (tmp_path / "model.mil").write_text(text.replace("_cast_fp16", "_renamed"))
    result = modelwhy.json("compare", package, tmp_path / "model.mil")
    assert result["summary"] == "Both hold the same 55 ops."
    assert (result["ratio"], result["significant"]) == (1, False)


def test_a_network_and_a_program_have_the_same_convolutions(modelwhy, built):
    a, b = (
        built(networks.write_network, "mobilenet", form) / f"model.{form}"
        for form in ("mlmodel", "mlpackage")
    )
    result = modelwhy.json("compare", a, b)
    (conv,) = (row for row in result["rows"] if row["name"] == "conv")
    assert conv["before"] == conv["after"] == conv["same"] == 52
    assert conv["flops"]["before"] == conv["flops"]["after"]


def test_a_swapped_op_leads_the_rows_and_gains_its_finding(modelwhy, twins):
    sound, sick = twins("split_graph")
    result = modelwhy.json("compare", sound, sick)
    changes = {row["name"]: (row["before"], row["after"]) for row in result["rows"][:2]}
    assert changes == {"sin": (1, 0), "cumsum": (0, 1)}
    assert result["ratio"] > 1 and result["basis"] == "predicted"
    assert "ane-refused-op" in ids(result["findings"]["gained"])
    back = modelwhy.json("compare", sick, sound)
    assert ids(back["findings"]["lost"]) == ids(result["findings"]["gained"])
    assert back["ratio"] == pytest.approx(1 / result["ratio"])


def test_the_same_ops_on_another_device(modelwhy, twins):
    result = modelwhy.json("compare", *twins("fp32"))
    assert result["summary"] == "Both hold the same 8 ops, and 8 change device."
    (ane,) = (row for row in result["devices"] if row["name"] == "ane")
    assert (ane["before"], ane["after"]) == (8, 0)
    assert result["total"]["bytes"]["after"] == 2 * result["total"]["bytes"]["before"]


def test_a_pte_with_and_without_a_kernel(modelwhy, built):
    whole, split = (built(formats.write_pte, kind) / "model.pte" for kind in ("whole", "split"))
    result = modelwhy.json("compare", whole, split)
    assert result["summary"].startswith("Both hold the same 2 conv ops.")
    assert ids(result["findings"]["gained"]) == ["device-switch"]


def test_no_ratio_is_given_between_two_runtimes(modelwhy, twins, pytestconfig):
    result = modelwhy.json(
        "compare", pytestconfig.rootpath / "examples/vocoder.pte", twins("fp32")[0]
    )
    assert result["ratio"] is None
    (conv,) = (row for row in result["rows"] if row["name"] == "convolution")
    assert conv["before"] > 0 and conv["after"] == 4
