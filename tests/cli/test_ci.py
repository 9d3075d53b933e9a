"""The rule of tests/conftest.py that CI may not skip a test for want of data."""

import os
import subprocess
import sys

import pytest
from export_cache import ROOT


@pytest.mark.parametrize(("ci", "outcome"), [("", "1 skipped"), ("true", "1 error")])
def test_missing_data_fails_only_in_ci(tmp_path, ci, outcome):
    (tmp_path / "test_it.py").write_text("def test_it(shared): pass")
    variables = {"CI": ci, "MODELWHY_SHARED": str(tmp_path / "missing")}
    variables["PYTHONPATH"] = f"{ROOT}/tests:{ROOT}/benchmarks"
    command = [sys.executable, "-m", "pytest", "-p", "conftest"]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
    )
    assert outcome in result.stdout.splitlines()[-1]
