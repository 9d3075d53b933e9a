import hashlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data(shared):
    return shared / "coreml"


@pytest.fixture(scope="session")
def built(cache):
    """Calls `write(folder, *arguments)` once for each version of its module; gives the folder."""

    def build(write, *arguments):
        sources = [inspect.getfile(write), Path(__file__).with_name("converting.py")]
        digest = hashlib.sha256(b"".join(Path(source).read_bytes() for source in sources))
        name = "-".join(map(str, [write.__name__, *arguments]))
        folder = cache / "coreml-tests" / digest.hexdigest()[:12] / name
        if not (folder / "done").exists():
            folder.mkdir(parents=True, exist_ok=True)
            write(folder, *arguments)
            (folder / "done").touch()
        return folder

    return build


@pytest.fixture(scope="session")
def cases(cache, shared):
    """The models of the founding cases."""
    folder = cache / "coreml"
    names = [
        "safmn.mlpackage",
        "esrgan-network.mlmodel",
        "resnet18-coreml-float.pte",
        "resnet18-coreml-int8.pte",
    ]
    names += [f"esrgan-{kind}.mlpackage" for kind in ("fixed", "range", "enumerated")]
    if not all((folder / name).exists() for name in names):
        subprocess.run(
            [sys.executable, "-B", shared / "corpus/build_coreml.py", folder], check=True
        )
    return folder


@pytest.fixture(scope="session")
def package(built):
    """A model of repairable.py, by name."""
    import repairable

    return lambda name: built(repairable.write, name) / "model.mlpackage"


@pytest.fixture
def repaired(modelwhy, package, tmp_path):
    from repairing import repair

    return lambda name, *flags, **more: repair(modelwhy, package(name), tmp_path, *flags, **more)
