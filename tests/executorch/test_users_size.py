"""Reports are for the size that the user runs, in each method."""

import json
import re

import modelwhy as api
import numpy as np
import pytest
import recording
import torch
import torch.nn.functional as F
from exporting import Net, write_program, written_by
from torch.utils.flop_counter import FlopCounterMode


def write_any_length(path):
    """Attention over up to 1,024 positions."""
    model = Net(lambda _, x: F.scaled_dot_product_attention(x, x, x), {}, {})
    x, length = (torch.randn(2, 4, 64, 32),), torch.export.Dim("length", min=2, max=1024)
    write_program(torch.export.export(model, x, dynamic_shapes=(({2: length},),)), path)


SHORT = ("--shape", "0=2x4x64x32")


@pytest.fixture(scope="module")
def any_length():
    return written_by(write_any_length)


@pytest.fixture(scope="module")
def dump(any_length, tmp_path_factory):
    calls = [("forward", [torch.randn(2, 4, 64, 32)])] * 3
    folder = tmp_path_factory.mktemp("short")
    raw = recording.record(any_length, folder / "raw.etdump", calls, tensor_bytes=0)
    return recording.retimed(raw, folder / "short.etdump", lambda *_: 1.0)


def matmul_flops(report):
    return sum(row["flops"] for row in report["ops"] if row["type"] == "BatchMatrixMultiply")


def pytorchs_flops(length):
    x = torch.randn(2, 4, length, 32)
    with FlopCounterMode(display=False) as counter:
        (x @ x.mT) @ x
    return counter.get_total_flops()


def test_flops_follow_the_size(modelwhy, any_length, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 4, 100, 32)))
    for flags, length, source in [
        ((), 1024, "largest"),
        (SHORT, 64, "given"),
        (("--inputs", tmp_path / "x.npy"), 100, "given"),
    ]:
        report = modelwhy.json("ops", any_length, *flags)
        assert matmul_flops(report) == pytorchs_flops(length)
        size = report["model"]["size"]
        assert size["source"] == source and size["inputs"][0]["shape"] == [2, 4, length, 32]
        assert size["inputs"][0]["bounds"] == [2, 4, 1024, 32]
        assert report["model"]["signature"] == "forward(f32<=[2,4,1024,32])"
        assert f"2x4x{length}x32" in modelwhy("ops", any_length, *flags).stdout.split("\n\n")[0]


def test_findings_count_at_the_size_and_are_as_fixable_as_the_file(modelwhy, any_length):
    largest, short = (modelwhy.json(any_length, "--no-run", *flags) for flags in ((), SHORT))
    assert short["methods"][0]["call_ms"] < largest["methods"][0]["call_ms"] / 100
    timed = [finding for finding in short["findings"] if finding["share"]]
    texts = [
        [one["message"], *(op["inputs"] + op["outputs"] for op in one["ops"])] for one in timed
    ]
    assert timed and not re.search(r"1,?024|\d\d MB", json.dumps(texts))
    fixable = {finding["id"]: finding["fixable"] for finding in largest["findings"]}
    assert all(fixable.get(one["id"], one["fixable"]) == one["fixable"] for one in timed)
    arenas = [
        [one["message"] for one in report["findings"] if one["id"] == "oversized-arena"]
        for report in (largest, short)
    ]
    assert arenas[0] and arenas[0] == arenas[1]


def test_a_recording_of_unknown_size_has_no_flops_or_bytes(modelwhy, any_length, dump):
    report = modelwhy.json("ops", any_length, dump)
    assert report["model"]["size"]["source"] == "unknown"
    assert not any(row["flops"] or row["bytes"] for row in report["ops"])
    assert "--shape 0=" in " ".join(modelwhy(any_length, dump).stdout.split())
    timed = [one for one in modelwhy.json(any_length, dump)["findings"] if one["share"]]
    assert timed and not any(re.search(r"\d [kMG]B|1,?024", one["message"]) for one in timed)
    assert "slow-runtime" not in [one["id"] for one in timed]  # which sets times beside predictions
    assert matmul_flops(modelwhy.json("ops", any_length, dump, *SHORT)) == pytorchs_flops(64)


def test_a_saved_profile_keeps_its_size(modelwhy, left_out, any_length, tmp_path):
    saved = tmp_path / "profile.json"
    saved.write_text(modelwhy("profile", any_length, *SHORT, "--json").stdout)
    assert json.loads(saved.read_text())["roofline"]["flops"] < 2 * pytorchs_flops(64)
    assert matmul_flops(modelwhy.json("ops", any_length, saved)) == pytorchs_flops(64)
    assert "at 2x4x64x32, not at 2x4x9x32" in left_out(any_length, saved, "--shape", "0=2x4x9x32")


def test_live_tensors_follow_the_size_and_the_plan_does_not(modelwhy, any_length, tmp_path):
    largest, short = (
        modelwhy.json("size", any_length, "--no-run", *flags)["memory"] for flags in ((), SHORT)
    )
    assert short["planned_bytes"] == largest["planned_bytes"]
    scores = {"type": "f32[2,4,64,64]", "bytes": 2 * 4 * 64 * 64 * 4}
    assert any(scores.items() <= tensor.items() for tensor in short["peak_tensors"])
    modelwhy(any_length, "--no-run", *SHORT, "--report", tmp_path / "report.html")
    (live,) = re.findall(r'"own":(\[.*?\])', (tmp_path / "report.html").read_text())
    assert max(json.loads(live)) == pytest.approx(short["live_peak_bytes"], rel=0.01)


def test_a_fixed_axis_cannot_be_sized(refusal, any_length):
    line = refusal("ops", any_length, "--shape", "0=2x4x64x16")
    assert "--shape: forward cannot take these sizes: #" in line


def write_ranker(path):
    """The mask is read by position, as transformers does. `other` has a length of its own."""
    from executorch import exir

    class Ranker(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding(4, 8)

        def forward(self, ids, mask, types, other):
            rows, columns = torch.arange(ids.shape[0]), torch.arange(ids.shape[1])
            seen = mask[rows[:, None], columns[None]]
            return (self.table(ids) + self.table(types)) * seen[..., None], other * 2

    batch = torch.export.Dim("batch", max=8)
    length, own = torch.export.dims("length", "own", max=9)
    inputs = tuple(torch.ones(2, 5, dtype=torch.long) for _ in range(4))
    axes = [*[{0: batch, 1: length}] * 3, {1: own}]
    program = torch.export.export(Ranker(), inputs, dynamic_shapes=axes)
    lowered = exir.to_edge_transform_and_lower(program, generate_etrecord=True).to_executorch()
    lowered.get_etrecord().save(str(path.with_suffix(".etrecord")))
    path.write_bytes(lowered.buffer)


def shapes_of(model):
    return {one["name"]: one["shape"] for one in model["size"]["inputs"]}


@pytest.mark.parametrize("name", ["ids", "mask", "types"])
def test_one_input_sizes_those_that_share_its_axes(modelwhy, name):
    model = written_by(write_ranker)
    flags = "--etrecord", model.with_suffix(".etrecord"), "--shape", f"{name}=1x4"
    report = modelwhy.json("size", model, *flags)
    expected = {"ids": [1, 4], "mask": [1, 4], "types": [1, 4], "other": [2, 9]}
    assert shapes_of(report["model"]) == expected and report["memory"]["measured_peak_bytes"]


def test_an_unknown_name_gets_the_known_ones(refusal):
    model = written_by(write_ranker)
    assert "0: i64<=[8,9]" in refusal("ops", model, "--shape", "ids=1x4")
    line = refusal("ops", model, model.with_suffix(".etrecord"), "--shape", "tokens=1x4")
    assert "ids i64<=[8,9], mask" in line


def write_with_past(path):
    length = torch.export.Dim("length", min=2, max=24)
    model = Net(lambda _, x, mask: F.pad(x, (5, 0)) * mask, {}, {})
    inputs, axes = (torch.ones(6), torch.ones(11)), (({0: length}, {0: length + 5}),)
    write_program(torch.export.export(model, inputs, dynamic_shapes=axes), path, delegate=False)


def test_a_size_that_cannot_follow_is_asked_for(modelwhy, refusal):
    model = written_by(write_with_past)
    assert "give the size of input 1 (f32<=[29]) too" in refusal("ops", model, "--shape", "0=4")
    modelwhy("ops", model, "--shape", "0=4", "--shape", "1=9")


def write_two_methods(path):
    """`decoder` reads its tokens from a table of 4 rows."""
    length = {1: torch.export.Dim("length", min=2, max=64)}
    encoder = Net(lambda _, x: x.cumsum(1), {}, {})
    decoder = Net(lambda m, tokens, x: m.table[tokens] + x, {"table": (4, 8)}, {})
    tokens = torch.ones(1, 5, dtype=torch.long)
    programs = {
        "encoder": torch.export.export(
            encoder, (torch.ones(1, 5, 4096),), {}, dynamic_shapes=((length,),)
        ),
        "decoder": torch.export.export(
            decoder, (tokens, torch.ones(8)), dynamic_shapes=((length, {}),)
        ),
    }
    write_program(programs, path, delegate=False)


AUDIO, STEP = np.ones((1, 7, 4096), np.float32), (np.ones((1, 3), np.int64), np.ones(8, np.float32))


@pytest.fixture
def two(tmp_path):
    np.savez(tmp_path / "lr=1.npz", AUDIO)
    np.savez(tmp_path / "step.npz", *STEP)
    np.savez(tmp_path / "past-the-table.npz", STEP[0] * 9, STEP[1])
    np.savez(tmp_path / "neither.npz", np.ones(3))
    return written_by(write_two_methods)


def lengths_in(report):
    if "other_methods" not in report:
        return {one["name"]: one["size"]["inputs"][0]["shape"][1] for one in report["methods"]}
    models = [report["model"], *(other["model"] for other in report["other_methods"])]
    return {model["method"]: model["size"]["inputs"][0]["shape"][1] for model in models}


@pytest.mark.parametrize(
    ("flags", "encoder", "decoder"),
    [
        ("--inputs lr=1.npz", 7, 64),
        ("--inputs step.npz", 64, 3),
        ("--inputs encoder=lr=1.npz --inputs decoder=step.npz", 7, 3),
        ("--inputs lr=1.npz --shape 0=1x9", 7, 9),
        ("--shape 0=1x9x4096 --shape decoder:0=1x4", 9, 4),
    ],
)
def test_each_method_gets_its_own_inputs(modelwhy, two, tmp_path, flags, encoder, decoder):
    for command in (["ops"], ["explain", "--no-run"], ["size"]):
        report = modelwhy.json(*command, two, *flags.split(), cwd=tmp_path)
        assert lengths_in(report) == {"encoder": encoder, "decoder": decoder}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--inputs neither.npz", "neither.npz: fits no method"),
        ("--inputs encoder=step.npz", "step.npz: has 2 arrays, but the model takes 1 input"),
        ("--inputs step.npz --method encoder", "step.npz: has 2 arrays"),
        ("--inputs encode=step.npz", "no method 'encode'; it has decoder, encoder"),
        ("--inputs step.npz --inputs lr=1.npz", "say which method"),
        ("--inputs lost.npz", "lost.npz: "),
        ("--shape 0=1x65", "--shape 0: fits no method"),
        ("--inputs decoder=step.npz --shape decoder:0=1x4", "as both i64[1,3] and i64[1,4]"),
    ],
)
def test_inputs_that_serve_no_method_are_refused(refusal, two, tmp_path, flags, cause):
    assert cause in refusal("ops", two, *flags.split(), cwd=tmp_path)


def test_fix_checks_each_method_on_its_inputs(modelwhy, refusal, two, tmp_path):
    call = "fix", two, "-o", "out.pte", "--force", "--no-time", "--inputs", "encoder=lr=1.npz"
    assert modelwhy.json(*call, "--inputs", "step.npz", cwd=tmp_path)["checked_calls"] > 0
    assert "Index 9 is out of bounds" in refusal(
        *call, "--inputs", "past-the-table.npz", cwd=tmp_path
    )


def test_python_tells_methods_from_the_names_of_inputs(modelwhy, two, tmp_path, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))

    def lengths(**options):
        api.ops(two, **options).save(tmp_path / "ops.json")
        return tuple(sorted(lengths_in(json.loads((tmp_path / "ops.json").read_text())).values()))

    assert lengths(inputs={"encoder": AUDIO, "decoder": STEP}) == (3, 7)
    assert lengths(inputs={"encoder": tmp_path / "lr=1.npz", "decoder": STEP}) == (3, 7)
    assert lengths(inputs={"tokens": STEP[0], "x": STEP[1]}) == (3, 64)
    assert lengths(shapes={"encoder": {0: (1, 9, 4096)}, "decoder": {0: (1, 4)}}) == (4, 9)


def test_size_has_the_memory_of_every_method(modelwhy, two, tmp_path):
    whole = modelwhy.json("size", two, "--no-run")
    assert [method["name"] for method in whole["methods"]] == ["encoder", "decoder"]
    for part in (whole, *whole["other_methods"]):
        alone = modelwhy.json("size", two, "--no-run", "--method", part["model"]["method"])
        assert part["memory"] == alone["memory"] and not alone["other_methods"]
    text = modelwhy("size", two, "--no-run", "--report", tmp_path / "size.md").stdout
    assert (tmp_path / "size.md").read_text().count("| in memory |") == 2
    assert text.count("\non disk") == 1 and text.count("\nin memory") == 2
    assert text.index("== encoder") < text.index("== decoder")
