"""Models of the reference data whose repair once was wrong or worse, under default flags."""

import numpy as np
import pytest
import stock
import torch
from corpus import built_by

# With the error allowed on their edge input.
EDGES = {
    "last-frame": 1e-5,
    "flat-row": 0,
    "silent-frame": 1e-5,
    "half-pool": 1e-2,
    "half-sensor": 1e-2,
    "log-of-softmax": 1e-5,
    "empty-bag": 0,
}


@pytest.fixture(scope="module")
def repaired(modelwhy, shared, tmp_path_factory):
    def repair(script, name, *flags):
        names = EDGES if name in EDGES else ("fourier", "cast-weights")
        old = built_by(shared / "corpus" / script, *names) / f"{name}.pte"
        new = tmp_path_factory.mktemp("fixed") / old.name
        return old, new, modelwhy.json("fix", old, "-o", new, "--no-time", *flags)

    return repair


def error_on(kind, old, new):
    inputs = [torch.tensor(array) for array in np.load(old.with_suffix(f".{kind}.npz")).values()]
    return stock.largest_error(stock.load(old), stock.load(new), [inputs])


@pytest.mark.parametrize("case", EDGES)
def test_an_edge_gives_the_old_result(repaired, case):
    old, new, _ = repaired("edges.py", case, "--force")
    assert error_on("edge", old, new) <= EDGES[case]


def test_all_around_an_fft_is_repaired(repaired):
    old, new, _ = repaired("reports.py", "fourier")
    assert stock.contents(new).kernels.total() <= 4 < stock.contents(old).kernels.total()
    assert error_on("inputs", old, new) < 1e-4


def test_weights_that_are_cast_stay_int8(repaired):
    old, new, _ = repaired("reports.py", "cast-weights")
    assert not stock.contents(new).kernels
    assert new.stat().st_size < 1.01 * old.stat().st_size
    assert error_on("inputs", old, new) < 1e-5


def test_predictions_follow_the_given_length(modelwhy, shared):
    model = built_by(shared / "corpus/edges.py", "any-length") / "any-length.pte"
    for flags, length in ((), 1024), (("--shape", "0=2x4x128x32"), 128):
        rows = modelwhy.json("ops", model, *flags)["ops"]
        flops = sum(row["flops"] for row in rows if row["type"] == "BatchMatrixMultiply")
        assert flops == 2 * (2 * 2 * 4 * length * length * 32)


def test_the_etrecord_of_an_attention_is_read(modelwhy, shared):
    model = built_by(shared / "corpus/edges.py", "recorded-attention") / "recorded-attention.pte"
    listing = modelwhy.json("ops", model, model.with_suffix(".etrecord"))
    assert listing["model"]["warnings"] == []
    assert {row["source"].partition(":")[0] for row in listing["ops"]} == {"reports.py"}
