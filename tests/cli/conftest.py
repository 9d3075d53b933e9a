import pytest


@pytest.fixture(scope="session")
def vocoder(pytestconfig):
    return pytestconfig.rootpath / "examples/vocoder.pte"


@pytest.fixture(scope="session")
def repaired(modelwhy, vocoder, tmp_path_factory):
    path = tmp_path_factory.mktemp("repaired") / "fast.pte"
    modelwhy("fix", vocoder, "-o", path, "--no-time")
    return path
