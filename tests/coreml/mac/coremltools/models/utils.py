import os

from .. import _script


def compile_model(model, destination_path=None):
    assert model.endswith((".mlpackage", ".mlmodel")) and os.path.exists(model)
    assert destination_path.endswith(".mlmodelc")
    _script.happen("compile")
    os.mkdir(destination_path)
    return destination_path
