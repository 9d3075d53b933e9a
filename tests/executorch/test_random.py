"""A few of the programs of random_campaign.py."""

import json
import subprocess
import sys
from pathlib import Path

PROGRAMS = 40


def test_random_programs_keep_their_outputs(tmp_path):
    script, results = Path(__file__).with_name("random_campaign.py"), tmp_path / "results.jsonl"
    command = [sys.executable, "-B", script, "0", str(PROGRAMS), results]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    outcomes = [json.loads(line)["outcome"] for line in results.read_text().splitlines()]
    assert outcomes.count("sound") >= 0.75 * PROGRAMS
