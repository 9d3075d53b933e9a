import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the tests of it would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


class Tool:
    """The built executable, run as a user would."""

    path = Path(os.environ.get("MODELWHY", ROOT / "build/release/modelwhy"))

    def __call__(self, *arguments, status=0, **options):
        command = [self.path, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)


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
def cache():
    return Path(os.environ.get("MODELWHY_CACHE", Path.home() / ".cache/modelwhy"))


@pytest.fixture(scope="session")
def shared():
    """Reference models and recorded data, which are not part of the repository."""
    folder = Path(os.environ.get("MODELWHY_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"{folder} is missing")
    return folder
