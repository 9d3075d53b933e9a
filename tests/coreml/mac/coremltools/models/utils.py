import functools
import os
import pathlib
import subprocess

from .. import _script


@functools.lru_cache
def _macos_version():
    subprocess.run(["true"], check=True)  # the real one starts sw_vers
    return 15, 3


def compile_model(model, destination_path=None):
    assert _macos_version()
    assert model.endswith((".mlpackage", ".mlmodel")) and os.path.exists(model)
    assert destination_path.endswith(".mlmodelc")
    _script.happen("compile")
    os.mkdir(destination_path)
    spec = b"".join(file.read_bytes() for file in pathlib.Path(model).rglob("*.mlmodel"))
    pathlib.Path(destination_path, "spec").write_bytes(spec)
    return destination_path
