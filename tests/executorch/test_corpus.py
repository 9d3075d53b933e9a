"""Real models, as ExecuTorch's documentation says to export them."""

import importlib.util
from collections import Counter

import numpy as np
import pytest
import stock
import torch

NAMES = [
    "dinov2",
    "distilgpt2",
    "esrgan",
    "lstm",
    "minilm",
    "minilm-dynamic",
    "minilm-int8",
    "mobilenet-undelegated",
    "resnet18",
    "resnet18-int8",
    "safmn",
    "smollm-decode",
    "ssm-mm",
    "ssm-mulsum",
    "vocoder",
    "whisper-encoder",
]


@pytest.fixture(scope="session")
def referee(shared):
    spec = importlib.util.spec_from_file_location("referee", shared / "corpus/referee.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def findings_of(modelwhy, path):
    return modelwhy.json("explain", path, "--no-run")["findings"]


def error_of(referee, old, new):
    example = referee.example_inputs(old.parent, old.stem)
    calls = referee.unseen_calls(old.stem, example, np.random.default_rng(0))
    tensors = [[torch.tensor(array) for array in arrays] for arrays in calls]
    return stock.largest_error(stock.load(old), stock.load(new), tensors)


@pytest.mark.parametrize("name", NAMES)
def test_reader_counts_what_executorch_does(modelwhy, corpus, name):
    rows = modelwhy.json("ops", corpus(name))["ops"]
    expected = stock.contents(corpus(name))
    nodes = [row for row in rows if row["device"] == "xnnpack"]
    kernels = [row for row in rows if row["device"] == "kernel"]
    assert Counter(row["type"] for row in nodes) == expected.nodes
    assert Counter(row["type"] for row in kernels) == expected.kernels
    assert len({row["instruction"] for row in nodes}) == expected.delegate_calls


@pytest.mark.parametrize("name", NAMES)
def test_rebuilding_with_no_pass_keeps_the_outputs(modelwhy, corpus, referee, tmp_path, name):
    old, new = corpus(name), tmp_path / "same.pte"
    report = modelwhy.json("fix", old, "-o", new, "--skip", "all", "--force", "--no-time")
    assert (report["changed"], report["passes"]) == (True, [])
    assert error_of(referee, old, new) <= referee.tolerance(name)
    new.unlink()


@pytest.mark.parametrize("name", NAMES)
def test_repair_is_a_drop_in(modelwhy, corpus, referee, tmp_path, name):
    old, new = corpus(name), tmp_path / "fixed.pte"
    report = modelwhy.json("fix", old, "-o", new, "--no-time")
    assert report["changed"]  # if only to load in less memory
    assert error_of(referee, old, new) <= referee.tolerance(name)
    before, after = stock.contents(old), stock.contents(new)
    assert after.operators <= before.operators
    if (growth := after.planned_bytes - before.planned_bytes) > 0:  # by tensors between calls
        peaks = [modelwhy.json("size", path, "--no-run")["memory"] for path in (old, new)]
        assert peaks[1]["predicted_bytes"] < peaks[0]["predicted_bytes"] - 10 * growth
    assert new.stat().st_size <= 1.05 * old.stat().st_size
    new.unlink()


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("vocoder", "constant-work"),
        ("mobilenet-undelegated", "no-delegate"),
        ("ssm-mulsum", "matmul-as-multiply"),
        ("whisper-encoder", "softmax-guard"),
        ("smollm-decode", "needless-copy"),
    ],
)
def test_largest_cause_comes_first(modelwhy, corpus, name, first):
    finding = findings_of(modelwhy, corpus(name))[0]
    assert (finding["id"], finding["severity"], finding["fixable"]) == (first, "high", True)


@pytest.mark.parametrize("name", ["resnet18", "resnet18-int8"])
def test_healthy_model_raises_no_alarm(modelwhy, corpus, name):
    findings = findings_of(modelwhy, corpus(name))
    assert not [finding for finding in findings if finding["severity"] in ("high", "medium")]


MODELS_WITH = {
    "one-token-prefill": {"ssm-mm", "ssm-mulsum", "smollm-decode"},
    "unfused-attention": {"smollm-decode"},
    "duplicate-weights": {"distilgpt2", "smollm-decode"},
    "repeated-packing": {"lstm"},
    "oversized-arena": set(),
    "unchanged-input": {"t5"},  # a note: the whole model is in one method
    "float-embedding": {"minilm-int8"},
}


@pytest.mark.parametrize("name", NAMES)
def test_a_cause_is_found_only_where_it_is(modelwhy, corpus, name):
    found = {finding["id"] for finding in findings_of(modelwhy, corpus(name))}
    expected = {cause for cause, names in MODELS_WITH.items() if name in names}
    assert found & set(MODELS_WITH) == expected


@pytest.mark.parametrize("name", ["ssm-mm", "ssm-mulsum"])
def test_advice_warns_of_the_older_lowering(modelwhy, corpus, name):
    assert "`to_edge` and `to_backend`" in findings_of(modelwhy, corpus(name))[0]["advice"]
