import os
import time

from .. import _script
from . import utils as utils


class CompiledMLModel:
    def __init__(
        self,
        path,
        compute_units=_script.ComputeUnit.ALL,
        function_name=None,
        optimization_hints=None,
        asset=None,
    ):
        assert isinstance(path, str) and path.endswith(".mlmodelc") and os.path.isdir(path)
        _script.happen("load", compute_units, path=path, function=function_name)
        self._units = compute_units
        self._has_run = False

    def make_state(self):
        return "a state"

    def predict(self, data, state=None):
        if not self._has_run:
            features = {name: _described(value) for name, value in data.items()}
            _script.happen("predict", self._units, features=features, state=state)
        else:
            time.sleep(_script.script()["call_s"])
        self._has_run = True
        return {}


def _described(value):
    if hasattr(value, "mode"):
        return [value.mode, list(value.size)]
    return [str(value.dtype), list(value.shape), float(value.max())]
