import modelwhy as api
import numpy as np
import pytest
from exporting import exported
from narrowing import CLASSIFIER, calls_for, outputs, precisions_in

CALLS = calls_for(CLASSIFIER, 16)


@pytest.fixture(autouse=True)
def executable(modelwhy, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))


def largest_change(expected, actual):
    return np.abs(expected[0] - actual[0]).max()


def quantize(path, **options):
    samples = api.Samples(CALLS)
    return api.fix(exported(CLASSIFIER), path, allow="int8", inputs=samples, time=False, **options)


def test_a_metric_of_ones_own_steers_the_repair(tmp_path):
    free = quantize(tmp_path / "free.pte", metric=largest_change, tolerance={"metric": 100})
    old, new = (
        outputs(path, CALLS[3::4]) for path in (exported(CLASSIFIER), tmp_path / "free.pte")
    )
    found = free.lossy.accuracy[-1].metric
    assert found == pytest.approx(np.abs(old - new).max(-1).mean(), rel=1e-3)

    held = quantize(tmp_path / "held.pte", metric=largest_change, tolerance={"metric": found / 2})
    assert held.lossy.accuracy[-1].metric <= found / 2
    assert precisions_in(held) != precisions_in(free)

    both = exported(CLASSIFIER), tmp_path / "free.pte"
    compared = api.compare(*both, inputs=api.Samples(CALLS[3::4]), metric=largest_change)
    assert compared.difference.accuracy[-1].metric == pytest.approx(found, rel=1e-3)


def test_what_a_metric_raises_reaches_the_caller(tmp_path):
    with pytest.raises(ZeroDivisionError):
        quantize(tmp_path / "new.pte", metric=lambda *_: 1 / 0)
    assert not (tmp_path / "new.pte").exists()


def test_pins_are_numbers_or_a_mapping(tmp_path):
    assert precisions_in(quantize(tmp_path / "a.pte", pin=[0, 1]))[:2] == ["float", "float"]
    assert precisions_in(quantize(tmp_path / "b.pte", pin={4: "int8"}))[4] == "int8"
