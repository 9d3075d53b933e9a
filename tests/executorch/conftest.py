import subprocess
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("rewrites", "stock")


@pytest.fixture(scope="session")
def vocoder():
    return Path(__file__).resolve().parents[2] / "examples/vocoder.pte"


@pytest.fixture(scope="session")
def corpus(shared, cache):
    """Gives the path of a reference model, which is exported on first use."""

    def path_of(name):
        path = cache / "corpus" / f"{name}.pte"
        if not path.exists():
            command = [sys.executable, "-B", shared / "corpus/build.py", path.parent, name]
            subprocess.run(command, check=True, capture_output=True)
        return path

    return path_of
