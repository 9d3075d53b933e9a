"""ETRecords as the exporter really writes them."""

import inspect
import math

import pytest
import torch
import torch.nn.functional as F
from exporting import written_by
from torch import nn


def lower(model, inputs, path):
    from executorch import exir
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    program = exir.to_edge_transform_and_lower(
        torch.export.export(model.eval(), inputs),
        partitioner=[XnnpackPartitioner()],
        generate_etrecord=True,
    ).to_executorch()
    program.get_etrecord().save(path.with_suffix(".etrecord"))
    path.write_bytes(program.buffer)


class Attention(nn.Module):
    def forward(self, x):
        return F.scaled_dot_product_attention(x, x, x)


class NonFinite(nn.Module):
    """Its modules have the names of the words that JSON lacks, and are run through a slice."""

    def __init__(self):
        super().__init__()
        self.NaN = nn.ModuleList([Attention(), Attention()])

    def forward(self, x):
        for layer in self.NaN[:1]:
            x = layer(x)
        return x.masked_fill(x > 9, math.inf).masked_fill(x < -9, math.nan)


def non_finite(path):
    lower(NonFinite(), (torch.randn(1, 2, 16, 8),), path)


def convolutions(count, path):
    layers = [layer for _ in range(count) for layer in (nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4))]
    lower(nn.Sequential(*layers), (torch.randn(1, 4, 8, 8),), path)


def shallow(path):
    convolutions(2, path)


def deep(path):
    convolutions(4, path)


def rows_of(modelwhy, write):
    model = written_by(write)
    listing = modelwhy.json("ops", model, model.with_suffix(".etrecord"))
    assert listing["model"]["warnings"] == []
    return listing["ops"]


def test_infinities_and_shared_handles(modelwhy):
    rows = rows_of(modelwhy, non_finite)
    inside = [row for row in rows if row["type"] in ("eq", "any", "Softmax", "BatchMatrixMultiply")]
    assert len(inside) == 5 and {row["module"] for row in inside} == {"NaN.0"}
    (source,) = {row["source"] for row in inside}
    assert source.startswith("test_etrecords.py:") and source != rows[-1]["source"]


def test_a_model_of_pytorchs_layers_gets_their_lines(modelwhy):
    lines, first = inspect.getsourcelines(nn.Conv2d)
    rows = [row for row in rows_of(modelwhy, deep) if row["type"] == "Conv2d"]
    assert [row["module"] for row in rows] == ["0", "2", "4", "6"]
    for row in rows:
        file, line = row["source"].split(":")
        assert file == "torch/nn/modules/conv.py" and "conv" in lines[int(line) - first]


@pytest.mark.parametrize(("ours", "theirs"), [(shallow, deep), (deep, shallow), (deep, non_finite)])
def test_the_record_of_another_model_is_known(left_out, ours, theirs):
    etrecord = written_by(theirs).with_suffix(".etrecord")
    assert "is not the ETRecord of" in left_out(written_by(ours), etrecord)
