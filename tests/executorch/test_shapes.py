"""The shapes that are worked out for a size are those that the stock runtime logs at that size."""

import re
from collections import defaultdict
from pathlib import Path

import pytest
import recording
import torch
import torch.nn.functional as F
from export_cache import code_in
from exporting import Net, Recipe, cached, exported, write_program
from random_programs.generate import generate
from test_random import NOT_JUDGED, SEEDS
from torch import nn


def sizes_in(text):
    return tuple(int(size) for size in re.findall(r"\d+", text[text.index("[") :]))


def logged_shapes(model, inputs, folder):
    """By instruction: the results of a kernel, or the arguments of a delegate."""
    dump = recording.read(recording.record(model, folder / "run.etdump", [("forward", inputs)]))
    logged = defaultdict(list)
    for entry in dump.run_data[-1].events:
        if entry.debug_event:
            value = entry.debug_event.debug_entry
            tensors = value.tensor_list.tensors if value.tensor_list else [value.tensor]
            if not (value.output and value.output.bool_val):
                logged[entry.debug_event.instruction_id] += [tuple(t.sizes) for t in tensors if t]
    return logged


def compare_with_runtime(modelwhy, model, inputs, folder):
    """Returns the report, and how many shapes agreed. Bounds are not compared."""
    flags = [f"--shape={i}={'x'.join(map(str, x.shape))}" for i, x in enumerate(inputs) if x.dim()]
    report = modelwhy.json("ops", model, *flags)
    rows = defaultdict(list)
    for row in report["ops"]:
        rows[row["instruction"]].append(row)
    agreed = 0
    for instruction, shapes in logged_shapes(model, inputs, folder).items():
        own = rows[instruction]
        types = [text for row in own for text in row["outputs"]]
        if own and own[0]["device"] == "xnnpack":
            types += [text for row in own for text in row["inputs"]]
        if types and not any("<=" in text for text in types):
            ours = {sizes_in(text) for text in types if "[" in text}
            assert set(shapes) <= ours, own
            agreed += len(shapes)
    return report, agreed


def moving(m, x):
    n, y = x.shape[1], x.transpose(1, 2)
    picks = torch.arange(0, n, 2)
    return (
        x.reshape(2 * n, 8).t(),
        x.reshape(2, -1, 4).unsqueeze(-2).squeeze(2),
        x[:, 1:] * x[:, :-1],
        x[:, -2:, ::3],
        x[1].roll(1, 0).flip(1).tril(),
        torch.cat([x, x, x[:, :1]], 1),
        torch.stack([x, x], -2),
        *y.split([3, 5], 1),
        *x.unbind(0),
        F.pad(y, (1, 2, 0, 3)),
        F.pad(y, (1, 1), "reflect"),
        x[:, :, :1].expand(-1, -1, n),
        x.repeat(3, 1, 2, 1),
        x[:, picks],
        x[torch.tensor([[0], [1]]), :, torch.tensor([1, 2, 3])],
        x.index_select(1, picks),
        x.gather(2, x.argmax(2, keepdim=True)),
        m.table[:n] + x,
        m.words(picks),
        torch.full((n, n + 1), 2.0) + torch.zeros(n + 1),
        F.pixel_shuffle(y.unsqueeze(-1), 2),
    )


def computing(m, x):
    scores = x @ x.transpose(1, 2)
    return (
        m.norm(m.layer(x)).relu(),
        scores.softmax(-1) @ x,
        x[0] @ m.weight,
        torch.where(scores > 0, scores, x[:, :, :1]).log_softmax(1),
        x.sum(1),
        x.mean((0, 2), keepdim=True),
        x.var(-1),
        *x.max(2),
        *x.topk(3),
        x.cumsum(1).atan().round() % 3,
        F.glu(x),
        (x > 0).any(-1).long(),
        torch.cdist(x, x),
        m.filter(x.transpose(1, 2)),
    )


def imaging(m, x):
    y = m.depthwise(m.strided(x).relu())
    return (
        m.up(y),
        m.groups(m.batch(x)),
        F.max_pool2d(x, 3, 2, 1),
        F.avg_pool2d(x, 2, 1),
        F.max_pool2d(x, 3, 2, ceil_mode=True),
        F.interpolate(x, scale_factor=2.0),
        F.interpolate(x, size=(5, 7), mode="bilinear"),
        torch.cat([x, x.sigmoid()], 1),
        F.pad(x, (1, 0, 2, 1)),
        x.mean((2, 3), keepdim=True),
    )


MEMBERS = {
    moving: {"table": (32, 8), "words": lambda: nn.Embedding(32, 4)},
    computing: {
        "layer": lambda: nn.Linear(8, 8),
        "norm": lambda: nn.LayerNorm(8),
        "weight": (8, 3),
        "filter": lambda: nn.Conv1d(8, 4, 3, padding=2, dilation=2),
    },
    imaging: {
        "strided": lambda: nn.Conv2d(4, 6, 3, 2, 3),
        "depthwise": lambda: nn.Conv2d(6, 6, 3, padding=1, groups=6),
        "up": lambda: nn.ConvTranspose2d(6, 2, 3, 2, 1, 1),
        "batch": lambda: nn.BatchNorm2d(4),
        "groups": lambda: nn.GroupNorm(2, 4),
    },
}


def family(function, delegate):
    """Its export, for lengths from 6 to 24, and a way to make inputs."""
    shape = (2, 4, 0, 0) if function is imaging else (2, 0, 8)
    recipe = Recipe(function, (shape,), MEMBERS[function])

    def write(path):
        axes = {i: torch.export.Dim.DYNAMIC(min=6, max=24) for i, n in enumerate(shape) if not n}
        model, inputs = Net(function, recipe.members, {}).eval(), tuple(recipe.make_inputs())
        with torch.no_grad():
            program = torch.export.export(model, inputs, dynamic_shapes=((axes,),))
        write_program(program, path, delegate)

    return cached(
        f"{code_in(Path(__file__))}{delegate}{function.__name__}", "family", write
    ), recipe


def test_a_repair_may_be_more_exact_than_the_old_file(modelwhy, tmp_path):
    """On all ones, the kernel of a group norm magnifies the rounding of its mean."""
    model, _ = family(imaging, False)
    report = modelwhy.json("fix", model, "-o", tmp_path / "fixed.pte", "--no-time", "--force")
    assert report["left_out"] == [] and "norms" in [entry["name"] for entry in report["passes"]]


@pytest.mark.parametrize("delegate", [False, True], ids=["kernels", "xnnpack"])
@pytest.mark.parametrize("function", [moving, computing, imaging])
def test_every_shape_is_the_runtimes(modelwhy, tmp_path, function, delegate):
    model, recipe = family(function, delegate)
    for length in (7, 10):
        report, agreed = compare_with_runtime(modelwhy, model, recipe.make_inputs(length), tmp_path)
        assert report["model"]["size"]["ops_at_bounds"] == 0 and agreed >= 10


@pytest.mark.parametrize("seed", [s for s in SEEDS if s not in NOT_JUDGED and generate(s).ranges])
def test_shapes_of_random_programs(modelwhy, tmp_path, seed):
    program = generate(seed)
    inputs = program.make_inputs(program.sizes(0.3), torch.Generator().manual_seed(0))
    report, agreed = compare_with_runtime(modelwhy, program.exported(), inputs, tmp_path)
    has_branches = any(row["type"] == "jump_false" for row in report["ops"])
    assert agreed > 0 and (has_branches or report["model"]["size"]["ops_at_bounds"] == 0)


def positives(m, x):
    return x.exp(), torch.masked_select(x, x > 0).sin()


def test_a_size_that_depends_on_data_is_a_bound_and_says_so(modelwhy):
    model = exported(Recipe(positives, ((0, 8),), dynamic=((0,),), delegate=False))
    report = modelwhy.json("ops", model, "--shape", "0=5x8")
    results = {row["type"]: row["outputs"][0] for row in report["ops"]}
    assert results["exp"] == "f32[5,8]" and results["sin"] == "f32<=[192]"
    assert "only an upper bound" in " ".join(
        modelwhy("ops", model, "--shape", "0=5x8").stdout.split()
    )
    assert report["model"]["size"]["ops_at_bounds"] == 2


def rotary(m, x, position):
    start = position[0].item()
    torch._check(start >= 0)
    torch._check(start + x.shape[0] <= 64)
    return m.angles.narrow(0, start, x.shape[0]).cos() * x


def test_a_slice_from_a_given_position_has_the_length_of_the_input(modelwhy, tmp_path):
    inputs = ((0, 8), lambda _: torch.tensor([3]))
    recipe = Recipe(rotary, inputs, {"angles": (64, 8)}, dynamic=((0,), ()), delegate=False)
    report, _ = compare_with_runtime(modelwhy, exported(recipe), recipe.make_inputs(5), tmp_path)
    assert [row["outputs"] for row in report["ops"] if row["type"] == "cos"] == [["f32[5,8]"]]
