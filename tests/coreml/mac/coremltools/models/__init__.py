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
        # Core ML keeps what it makes of a model here, by the model's path, and never removes it.
        cache = os.path.expanduser(f"~/Library/Caches/python/com.apple.e5rt.e5bundlecache/{path}")
        details = {"path": path, "function": function_name, "cached": os.path.isdir(cache)}
        os.makedirs(cache, exist_ok=True)
        _script.happen("load", compute_units, readable=_script.readable(), **details)
        self._units = compute_units
        self._has_run = False
        self._call_s = _script.script().get("call_s", 0)
        for op_type, factor in _script.script().get("faster_with", {}).items():
            self._call_s /= factor if _script.has_op(path, op_type) else 1

    def make_state(self):
        return "a state"

    def predict(self, data, state=None):
        if not self._has_run:
            features = {name: _described(value) for name, value in data.items()}
            _script.happen("predict", self._units, features=features, state=state)
        else:
            time.sleep(self._call_s)
        self._has_run = True
        return {}


def _described(value):
    if hasattr(value, "mode"):
        return [value.mode, list(value.size)]
    return [str(value.dtype), list(value.shape), float(value.max())]
