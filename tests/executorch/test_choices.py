"""--tune, --target and --plan. No test depends on which form a clock finds fastest."""

import json
from pathlib import Path

import modelwhy as api
import pytest
import stock
import torch
import torch.nn.functional as F
from exporting import Recipe, exported
from torch import nn

TABLE = Path(__file__).with_name("eager_target.json")
EAGER = "--target", TABLE, "--max-growth", "100MB"


def convolutions(channels, count, size):
    layers = {f"c{i}": lambda: nn.Conv2d(channels, channels, 3, padding=1) for i in range(count)}

    def forward(m, x):
        for name in layers:
            x = getattr(m, name)(x).relu()
        return x

    return exported(Recipe(forward, ((1, channels, size, size),), layers))


@pytest.fixture(scope="module")
def model():
    return convolutions(32, 3, 24)


@pytest.fixture
def fix(modelwhy, tmp_path):
    def call(model, *flags, name="new.pte"):
        return modelwhy.json("fix", model, "-o", tmp_path / name, "--no-time", *flags)

    return call


def test_by_default_forms_are_only_mentioned(fix, model):
    report = fix(model)
    assert (report["choices"]["by"], report["choices"]["forms"]) == (None, [])
    assert "3 layers have other forms" in " ".join(report["notes"])


def test_a_plan_gives_the_same_bytes_again(fix, model, tmp_path):
    plan = tmp_path / "plan.json"
    (row,) = fix(model, *EAGER, "--plan", plan)["choices"]["forms"]
    assert row["count"] == 3 and row["after_ms"] < row["before_ms"]
    assert [choice["form"] for choice in json.loads(plan.read_text())["choices"]] == [
        row["form"]
    ] * 3
    assert fix(model, "--plan", plan, name="again.pte")["choices"]["by"] == "plan"
    assert (tmp_path / "again.pte").read_bytes() == (tmp_path / "new.pte").read_bytes()
    grown = (tmp_path / "new.pte").stat().st_size - model.stat().st_size
    assert grown == pytest.approx(row["added_bytes"], rel=0.15)


def test_what_a_clock_chose_is_replayed(fix, model, tmp_path):
    plan = tmp_path / "plan.json"
    choices = fix(model, "--tune", "--max-growth", "100MB", "--plan", plan)["choices"]
    assert (choices["by"], choices["untimed"]) == ("clock", 0)
    assert all(gain["basis"] == "measured" and gain["speedup"] > 1 for gain in choices["gains"])
    fix(model, "--plan", plan, name="again.pte")
    assert (tmp_path / "again.pte").read_bytes() == (tmp_path / "new.pte").read_bytes()
    calls = [[torch.randn(1, 32, 24, 24)]]
    assert stock.largest_error(stock.load(model), stock.load(tmp_path / "new.pte"), calls) <= 1e-4


def test_without_time_nothing_is_tuned(fix, model):
    report = fix(model, "--tune", "--tune-time", 0)
    assert (report["choices"]["untimed"], report["changed"]) == (1, False)
    assert "--tune-time" in " ".join(report["notes"])


def test_the_first_release_of_plans_is_read(fix, model, tmp_path):
    plan = tmp_path / "plan.json"
    fix(model, *EAGER, "--plan", plan)
    made = json.loads(plan.read_text())
    choice = {key: made["choices"][0][key] for key in ("method", "op")}
    layer = "convolution 3x3 [1,24,24,32] -> [1,24,24,32]"
    fields = {"modelwhy_plan": 1, "model": "m.pte", "sha256": made["sha256"], "chosen_by": "--tune"}
    fields |= {"max_growth": {"share": 3.0, "bytes": 0.0}}
    fields |= {"choices": [choice | {"layer": layer, "form": "winograd 2x1"}]}
    plan.write_bytes(b"\xef\xbb\xbf" + json.dumps(fields, indent=1).replace("\n", "\r\n").encode())
    (row,) = fix(model, "--plan", plan)["choices"]["forms"]
    assert (row["form"], row["count"]) == ("winograd 2x1", 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda plan: plan | {"sha256": "0", "model": "other.pte"},
            "the plan for other.pte, not for",
        ),
        (lambda plan: plan | {"modelwhy_plan": 2}, "version 2"),
        (lambda plan: [plan], "is not a plan"),
        (lambda plan: plan | {"choices": [plan["choices"][0] | {"form": "x"}]}, "has no form 'x'"),
        (lambda plan: plan | {"choices": [plan["choices"][0] | {"op": 900}]}, "op 900"),
        (lambda plan: plan | {"choices": [plan["choices"][0] | {"method": "m"}]}, "no method 'm'"),
        (lambda plan: plan | {"choices": plan["choices"] * 2}, "two forms"),
    ],
)
def test_a_plan_that_does_not_fit_is_refused(fix, refusal, model, tmp_path, change, cause):
    plan = tmp_path / "plan.json"
    fix(model, *EAGER, "--plan", plan)
    plan.write_text(json.dumps(change(json.loads(plan.read_text()))))
    line = refusal("fix", model, "-o", tmp_path / "other.pte", "--plan", plan)
    assert "plan.json" in line and cause in line
    assert not (tmp_path / "other.pte").exists()


def test_the_forms_of_different_passes_go_together(fix, model, tmp_path):
    plan = tmp_path / "plan.json"
    fix(model, *EAGER, "--plan", plan)
    fields, forms = json.loads(plan.read_text()), ["matmul", "winograd 5x1", "winograd 2x2 grouped"]
    fields["choices"] = [c | {"form": f} for c, f in zip(fields["choices"], forms, strict=True)]
    plan.write_text(json.dumps(fields))
    assert [row["form"] for row in fix(model, "--plan", plan)["choices"]["forms"]] == forms


def test_a_plan_replaces_no_model(refusal, model, tmp_path):
    new = tmp_path / "new.pte"
    other = tmp_path / "other.pte"
    other.write_bytes(model.read_bytes())
    assert "none.json: does not exist" in refusal("fix", model, "-o", new, "--plan", "none.json")
    for path in (model, new, other):
        assert path.name in refusal("fix", model, "-o", new, "--tune", "--plan", path)


def test_growth_is_bounded_and_buys_what_it_can(fix, tmp_path):
    model = convolutions(256, 3, 8)
    sizes = []
    for share in (100, 300):
        report = fix(model, "--target", "x86-avx2", "--max-growth", f"{share}%")
        assert report["left_out"] == [] and report["choices"]["forms"]
        sizes.append(report["after"]["file_bytes"] / report["before"]["file_bytes"])
        assert sizes[-1] <= 1 + share / 100
    assert fix(model, "--target", "arm-sme2")["choices"]["forms"] == []


def test_a_form_that_is_too_inexact_gives_way(fix, model):
    loose, strict = (fix(model, *EAGER, *more) for more in [(), ("--tolerance", 1.5e-6)])
    assert loose["max_error"] > 1.5e-6 >= strict["max_error"]
    assert strict["left_out"] == [] and strict["choices"]["forms"][0]["form"].startswith("winograd")


def test_a_target_sets_the_predicted_times(modelwhy, model):
    times = [modelwhy.json("ops", model, "--target", name) for name in ("x86-avx512", "x86-avx2")]
    assert (
        times[0]["total_ms"] == modelwhy.json("ops", model)["total_ms"] < times[1]["total_ms"] / 4
    )


def test_a_wrong_target_is_named(refusal, model, tmp_path):
    assert "did you mean 'x86-avx2'" in refusal("ops", model, "--target", "x86-avx")
    (tmp_path / "mine.json").write_text(json.dumps(json.loads(TABLE.read_text()) | {"node_us": 0}))
    assert "mine.json: node_us is 0" in refusal("ops", model, "--target", tmp_path / "mine.json")


def test_python_chooses_too(modelwhy, model, tmp_path, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    repair = api.fix(model, tmp_path / "new.pte", target=TABLE, max_growth="100MB", time=False)
    assert (repair.choices.target, repair.choices.forms[0].count) == ("eager", 3)


def test_each_report_has_the_forms(modelwhy, model, tmp_path):
    page = tmp_path / "report.html"
    text = modelwhy("fix", model, "-o", tmp_path / "new.pte", *EAGER, "--report", page).stdout
    for report in (" ".join(text.split()), page.read_text()):
        assert "convolution 3x3 [1,24,24,32]" in report and "predicted for eager" in report


def test_a_gate_takes_no_form_from_a_saved_plan(fix):
    def forward(m, x):
        gated, plain = m.split(x).chunk(2, 1)
        gate = F.interpolate(F.max_pool2d(gated, 8), scale_factor=8.0)
        return m.mix(torch.cat([plain, gate * gated], 1))

    layers = dict.fromkeys(("split", "mix"), lambda: nn.Conv2d(16, 16, 3, padding=1))
    report = fix(exported(Recipe(forward, ((1, 16, 32, 32),), layers)), "--force")
    assert "rejoined-slices" in [entry["name"] for entry in report["passes"]]
    assert report["choices"]["offered"] == 2
