"""Budgets for files with several methods."""

import json
import shutil
from pathlib import Path

import pytest
import recording
import tomllib
import torch
from exporting import Recipe, exported
from two_methods import two_methods

SAVED = Path(__file__).with_name("saved")
STRICT = '[findings]\nfail_on = "medium"\n'


@pytest.fixture(scope="module")
def small():
    return two_methods()


@pytest.fixture(scope="module")
def large():
    return two_methods(1024)


@pytest.fixture
def budget(tmp_path):
    return tmp_path / "budget.toml"


@pytest.fixture
def check(modelwhy, budget):
    def call(*arguments, status=0):
        flags = "--budget", budget, "--json", "--with-text"
        return json.loads(modelwhy("check", *arguments, *flags, status=status).stdout)

    return call


def verdicts(report):
    return [(method["name"], method["passed"]) for method in report["methods"]]


def baseline(path):
    return f'schema = 2\n[baseline]\nmodel = "{path}"\nmax_slowdown = "10%"\n'


def test_a_first_budget_guards_each_method_tightly(check, budget, small, large):
    from executorch.exir._serialize._program import deserialize_pte_binary

    first = check(small, "--init")
    assert check(small)["methods"] == first["methods"]
    limits = {one["name"]: {row["key"]: row for row in one["limits"]} for one in first["methods"]}
    for plan in deserialize_pte_binary(small.read_bytes()).program.execution_plan:
        memory = limits[plan.name]["max_planned_memory"]
        assert memory["value"] == sum(plan.non_const_buffer_sizes)
        assert memory["value"] <= memory["limit"] < 1.16 * memory["value"]
    assert {one["method"] for one in tomllib.loads(budget.read_text())["accept"]} == {"encode"}

    report = check(large, status=1)
    assert verdicts(report) == [("encode", False), ("forward", True)]
    assert "planned memory of encode" in report["summary"]
    assert all(one["outgrown"] for one in report["findings"] if one["accepted"])
    assert all(row["passed"] for row in report["limits"])  # of the file and of forward
    narrowed = check(large, "--method", "forward")
    assert (narrowed["unguarded_methods"], narrowed["unused_acceptances"]) == (["encode"], [])


@pytest.mark.parametrize(
    ("name", "flags", "other"),
    [("default", [], "encode"), ("encode", ["--method", "encode"], "forward")],
)
def test_a_budget_of_the_first_schema_keeps_its_one_method(
    check, budget, small, large, name, flags, other
):
    shutil.copy(SAVED / f"budget-1-{name}.toml", budget)  # as --init of release 0.1 wrote them
    report = check(small, *flags)
    assert len(report["limits"]) == len(tomllib.loads(budget.read_text())["limits"])
    assert report["unguarded_methods"] == [other] and report["unused_acceptances"] == []
    assert f"and not {other}" in report["text"] and "schema = 2" in report["notes"][0]
    check(large, *flags, status=int(name == "encode"))
    budget.write_text(budget.read_text().replace("schema = 1", "schema = 2"))
    assert ("encode", False) in verdicts(check(large, status=1))


def test_a_budget_without_a_schema_is_of_the_first_unless_it_names_methods(check, budget, small):
    budget.write_text(STRICT)
    assert check(small)["unguarded_methods"] == ["encode"]
    budget.write_text(STRICT + "[methods.forward]\nmax_device_switches = 0")
    assert verdicts(check(small, status=1)) == [("encode", False), ("forward", True)]


def test_a_finding_is_accepted_only_where_it_is(check, refusal, budget, small):
    budget.write_text("schema = 2\n" + STRICT)
    (found,) = {one["id"] for one in check(small, status=1)["findings"] if not one["passed"]}
    flags = "--accept", found, "--reason", "known"
    check(small, *flags)
    assert "already" in refusal("check", small, "--budget", budget, *flags)
    report = check(two_methods(second="embed"), status=1)
    assert f"{found} in embed" in report["summary"]
    assert "is accepted in encode, but no longer occurs" in " ".join(report["text"].split())


def test_no_method_may_get_slower_nor_the_workload(check, budget, small, large):
    budget.write_text(baseline(small))
    assert check(large, "--no-run", status=1)["summary"] == "Over budget: slowdown of encode."
    lenient = baseline(small) + '[methods.encode]\nmax_slowdown = "900%"\n'
    budget.write_text(lenient)
    assert check(large, "--no-run")["workload"]["slowdown"] is None
    budget.write_text(lenient + "[calls]\nencode = 1\nforward = 2\n")
    assert check(large, "--no-run", status=1)["summary"] == "Over budget: slowdown of all calls."
    check(large, "--no-run", "--calls", "encode=1,forward=100000")
    budget.write_text(baseline(two_methods(second="embed")))
    assert "not compared: encode" in check(large, "--no-run")["notes"][0]


def test_recordings_state_the_workload(check, refusal, budget, small, tmp_path):
    calls = [("encode", [torch.randn(128, 512)]), *[("forward", [torch.randn(64, 256)])] * 3] * 6
    raw = recording.record(small, tmp_path / "raw.etdump", calls, tensor_bytes=0)
    recording.retimed(raw, tmp_path / "old.etdump", lambda *_: 1)
    new = recording.retimed(raw, tmp_path / "new", lambda _, call: 1 if (call or 0) % 4 else 2)
    budget.write_text(baseline(small) + 'evidence = ["old.etdump"]')
    report = check(small, new, status=1)
    encode, forward = (one["slowdown"] for one in report["methods"])
    assert (encode["ratio"], forward["ratio"]) == pytest.approx((2, 1))
    after, before = (
        encode["time_ms"][side] + 3 * forward["time_ms"][side] for side in ("after", "before")
    )
    assert report["workload"]["source"] == "recorded"
    assert report["workload"]["slowdown"]["ratio"] == pytest.approx(after / before)
    once = recording.record(small, tmp_path / "once", calls[:4] + calls[1:4], tensor_bytes=0)
    report = check(small, recording.retimed(once, once, lambda *_: 1), status=3)
    assert verdicts(report) == [("encode", False), ("forward", True)]
    assert "five later calls of encode" in " ".join(report["text"].split())
    (broken := tmp_path / "broken.etdump").write_bytes(raw.read_bytes()[:40])
    assert "broken.etdump" in refusal("check", small, broken, "--budget", budget)


def running_sum(m, x):
    return x.cumsum(0)


def test_a_budget_keeps_its_calls_and_shapes(check, budget):
    model = exported(Recipe(running_sum, ((0, 65536),), dynamic=((0,),)))
    first = check(model, "--init", "--shape", "0=3x65536", "--calls", "forward=7")
    written = tomllib.loads(budget.read_text())
    assert (written["shapes"], written["calls"]) == ({"0": [3, 65536]}, {"forward": 7})
    again = check(model)
    assert all(again[key] == first[key] for key in ("model", "methods", "findings"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[methods.encod]\nmax_device_switches = 1", "no method 'encod'; did you mean 'encode'?"),
        (STRICT + "[calls]\ndecode = 2", ":3: "),
        (STRICT + "[calls]\nencode = 0", ":4: the calls of encode must be a whole number"),
        (STRICT + '[shapes]\nx = "1x2"', ":4: the shape of x must be a list"),
        ("[methods.encode]\nmax_file_size = 1", ":2: 'max_file_size' belongs under [limits]"),
        ('[methods.encode]\nmax_slowdown = "1%"', ":2: max_slowdown needs a [baseline]"),
        ("[methods]\nmax_device_switches = 1", "write it as [methods.NAME]"),
        ("schema = 1\n[methods.encode]\nmax_device_switches = 1", "needs schema = 2"),
        ('[methods.encode]\nmin_ane_share = "1%"', "cannot apply to encode of"),
    ],
)
def test_a_wrong_budget_for_methods_is_an_error(refusal, small, budget, text, words):
    budget.write_text(text)
    line = refusal("check", small, "--budget", budget)
    assert line.startswith(f"modelwhy: {budget}") and words in line
