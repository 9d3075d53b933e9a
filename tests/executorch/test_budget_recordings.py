"""Budgets that rest on recordings, or meet a backend that does not run here."""

import json
import re
from pathlib import Path

import causes
import modelwhy as api
import pytest
import recording
from exporting import Recipe, exported

BASELINE = '[baseline]\nmodel = "{}"\nmax_slowdown = "10%"\n'


@pytest.mark.parametrize(
    ("calls_ms", "status"),
    [
        ([1.05] * 6, 0),
        ([1.3] * 6, 1),
        ([0.5] * 6, 0),
        ([1, 0.7, 1.45, 1.45, 1.45, 2], 3),
        ([1, 0.5, 1, 1, 1, 2], 3),
        ([1, 0.2, 0.5, 0.5, 0.5, 0.9], 0),
    ],
)
def test_a_slowdown_passes_or_fails_only_beyond_its_noise(
    modelwhy, stack, stack_dump, tmp_path, calls_ms, status
):
    recording.retimed(stack_dump, tmp_path / "old.etdump", lambda _, call: 1)
    new = recording.retimed(stack_dump, tmp_path / "new", lambda _, call: calls_ms[call or 0])
    budget = tmp_path / "budget.toml"
    budget.write_text(BASELINE.format(stack) + 'evidence = ["old.etdump"]')
    result = modelwhy("check", new, stack, "--budget", budget, "--json", status=status)
    report = json.loads(result.stdout)
    assert report["slowdown"]["ratio"] == pytest.approx(calls_ms[3])
    for part in (report, report["slowdown"]):
        assert (part["passed"], part["undecided"]) == (status == 0, status == 3)


def test_cannot_tell_is_said_and_yields_to_a_failure(
    modelwhy, stack, stack_dump, tmp_path, monkeypatch
):
    recording.retimed(stack_dump, tmp_path / "old.etdump", lambda _, call: 1)
    new = recording.retimed(stack_dump, tmp_path / "new", lambda _, call: 0.5 * 1.5 ** (call or 0))
    text = BASELINE.format(stack) + 'evidence = ["old.etdump"]\n'
    (budget := tmp_path / "budget.toml").write_text(text)
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    result = api.check(stack, new, budget=budget)
    assert not result and result.undecided
    assert "Cannot tell" in str(result) and "FAILED" not in str(result)
    budget.write_text(text + "[limits]\nmax_file_size = 1")
    assert (
        "Over budget: file size."
        in modelwhy("check", stack, new, "--budget", budget, status=1).stdout
    )


def test_many_calls_pass_although_they_vary(modelwhy, vocoder, tmp_path):
    profile = json.loads((Path(__file__).with_name("saved") / "profile-1.json").read_text())
    profile["call_ms"] = {"median": 100, "low": 85, "high": 120}
    saved, budget = tmp_path / "saved.json", tmp_path / "b.toml"
    budget.write_text(BASELINE.format(vocoder) + 'evidence = ["saved.json"]')
    for calls, status in ((6, 3), (200, 0)):
        saved.write_text(json.dumps(profile | {"calls": calls}))
        modelwhy("check", vocoder, saved, "--budget", budget, status=status)


def chain(m, x):
    return (x**3).cumsum(-1).flip(0)


def test_an_accepted_finding_may_not_grow(modelwhy, tmp_path):
    small, large = (exported(Recipe(chain, ((rows, 512),))) for rows in (256, 2048))
    budget = tmp_path / "budget.toml"
    found = [
        entry["id"]
        for entry in modelwhy.json("check", small, "--budget", budget, "--init")["findings"]
        if entry["accepted"]
    ]
    first = re.sub(r"\[limits\][^[]*", "", budget.read_text())
    budget.write_text('[findings]\nfail_on = "note"\n')
    modelwhy(
        "check",
        small,
        "--budget",
        budget,
        "--accept",
        found[0],
        "--reason",
        "known",
        status=int(len(found) > 1),
    )
    for text in (budget.read_text(), first):
        budget.write_text(text)
        report = json.loads(
            modelwhy("check", large, "--budget", budget, "--json", "--with-text", status=1).stdout
        )
        assert "is over max_predicted_ms" in report["findings"][0]["outgrown"]
        assert "Accepted, but grown" in report["text"]
    modelwhy("check", small, "--budget", budget)
    budget.write_text(re.sub(r"max_predicted_ms.*", "", first))  # as the first release wrote it
    modelwhy("check", large, "--budget", budget)


def test_a_recorded_cost_may_not_grow(modelwhy, vocoder, tmp_path):
    profile = json.loads((Path(__file__).with_name("saved") / "profile-1.json").read_text())
    saved, budget = tmp_path / "saved.json", tmp_path / "budget.toml"
    saved.write_text(json.dumps(profile))
    modelwhy("check", vocoder, saved, "--budget", budget, "--init")
    for row in profile["ops"]:
        row["time_ms"] *= 2
    saved.write_text(json.dumps(profile | {"total_ms": 2 * profile["total_ms"]}))
    assert (
        "max_measured_ms" in modelwhy("check", vocoder, saved, "--budget", budget, status=1).stdout
    )


def test_a_share_comes_from_the_recording(modelwhy, refusal, stack, stack_dump, tmp_path):
    budget = tmp_path / "budget.toml"
    budget.write_text('[limits]\nmin_delegated_share = "50%"')
    for node_ms, status in ((100, 0), (0.01, 1)):
        dump = recording.retimed(
            stack_dump, tmp_path / "dump", lambda event, _, ms=node_ms: 1 if event.name else ms
        )
        assert (
            "measured" in modelwhy("check", stack, dump, "--budget", budget, status=status).stdout
        )
    assert "give its model too" in refusal("check", dump, "--budget", budget)


def test_the_time_in_a_closed_delegate_is_not_guessed(modelwhy, refusal, tmp_path):
    whole, cut = (causes.path_of(name) for name in ("vulkan_whole", "vulkan_with_blocked_op"))
    budget = tmp_path / "budget.toml"
    modelwhy("check", whole, "--budget", budget, "--init")
    assert (
        "device switches"
        in modelwhy("check", cut, "--budget", budget, status=1)
        .stdout.split("Over budget")[1]
        .splitlines()[0]
    )
    for text in ('[limits]\nmin_delegated_share = "50%"', BASELINE.format(whole)):
        budget.write_text(text)
        assert "VulkanBackend" in refusal("check", whole, "--budget", budget)
        assert "cannot be predicted" in refusal("check", whole, "--budget", budget, "--no-run")
