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
QUANTIZED = "per-tensor-dynamic", "per-tensor-dynamic-twin", "same-padding", "mobile-int8"


@pytest.fixture(scope="module")
def repaired(modelwhy, shared, tmp_path_factory):
    def repair(script, name, *flags):
        names = EDGES if name in EDGES else ("fourier", "cast-weights", *QUANTIZED)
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


def findings_of(modelwhy, path):
    return {one["id"]: one for one in modelwhy.json("explain", path, "--no-run")["findings"]}


def test_one_scale_for_a_weight_gets_the_fast_path(modelwhy, repaired):
    old, new, _ = repaired("reports.py", "per-tensor-dynamic")
    twin = old.with_stem("per-tensor-dynamic-twin")
    assert findings_of(modelwhy, old)["dtype-round-trip"]["fixable"]
    assert not stock.contents(new).kernels and stock.contents(new).nodes["Convert"] == 4
    assert new.stat().st_size < 1.01 * twin.stat().st_size
    assert error_on("inputs", old, new) < 3e-2


def test_conversions_in_a_mobile_network_are_named_and_removed(modelwhy, repaired):
    old, new, _ = repaired("reports.py", "mobile-int8")
    finding = findings_of(modelwhy, old)["slow-int8"]
    assert finding["fixable"] and "than the same model in fp32" in finding["message"]
    assert not stock.contents(new).kernels
    assert stock.contents(new).nodes["Convert"] <= 8 < 24 < stock.contents(old).nodes["Convert"]
    assert error_on("inputs", old, new) < 3e-2


def test_the_pads_of_an_int8_file_join_its_convolutions(modelwhy, repaired):
    old, new, _ = repaired("reports.py", "same-padding")
    assert "slow-int8" not in findings_of(modelwhy, old)
    nodes = stock.contents(new).nodes
    assert (nodes["StaticConstantPad"], nodes["StaticTranspose"]) == (0, 2)
    assert error_on("inputs", old, new) == 0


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
