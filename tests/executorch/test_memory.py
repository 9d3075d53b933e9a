"""--max-memory, --max-shape and --max-context, and what reports a peak."""

import re

import modelwhy as api
import pytest
import stock
import torch
import torch.nn.functional as F
from banded_chains import whole_and_banded
from exporting import Recipe, exported, write_program, written_by
from language_models import export_of
from random_programs.memory import verify_plan


@pytest.fixture(autouse=True)
def built_executable(modelwhy, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))


def upscale(net, x):
    y = F.conv2d(x, net.stem, padding=1)
    gate = F.interpolate(F.conv2d(F.max_pool2d(y, 4), net.gate / 12, padding=1), scale_factor=4.0)
    z = F.conv2d(F.pad(y * gate.sigmoid(), (2, 0, 0, 2)), net.body / 12).relu()
    return F.pixel_shuffle(F.conv2d(y + z, net.head / 12, padding=1), 2)


def styled(net, x):
    y = F.conv2d(F.pad(x, (1, 1, 1, 1), "reflect"), net.stem)
    for _ in range(3):
        y = F.instance_norm(F.conv2d(y, net.body / 12, padding=1)).relu()
    return F.conv2d(y, net.head / 12, padding=1)


def attend(net, x):
    q, k, v = ((x @ w / 6).unflatten(2, (2, 16)).transpose(1, 2) for w in net.into)
    y = x + F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
    return F.linear(F.gelu(F.linear(y, net.up / 6)), net.down / 30)


FILTERS = {"stem": (16, 3, 3, 3), "gate": (16, 16, 3, 3), "body": (16, 16, 3, 3)}
FILTERS["head"] = (4, 16, 3, 3)
LAYERS = {"into": (3, 32, 32), "up": (1024, 32), "down": (32, 1024)}
IMAGE = ((1, 3, 412, 300),)
MODELS = {
    "upscaler": Recipe(upscale, IMAGE, FILTERS),
    "lent": Recipe(upscale, IMAGE, FILTERS, planned=False),
    "int8": Recipe(upscale, IMAGE, FILTERS, quantize="static"),
    "styled": Recipe(styled, IMAGE, FILTERS),
    "attention": Recipe(attend, ((1, 2003, 32),), LAYERS),
}


def least_of(refusal, model, new):
    """In MB. Nothing may have been written."""
    line = refusal("fix", model, "-o", new, "--max-memory", "1MB", "--no-time", status=1)
    assert not new.exists() and "does not fit in 1.0 MB" in line and "planned arenas" in line
    return float(re.search(r"The least is ([\d.]+) MB, as measured", line)[1])


@pytest.mark.parametrize("name", MODELS)
def test_a_model_fits_in_the_least_that_was_named(modelwhy, refusal, tmp_path, name):
    old, new = exported(MODELS[name]), tmp_path / "new.pte"
    limit = least_of(refusal, old, new) + 2
    report = modelwhy.json("fix", old, "-o", new, "--max-memory", f"{limit}MB", "--no-time")
    assert report["memory"]["peak_bytes"] <= report["memory"]["limit_bytes"] == limit * 1e6
    assert "bands" in [one["name"] for one in report["passes"]] and report["bands"]
    verify_plan(new)
    tolerance = 3e-2 if name == "int8" else 1e-4
    calls = [MODELS[name].make_inputs()]
    assert stock.largest_error(stock.load(old), stock.load(new), calls) <= tolerance
    whole = tmp_path / "whole.pte"
    modelwhy("fix", old, "-o", whole, "--no-time", "--force", "--max-memory", "9GB")
    before, after = (modelwhy.json("size", path, "--no-run")["memory"] for path in (whole, new))
    assert after["packed_bytes"] <= before["packed_bytes"]  # one delegate serves all bands
    assert after["state_bytes"] == 0  # a result that is written in parts is no state


def test_more_room_gives_fewer_bands_and_ample_room_none(modelwhy, refusal, tmp_path):
    old, new = exported(MODELS["upscaler"]), tmp_path / "new.pte"
    least = least_of(refusal, old, new)
    reports = [
        api.fix(old, new, max_memory=f"{size}MB", time=False)
        for size in (least + 2, least + 20, 999)
    ]
    tight, loose, ample = (sum(run.bands for run in report.bands) for report in reports)
    assert tight > loose > ample == 0
    assert (
        reports[0].memory.slowdown > reports[1].memory.slowdown >= reports[2].memory.slowdown == 1
    )


def test_a_file_in_bands_is_read_like_any_other(modelwhy, refusal, tmp_path):
    old, new = exported(MODELS["upscaler"]), tmp_path / "new.pte"
    modelwhy("fix", old, "-o", new, "--max-memory", "30MB", "--report", tmp_path / "report.html")
    assert "in bands from" in (tmp_path / "report.html").read_text()
    assert [f["id"] for f in modelwhy.json(new)["findings"] if f["id"] == "high-peak"] == []
    again = modelwhy.json("fix", new, "-o", tmp_path / "again.pte", "--force", "--no-time")
    calls = [MODELS["upscaler"].make_inputs()]
    assert stock.largest_error(stock.load(old), stock.load(again["output"]), calls) <= 1e-4


def test_all_methods_fit_together(modelwhy, refusal, tmp_path):
    def two_methods(path):
        write_program({name: MODELS[name].program() for name in ("upscaler", "attention")}, path)

    old, new = written_by(two_methods), tmp_path / "new.pte"
    least = least_of(refusal, old, new)
    assert least > least_of(refusal, exported(MODELS["upscaler"]), new)
    report = modelwhy.json("fix", old, "-o", new, "--max-memory", f"{least + 3}MB", "--no-time")
    assert {run["method"] for run in report["bands"]} == {"upscaler", "attention"}
    for name in ("upscaler", "attention"):
        calls = [MODELS[name].make_inputs()]
        assert stock.largest_error(stock.load(old, name), stock.load(new, name), calls) <= 1e-4


def test_the_command_of_a_high_peak_works(modelwhy, tmp_path):
    old, new = exported(MODELS["upscaler"]), tmp_path / "new.pte"
    (finding,) = [f for f in modelwhy.json(old, "--no-run")["findings"] if f["id"] == "high-peak"]
    assert "pointer tables" in finding["message"]
    modelwhy("fix", old, "-o", new, "--no-time", *finding["fix_flags"].split())


def test_a_budget_holds_the_measured_peak(modelwhy, tmp_path):
    model, budget = exported(MODELS["upscaler"]), tmp_path / "budget.toml"
    budget.write_text('schema = 2\n[limits]\nmax_peak_memory = "30 MB"')
    assert "peak memory" in modelwhy("check", model, "--budget", budget, status=1).stdout
    modelwhy("fix", model, "-o", tmp_path / "new.pte", "--max-memory", "30MB", "--no-time")
    assert "measured" in modelwhy("check", tmp_path / "new.pte", "--budget", budget).stdout


@pytest.mark.parametrize("seed", range(60))
def test_bands_are_exact_at_their_seams(modelwhy, tmp_path, seed):
    old, new, shape, text = whole_and_banded(f"{modelwhy.path}-opt", seed, tmp_path)
    assert "// bands changed" in text
    verify_plan(new)
    torch.manual_seed(seed)
    assert stock.largest_error(stock.load(old), stock.load(new), [[torch.randn(shape)]]) <= 1e-6


def pairs(net, x, mask):
    return (x @ net.w @ x.mT + mask[:, None]).softmax(-1) @ x


def to_full_length(_, x):
    return torch.cat([x, x.new_zeros(1, 30 - x.shape[1], 8)], 1).tanh()


ANY_LENGTH = Recipe(pairs, ((1, 0, 8), (1, 0)), {"w": (8, 8)}, dynamic=((1,), (1,)))


def test_a_lower_bound_plans_less_and_refuses_more(modelwhy, tmp_path):
    old, new = exported(ANY_LENGTH), tmp_path / "new.pte"
    report = api.fix(old, new, max_shapes={0: (1, 9, 8)}, time=False)
    assert [(one.before, one.after) for one in report.bounds] == [
        ([1, 24, 8], [1, 9, 8]),
        ([1, 24], [1, 9]),
    ]
    assert "The runtime refuses a call that needs more" in report.notes[0]
    assert stock.contents(new).planned_bytes < stock.contents(old).planned_bytes / 2
    calls = [ANY_LENGTH.make_inputs(length) for length in (9, 2, 5)]
    assert stock.largest_error(stock.load(old), stock.load(new), calls) <= 1e-5
    with pytest.raises(RuntimeError):
        stock.load(new).execute(ANY_LENGTH.make_inputs(10))


def test_bounds_that_cannot_be_had_are_named(refusal, tmp_path):
    def cause(model, *flags):
        return refusal("fix", model, "-o", tmp_path / "new.pte", *flags)

    assert "--max-shape: " in cause(exported(ANY_LENGTH), "--max-shape", "0=1x25x8")
    assert "has no cache" in cause(exported(ANY_LENGTH), "--max-context", "8")
    assert "not a size" in cause(exported(ANY_LENGTH), "--max-memory", "200")
    shrinking = exported(Recipe(to_full_length, ((1, 0, 8),), dynamic=((1,),)))
    assert "a smaller input makes a larger tensor" in cause(shrinking, "--max-shape", "0=1x9x8")
    assert "cannot grow" in cause(export_of("llama", "transformers", 64), "--max-context", "65")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("route", ["transformers", "export_llm-static", "export_llm"])
def test_a_shorter_cache_gives_the_same_logits_to_its_end(modelwhy, tmp_path, route):
    old, new = export_of("llama", route, 64), tmp_path / "new.pte"
    modelwhy("fix", old, "-o", new, "--max-context", "20", "--no-time")
    before, after = (modelwhy.json("size", path, "--no-run")["memory"] for path in (old, new))
    assert after["state_bytes"] == pytest.approx(before["state_bytes"] * 20 / 64, rel=0.01)
    steps = [[torch.tensor([[7 * i]]), torch.tensor([i])] for i in range(21)]
    method = stock.load(new)
    assert stock.largest_error(stock.load(old), method, steps[:20]) <= 1e-5
    with pytest.raises(RuntimeError):
        method.execute(steps[20])
    if route != "transformers":
        for name in ("get_max_context_len", "get_max_seq_len"):
            assert stock.load(new, name).execute([]) == [20]
