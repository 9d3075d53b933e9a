"""Each array of --inputs reaches the input that it is meant for, or the file is refused."""

import numpy as np
import pytest
import torch
from exporting import write_program, written_by

# Swapped, the ids would pass as a mask, and the mask is out of the table's range.
IDS, MASK, SCALE = np.array([[1, 2, 3]]), np.array([[9, 9, 9]]), np.ones(4, np.float32)


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(4, 4)

    def forward(self, ids, mask, scale):
        return self.table(ids) * mask[..., None] * scale


def write_positional(path):
    from executorch import exir

    program = torch.export.export(Encoder(), tuple(map(torch.tensor, (IDS, MASK, SCALE))))
    lowered = exir.to_edge_transform_and_lower(program, generate_etrecord=True).to_executorch()
    lowered.get_etrecord().save(str(path.with_suffix(".etrecord")))
    path.write_bytes(lowered.buffer)


def write_keywords(path):
    named = {"scale": torch.tensor(SCALE), "ids": torch.tensor(IDS), "mask": torch.tensor(MASK)}
    write_program(torch.export.export(Encoder(), (), named), path, delegate=False)


@pytest.fixture
def saved(tmp_path):
    def save(*arrays, **named):
        np.savez(tmp_path / "in.npz", *arrays, **named)
        return "--inputs", tmp_path / "in.npz"

    return save


@pytest.fixture
def accepts(modelwhy, tmp_path):
    def fix(write, *flags):
        output = tmp_path / "fixed.pte"
        report = modelwhy.json(
            "fix", written_by(write), "-o", output, "--no-time", "--force", *flags
        )
        return report["checked_calls"] > 0

    return fix


def test_unnamed_arrays_keep_their_places_beside_named_ones(accepts, saved):
    assert accepts(write_positional, *saved(IDS, scale=SCALE, mask=MASK))


def test_arrays_go_by_the_keywords_of_the_export(accepts, saved):
    assert accepts(write_keywords, *saved(mask=MASK, ids=IDS, scale=SCALE))
    assert accepts(write_keywords, *saved(SCALE, IDS, MASK))
    assert accepts(write_keywords, "--shape", "mask=1x3")


def test_names_that_the_file_lacks_are_refused_where_types_leave_doubt(refusal, saved):
    line = refusal("profile", written_by(write_positional), *saved(ids=IDS, mask=MASK, scale=SCALE))
    assert "in.npz: 'ids' could be input 0 or 1" in line and "without names" in line


def test_an_unknown_name_is_refused(refusal, saved):
    line = refusal("profile", written_by(write_keywords), *saved(ids=IDS, types=MASK, scale=SCALE))
    assert "'types'" in line and "scale, ids, mask" in line


def test_two_arrays_for_one_input_are_refused(refusal, saved):
    line = refusal("profile", written_by(write_keywords), *saved(IDS, scale=SCALE, mask=MASK))
    assert "'scale' and 'arr_0' are both for input 0" in line


def test_an_etrecord_names_positional_inputs(modelwhy, saved):
    model = written_by(write_positional)
    flags = saved(mask=MASK, scale=SCALE, ids=IDS)
    assert modelwhy.json(model, model.with_suffix(".etrecord"), *flags)["basis"] == "measured"
