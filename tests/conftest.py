import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from export_cache import ROOT, SHARED


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the tests of it would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI nothing may be missing. Only a `skipif`, which names a platform, may skip a test."""
    report = yield
    is_for_elsewhere = any(mark.args[0] for mark in item.iter_markers("skipif"))
    if report.skipped and os.environ.get("CI") and not is_for_elsewhere:
        report.outcome, report.longrepr = "failed", f"CI may not skip this. {report.longrepr[2]}"
    return report


class Tool:
    """The built executable, run as a user would."""

    path = Path(os.environ.get("MODELWHY", ROOT / "build/release/modelwhy"))

    def __call__(self, *arguments, status=0, may_drop_pass=False, **options):
        command = [self.path, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert result.returncode == status, result.stdout + result.stderr
        # `fix` goes on without a pass that fails its check, which would hide the pass's fault.
        assert may_drop_pass or "the check failed:" not in " ".join(result.stdout.split())
        # So it does past an op on which a pass throws.
        assert "a bug to report" not in " ".join(result.stdout.split())
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="session")
def modelwhy():
    return Tool()


@pytest.fixture(scope="session")
def refusal(modelwhy):
    """The one line that a call which must fail prints."""

    def call(*arguments, status=2, **options):
        result = modelwhy(*arguments, status=status, **options)
        assert result.stdout == ""
        (line,) = result.stderr.splitlines()
        return line

    return call


@pytest.fixture(scope="session")
def left_out(modelwhy):
    """The one warning of `ops` about evidence that it could not use."""

    def call(*arguments):
        result = modelwhy("ops", *arguments, "--json")
        (warning,) = json.loads(result.stdout)["model"]["warnings"]
        (line,) = result.stderr.splitlines()
        assert all(text.endswith("The report leaves that file out") for text in (warning, line))
        return warning

    return call


@pytest.fixture(scope="session")
def shared():
    """Reference models and recorded data, which are not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip(f"{SHARED} is missing")
    return SHARED
