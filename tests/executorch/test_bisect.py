"""`bisect` on programs that really fail on the stock runtime."""

from functools import partial

import modelwhy as api
import numpy as np
import pytest
import stock
import torch
from exporting import Recipe, exported
from narrowing import layers


def looks_up_past_the_end(m, x):
    for i in range(8):
        x = getattr(m, f"f{i}")(x).tanh() + x
        if i == 4:
            x = x + m.table((x.abs().sum(-1) * 100).long())
    return x


def divides_by_zero(m, x):
    x = m.f1(m.f0(x).relu())
    return m.f2(torch.div(x.long(), (x * 1e-9).long(), rounding_mode="trunc").float())


TABLE = {"table": partial(torch.nn.Embedding, 10, 16)}
LOOKUP = Recipe(looks_up_past_the_end, ((2, 16),), layers(8, 16) | TABLE)


@pytest.mark.parametrize(
    ("recipe", "culprit"),
    [(LOOKUP, "embedding"), (Recipe(divides_by_zero, ((2, 16),), layers(3, 16)), "div")],
)
def test_the_failing_op_is_written_alone(modelwhy, tmp_path, recipe, culprit):
    source, small = exported(recipe), tmp_path / "small.pte"
    result = modelwhy.json("bisect", source, "-o", small)
    (found,) = result["culprits"]
    (row,) = [op for op in modelwhy.json("ops", source)["ops"] if op["type"] == culprit]
    assert (found["type"], found["op"]) == (culprit, f"#{row['index']}") and result["loads"] < 12
    assert result["made_up_weights"] and len(modelwhy.json("ops", small)["ops"]) == 1
    with pytest.raises(RuntimeError):
        stock.load(small).execute([])


def test_a_program_that_runs_on_the_given_inputs_is_left(modelwhy, tmp_path):
    def picks(m, ids):
        return m.table(ids + 9)

    source = exported(Recipe(picks, (lambda _: torch.zeros(3, dtype=torch.long),), TABLE))
    for ids, culprits in ([0, 0, -4], []), ([0, 1, 0], ["embedding"]):
        np.save(tmp_path / "ids.npy", ids)
        result = modelwhy.json(
            "bisect", source, "-o", tmp_path / "small.pte", "--inputs", tmp_path / "ids.npy"
        )
        assert [one["type"] for one in result["culprits"]] == culprits
        assert (tmp_path / "small.pte").exists() == bool(culprits)


def test_it_is_in_python_and_on_a_page(modelwhy, monkeypatch, tmp_path):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    result = api.bisect(exported(LOOKUP), tmp_path / "small.pte")
    assert (
        result.culprits[0].type == "embedding"
        and "embedding" in result.html
        and "bug report" in str(result)
    )


def test_the_input_is_never_the_output(refusal):
    assert "input" in refusal("bisect", exported(LOOKUP), "-o", exported(LOOKUP))
