"""A few of the programs of random_campaign.py, and those that have found a fault."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = 40
# Other faults have tests beside those of their passes.
MENDED = {
    "a branch returns a copy": 778,
    "only the other branch fixes a size": 1010,
    "an fp16 transposed convolution": 1169,
    "a loop's result": 1587,
    "an instance norm of a blank image": 697,
}


def outcomes_of(first, end, folder):
    script, results = Path(__file__).with_name("random_campaign.py"), folder / "results.jsonl"
    command = [sys.executable, "-B", script, str(first), str(end), results]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    return [json.loads(line)["outcome"] for line in results.read_text().splitlines()]


def test_random_programs_keep_their_outputs(tmp_path):
    assert outcomes_of(0, PROGRAMS, tmp_path).count("sound") >= 0.75 * PROGRAMS


@pytest.mark.parametrize("seed", MENDED.values(), ids=MENDED)
def test_a_program_that_found_a_fault(tmp_path, seed):
    assert outcomes_of(seed, seed + 1, tmp_path) == ["sound"]
