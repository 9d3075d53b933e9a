import json

import pytest


@pytest.fixture
def budget(tmp_path):
    return tmp_path / "budget.toml"


@pytest.fixture
def split(data):
    return data / "placement-m4/in-context/band_part.mlpackage"


def test_a_first_budget_passes_in_every_format(modelwhy, cases, data, budget):
    kinds = (".mlpackage", ".mlmodelc", ".mlmodel")
    samples = [path for path in (data / "samples").glob("*/*") if path.suffix in kinds]
    assert len(samples) > 5
    for model in [*samples, cases / "safmn.mlpackage", cases / "resnet18-coreml-int8.pte"]:
        first = modelwhy.json("check", model, "--budget", budget, "--init", "--force")
        assert modelwhy.json("check", model, "--budget", budget) == first
        assert first["limits"][0]["value"] == modelwhy.json("size", model)["file_bytes"]


def test_shares_and_switches_come_from_a_recorded_plan(modelwhy, data, split, budget):
    plan = data / "placement-m4/analytics/in-context-band_part.mil"
    budget.write_text('[limits]\nmin_ane_share = "100%"\nmax_device_switches = 0')
    result = modelwhy("check", split, plan, "--budget", budget, "--json", status=1)
    share, switches = json.loads(result.stdout)["limits"]
    ops = modelwhy.json("ops", split, plan)["ops"]
    assert share["value"] == pytest.approx(sum(op["share"] for op in ops if op["device"] == "ane"))
    assert switches["value"] > 0
    assert all(row["basis"] == "planned" and not row["passed"] for row in (share, switches))


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ('[limits]\nmin_delegated_share = "90%"', "all"),
        ('[limits]\nmin_ane_share = "0%"', "cpu-gpu"),
        ('[findings]\nforbid = ["no-delegate"]', "all"),
    ],
)
def test_a_limit_that_cannot_apply_is_an_error(refusal, split, budget, text, units):
    budget.write_text(text)
    line = refusal("check", split, "--budget", budget, "--compute-units", units)
    assert f"{budget}:2: " in line and "cannot apply" in line


def test_a_slowdown_is_an_estimate(modelwhy, refusal, cases, split, budget):
    budget.write_text(f'[baseline]\nmodel = "{split}"\nmax_slowdown = "0%"')
    assert "estimate" in modelwhy("check", split, "--budget", budget).stdout
    modelwhy("check", cases / "safmn.mlpackage", "--budget", budget, status=1)
    line = refusal("check", cases / "resnet18-coreml-int8.pte", "--budget", budget)
    assert "cannot be compared" in line and "quantize" in line


def test_a_finding_without_a_time_may_not_grow(modelwhy, package, budget):
    report = modelwhy.json("check", package("pools"), "--budget", budget, "--init")
    count = len(next(one for one in report["findings"] if one["id"] == "ane-compile-risk")["ops"])
    first = budget.read_text()
    for cap, lower in [
        (f"max_ops = {count}", f"max_ops = {count - 1}"),
        ('max_severity = "medium"', 'max_severity = "low"'),
    ]:
        budget.write_text(first.replace(cap, lower))
        assert lower in " ".join(
            modelwhy("check", package("pools"), "--budget", budget, status=1).stdout.split()
        )


def test_every_function_is_guarded_and_compared(modelwhy, data, budget):
    package = data / "samples/multifunction/multifunction.mlpackage"
    functions = sorted(modelwhy.json("ops", package)["model"]["methods"])
    modelwhy("check", package, "--budget", budget, "--init")
    budget.write_text(budget.read_text() + f'[baseline]\nmodel = "{package}"\nmax_slowdown = "0%"')
    for call in (["check", package, "--budget", budget], ["compare", package, package]):
        assert sorted(method["name"] for method in modelwhy.json(*call)["methods"]) == functions
    other = functions[-1]
    budget.write_text(f'[methods."{other}"]\nmax_planned_memory = 1')
    text = modelwhy("check", package, "--budget", budget, status=1).stdout
    assert f"Over budget: planned memory of {other}." in text
