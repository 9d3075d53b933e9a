"""Budgets for a .pte. Those for Core ML and for recordings are tested beside their models."""

import itertools
import json
import os
import shutil
from pathlib import Path

import pytest
import tomllib
from preloading import without_sandbox

SAVED = Path(__file__).with_name("saved") / "budget-0.1.toml"
STRICT = '[findings]\nfail_on = "medium"\n'


@pytest.fixture
def budget(tmp_path):
    return tmp_path / "budget.toml"


@pytest.fixture
def check(modelwhy, vocoder, budget):
    def call(text, *flags, model=vocoder, status=0):
        if text is not None:
            budget.write_bytes(text.encode())
        result = modelwhy("check", model, "--budget", budget, "--json", *flags, status=status)
        report = json.loads(result.stdout)
        assert report["passed"] == (status == 0) and result.stderr == ""
        return report

    return call


def values_of(report):
    return {limit["key"]: limit["value"] for limit in report["limits"]}


def test_a_first_budget_passes_and_holds_the_line(check, budget, vocoder, repaired):
    check(None, "--init", model=repaired)
    check(None, model=repaired)
    assert "accept" not in tomllib.loads(budget.read_text())
    report = check(None, status=1)
    failed = {limit["key"] for limit in report["limits"] if not limit["passed"]}
    assert {"min_delegated_share", "max_device_switches"} <= failed
    assert [found["id"] for found in report["findings"] if not found["passed"]] == ["constant-work"]


def test_a_first_budget_accepts_what_is_there_until_it_is_gone(modelwhy, check, budget, repaired):
    assert check(None, "--init")["findings"][0]["accepted"]
    assert check(None, model=repaired)["unused_acceptances"] == ["constant-work"]
    assert "no longer occurs" in modelwhy("check", repaired, "--budget", budget).stdout


def test_no_file_is_replaced_unasked(check, refusal, vocoder, budget, tmp_path):
    budget.write_text("mine")
    assert "--force" in refusal("check", vocoder, "--budget", budget, "--init")
    assert budget.read_text() == "mine"
    check(None, "--init", "--force")
    model = shutil.copy(vocoder, tmp_path)
    assert "is an input" in refusal("check", model, "--budget", model, "--init", "--force")


def test_the_figures_are_those_of_the_file(check, vocoder):
    from executorch.exir._serialize._program import deserialize_pte_binary

    (plan,) = deserialize_pte_binary(vocoder.read_bytes()).program.execution_plan
    places = [
        getattr(step.instr_args, "delegate_index", "kernel") for step in plan.chains[0].instructions
    ]
    limits = 'max_file_size = "1 GB"\nmax_planned_memory = "1 GB"\nmax_device_switches = 99'
    assert values_of(check(f"[limits]\n{limits}")) == {
        "max_file_size": vocoder.stat().st_size,
        "max_planned_memory": sum(plan.non_const_buffer_sizes),
        "max_device_switches": len(list(itertools.groupby(places))) - 1,
    }


def test_a_limit_is_exact_and_the_report_is_whole(modelwhy, check, vocoder, budget):
    size = vocoder.stat().st_size
    check(f"[limits]\nmax_file_size = {size}")
    check(f'[limits]\nmax_file_size = "{size - 1} B"\n{STRICT}', status=1)
    text = modelwhy("check", vocoder, "--budget", budget, status=1).stdout
    for words in ("Over budget: file size, constant-work.", "FAILED by 1 B", "In the source"):
        assert words in text


@pytest.mark.parametrize(
    ("written", "size"),
    [("25 MB", 25e6), ("25mb", 25e6), ("1.1 GB", 11e8), ("300 KiB", 307200), ("2 MiB", 2**21)],
)
def test_sizes_have_units(check, written, size):
    assert check(f'[limits]\nmax_file_size = "{written}"')["limits"][0]["limit"] == size


@pytest.mark.parametrize("share", ['"95%"', "0.95"])
def test_a_share_tells_a_repaired_model_from_its_source(check, repaired, share):
    check(f"[limits]\nmin_delegated_share = {share}", status=1)
    check(None, model=repaired)


def test_findings_fail_by_id_or_by_severity(check):
    check('[findings]\nforbid = ["no-delegate"]')
    check('[findings]\nforbid = ["no-delegate", "constant-work"]', status=1)
    check('[findings]\nfail_on = "high"', status=1)
    check('[findings]\nfail_on = "low"', status=1)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_accepting_keeps_the_file_and_any_reason(modelwhy, check, refusal, vocoder, budget, end):
    text = f"# ours\n{STRICT.strip()}".replace("\n", end)
    reason = 'it\'s "known" \\ 既知 \x1b[2J'
    flags = ["--accept", "constant-work", "--reason", reason]
    assert check(text, *flags)["findings"][0]["accepted"] == reason
    saved = budget.read_bytes().decode()
    assert saved.startswith(text) and saved.count("\n") == saved.count(end)
    (accepted,) = tomllib.loads(saved)["accept"]
    assert accepted.pop("max_predicted_ms") > 0
    assert accepted == {"id": "constant-work", "reason": reason}
    call = ["check", vocoder, "--budget", budget]
    assert "\x1b" not in modelwhy(*call).stdout
    assert "already" in refusal(*call, *flags)
    assert "has no finding" in refusal(*call, "--accept", "no-delegate", "--reason", "x")
    assert "go together" in refusal(*call, "--accept", "no-delegate")
    assert budget.read_bytes().decode() == saved


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            '[limits]\nmax_filesize = "1 MB"',
            ":2: there is no key 'max_filesize'; did you mean 'max_f",
        ),
        ("\n[limit]", ":2: there is no key 'limit'; did you mean 'limits'?"),
        ('max_file_size = "1 MB"', ":1: 'max_file_size' belongs under [limits]"),
        (
            '[findings]\nforbid = [\n"constant-wrok"]',
            ":3: there is no finding 'constant-wrok'; did",
        ),
        ('[findings]\nfail_on = "hihg"', ":2: there is no severity 'hihg'; did you mean 'high'?"),
        ('[findings]\nfail_on = "error"', "the choices are high, medium, low, note"),
        ('[limits]\nmax_file_size = "1,5 MB"', ":2: max_file_size must be a size like"),
        ("[limits]\nmax_file_size = 25 MB", ":2: is not TOML"),
        ("[=limits]", ":1: is not TOML"),
        ("[limits]\nmin_delegated_share = 95", ":2: min_delegated_share must be a share"),
        ("[limits]\nmin_delegated_share = nan", ":2: min_delegated_share must be a share"),
        ("[limits]\nmax_device_switches = -1", ":2: max_device_switches must be a whole"),
        ('[[accept]]\nid = "split-graph"', ":1: [[accept]] needs a key 'reason'"),
        (
            '[[accept]]\nid = "split-graph"\nreason = "x"\nmax_ops = "2"',
            ":4: max_ops must be a number",
        ),
        ('accept = ["split-graph"]', ":1: accept is a section"),
        ('[baseline]\nmodel = "a"\nmax_slowdown = 1.1', ":3: max_slowdown must be a percentage"),
        ('[baseline]\nmodel = "gone.pte"\nmax_slowdown = "1%"', "gone.pte: No such file"),
        ("schema = 3\nnew_key = 1", "newer modelwhy"),
        ("# nothing\n", "sets no limit"),
        ('[limits]\nmin_ane_share = "90%"', ":2: min_ane_share cannot apply"),
        ('[findings]\nforbid = ["fp32-compute"]', ":2: fp32-compute cannot apply"),
        ('[findings]\nforbid = ["slow-runtime"]', ":2: slow-runtime cannot apply"),
    ],
)
def test_a_wrong_budget_is_an_error(refusal, vocoder, budget, text, words):
    budget.write_text(text)
    line = refusal("check", vocoder, "--budget", budget)
    assert line.startswith(f"modelwhy: {budget}") and words in line


def test_a_missing_budget_is_an_error(refusal, vocoder, budget):
    assert "--init" in refusal("check", vocoder, "--budget", budget)


def test_a_budget_of_the_first_release_opens_however_it_was_saved(check, vocoder, tmp_path):
    (tmp_path / "released").mkdir()
    shutil.copy(vocoder, tmp_path / "released/model.pte")
    report = check(SAVED.read_text(), "--no-run")
    assert [limit["limit"] for limit in report["limits"]] == [250_000, 2**26, 0, 40]
    assert (report["slowdown"]["ratio"], report["slowdown"]["basis"]) == (1, "predicted")
    assert report["findings"][0]["accepted"] == "The next export removes weight_norm"
    assert check("\ufeff" + SAVED.read_text().replace("\n", "\r\n\r\n"), "--no-run") == report


def test_a_baseline_is_timed_in_turns(check, repaired):
    # The two are some fifty times apart, which no noise hides.
    text = f'[baseline]\nmodel = "{repaired}"\nmax_slowdown = "10%"'
    slowdown = check(text, "--threads", "1", status=1)["slowdown"]
    assert slowdown["basis"] == "measured" and slowdown["low"] > slowdown["max_ratio"] == 1.1
    assert "estimate" in check(text, "--no-run", status=1)["slowdown"]["notes"][-1]


def test_a_timing_without_a_sandbox_says_so(modelwhy, repaired, budget):
    budget.write_text(f'[baseline]\nmodel = "{repaired}"\nmax_slowdown = "10000%"')
    report = modelwhy.json(
        "check", repaired, "--budget", budget, env=os.environ | without_sandbox()
    )
    assert "Landlock" in report["model"]["unconfined"]


def test_the_budget_in_the_manual_opens(check, pytestconfig, repaired, tmp_path):
    (tmp_path / "released").mkdir()
    shutil.copy(repaired, tmp_path / "released/model.pte")
    page = (pytestconfig.rootpath / "docs/ci.md").read_text()
    check(page.split("```toml")[1].split("```")[0], "--no-run", model=repaired)
