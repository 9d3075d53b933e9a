import sys

import pytest

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture(scope="session")
def vocoder(pytestconfig):
    return pytestconfig.rootpath / "examples/vocoder.pte"
