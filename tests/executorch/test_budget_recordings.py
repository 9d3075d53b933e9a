"""Budgets that rest on recordings, or meet a backend that does not run here."""

import json

import causes
import pytest
import recording

BASELINE = '[baseline]\nmodel = "{}"\nmax_slowdown = "10%"\n'


@pytest.mark.parametrize(
    ("calls_ms", "status"),
    [([1.05] * 6, 0), ([1.3] * 6, 1), ([1, 0.9, 1.3, 1.3, 1.3, 1.6], 0), ([0.5] * 6, 0)],
)
def test_only_a_slowdown_beyond_noise_fails(
    modelwhy, stack, stack_dump, tmp_path, calls_ms, status
):
    recording.retimed(stack_dump, tmp_path / "old.etdump", lambda _, call: 1)
    new = recording.retimed(stack_dump, tmp_path / "new", lambda _, call: calls_ms[call or 0])
    budget = tmp_path / "budget.toml"
    budget.write_text(BASELINE.format(stack) + 'evidence = ["old.etdump"]')
    result = modelwhy("check", new, stack, "--budget", budget, "--json", status=status)
    assert json.loads(result.stdout)["slowdown"]["ratio"] == pytest.approx(calls_ms[3])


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
