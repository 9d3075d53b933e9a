"""With --inputs, a whole ML Program is evaluated."""

import evaluated
import numpy as np
import pytest


@pytest.fixture
def compared(modelwhy, built):
    def call(name, *arguments):
        folder = built(getattr(evaluated, name), *arguments)
        models = "expected.mlpackage", "model.mlpackage"
        report = modelwhy.json(*models, "--inputs", "inputs.npz", "--with-text", cwd=folder)
        return report["rows"][1]["difference"], " ".join(report["text"].split())

    return call


@pytest.mark.parametrize(
    "case",
    [
        *("selection", "lstm", "flexible", "state", "large_inline_constant", "vector_palette"),
        *("compressed int4", "compressed palette", "compressed prune"),
        *("compressed prune int4", "compressed prune palette"),
    ],
)
def test_the_results_are_those_of_pytorch(compared, case):
    difference, _ = compared(*case.split())
    assert difference["not_compared"] is None and difference["evaluated"]
    assert (difference["not_finite"], difference["unequal"]) == (0, 0)
    assert (difference["max_error"] or 0) < 1e-5


def test_an_overflow_of_fp16_is_no_small_error(compared):
    difference, text = compared("overflow")
    assert difference["not_finite"] == (np.abs(evaluated.X) * 60000 >= 65520).sum() > 0
    assert difference["max_error"] is None and "NaN or inf" in text


def test_integers_are_counted(compared):
    assert "4 of 8 integers" in compared("other_classes")[1]


def test_an_op_that_the_evaluator_lacks_is_named(compared):
    difference, text = compared("unknown_op")
    assert difference["not_compared"] == "the evaluator has no sinh"
    assert "model.mlpackage: outputs not compared: the evaluator has no sinh." in text


def test_a_compiled_model_gives_its_packages_outputs(modelwhy, data, tmp_path):
    model = data / "samples/silero-vad/silero-vad-unified-256ms-v6.0.0"
    sizes = {"audio_input": 4160, "hidden_state": 128, "cell_state": 128}
    random = np.random.default_rng(0)
    arrays = {name: random.normal(0, 0.1, (1, size)).astype("f") for name, size in sizes.items()}
    np.savez(tmp_path / "inputs.npz", **arrays)
    files = f"{model}.mlpackage", f"{model}.mlmodelc"
    report = modelwhy.json(*files, "--inputs", tmp_path / "inputs.npz")
    assert report["rows"][1]["difference"]["max_error"] == 0
