"""The check lets sound repairs pass, and says what it could not show."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from exporting import Net, Recipe, exported, write_program, written_by

LAYER = {"w": (16, 64), "b": (16,)}


@pytest.fixture
def checked(modelwhy, tmp_path):
    """The report of a repair that keeps all its passes."""

    def fix(recipe, *flags):
        output = tmp_path / "fixed.pte"
        report = modelwhy.json(
            "fix", exported(recipe), "-o", output, "--no-time", "--force", *flags
        )
        assert report["changed"] and report["passes"] and report["left_out"] == []
        return report

    return fix


def steps(m, x):
    return (F.linear(x, m.w, m.b) * 64).floor()


def test_what_a_last_bit_decides_may_differ(checked):
    report = checked(Recipe(steps, ((1024, 64),), LAYER, delegate=False))
    assert report["max_error"] > 1e-4


def nearly_flat_groups(m, x):
    return F.group_norm(F.rms_norm(x, [1], m.scale, 1e-5), 3, m.w, m.b)


def test_a_repair_may_be_closer_to_the_truth_than_the_old_file(checked):
    members = {"scale": (1,), "w": (3,), "b": (3,)}
    checked(Recipe(nearly_flat_groups, ((64, 3, 2, 1),), members))


def one_group(m, x):
    return F.group_norm(x, 1)


def test_a_long_sum_of_equal_values_may_be_better_than_the_old_files(checked):
    checked(Recipe(one_group, ((1, 4, 48, 32),)))


def fixed_height(m, x):
    y = F.conv2d(x, m.w, m.b, stride=(2, 1)).relu()
    return y + torch.full([y.shape[0], 2, 4, 2], 0.0)


def test_an_axis_that_is_fixed_is_not_shrunk(checked):
    members = {"w": (2, 2, 3, 3), "b": (2,)}
    checked(Recipe(fixed_height, ((0, 2, 10, 4),), members, dynamic=((0,),)))


def padded_by_nothing(m, x, y):
    return F.pad(x + y, [0, 0], "circular")


def test_a_fixed_axis_is_not_broadcast_from_size_1(checked):
    checked(Recipe(padded_by_nothing, ((0, 5, 13), (1, 5, 1)), dynamic=((0,), ()), delegate=False))


def pairs(m, x):
    return x[1].tanh() + x.sigmoid()


def test_calls_that_the_old_file_refuses_are_counted(checked, modelwhy, tmp_path):
    recipe = Recipe(pairs, ((0, 8),), dynamic=((0,),), delegate=False)
    report = checked(recipe)
    assert report["refused_calls"] >= 2 and report["timed_out_calls"] == 0
    text = modelwhy("fix", exported(recipe), "-o", tmp_path / "fixed.pte", "--no-time", "--force")
    assert f"refused {report['refused_calls']} more" in " ".join(text.stdout.split())


def steep(m, x):
    y = x[:, None].tanh() * x
    return F.conv2d(F.pad(y, (0, 400, 0, 400))[None, None], y[None, None]).mean()


def write_steep(path):
    """On the plain kernel, the largest size would take many minutes."""
    shapes = (({0: torch.export.Dim("n", min=2, max=2048)},),)
    write_program(
        torch.export.export(Net(steep, {}, {}), (torch.ones(4),), dynamic_shapes=shapes),
        path,
        delegate=False,
    )


def test_calls_that_time_out_are_counted(modelwhy, tmp_path):
    flags = "--no-time", "--force", "--shape", "0=4", "--timeout", "2"
    report = modelwhy.json("fix", written_by(write_steep), "-o", tmp_path / "fixed.pte", *flags)
    assert report["changed"] and report["timed_out_calls"] > 0 and report["checked_calls"] > 2


def dead_end(m, x):
    return x.tanh(), (-x.abs() - 1).relu()


def test_an_output_of_zeros_is_named(checked):
    report = checked(Recipe(dead_end, ((4, 8),), delegate=False))
    assert report["unproved_outputs"] == [{"method": "forward", "output": 1, "held": "zeros"}]
    assert any("only zeros" in note for note in report["notes"])


def by_shares(m, x, shares):
    """It takes only shares from 0 to 1."""
    return F.embedding((shares * 8).floor().long(), m.rows) * x.tanh()


def test_a_refused_first_call_is_no_failure(checked):
    inputs = (4,), lambda _: torch.rand(32)
    assert checked(Recipe(by_shares, inputs, {"rows": (8, 4)}, delegate=False))["refused_calls"] > 0


def by_code(m, x, code):
    return F.embedding(code - 5000, m.rows) * x.tanh()


def test_a_file_that_takes_no_made_up_input_is_copied(modelwhy, checked, tmp_path):
    inputs = (4,), lambda _: torch.tensor([5001])
    recipe = Recipe(by_code, inputs, {"rows": (8, 4)}, delegate=False)
    output = tmp_path / "copy.pte"
    report = modelwhy.json("fix", exported(recipe), "-o", output, "--force")
    assert not report["changed"] and "--inputs" in report["unchanged_because"]
    assert output.read_bytes() == exported(recipe).read_bytes()
    np.savez(tmp_path / "in.npz", *recipe.make_inputs())
    assert checked(recipe, "--inputs", tmp_path / "in.npz")["checked_calls"] > 1
