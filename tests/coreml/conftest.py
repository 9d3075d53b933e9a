import inspect
from pathlib import Path

import pytest
from export_cache import code_in, made_once


@pytest.fixture(scope="session")
def data(shared):
    return shared / "coreml"


@pytest.fixture(scope="session")
def built():
    """Calls `write(folder, *arguments)` once for each version of its module; gives the folder."""

    def build(write, *arguments):
        code = code_in(Path(inspect.getfile(write)), Path(__file__).with_name("converting.py"))
        recipe = code + repr((write.__name__, arguments))
        return made_once("coreml", recipe, lambda folder: write(folder, *arguments))

    return build


@pytest.fixture(scope="session")
def cases(shared):
    """The models of the founding cases."""
    from corpus import built_by

    return built_by(shared / "corpus/build_coreml.py")


@pytest.fixture(scope="session")
def package(built):
    """A model of repairable.py, by name."""
    import repairable

    return lambda name: built(repairable.write, name) / "model.mlpackage"


@pytest.fixture
def repaired(modelwhy, package, tmp_path):
    from repairing import repair

    return lambda name, *flags, **more: repair(modelwhy, package(name), tmp_path, *flags, **more)
