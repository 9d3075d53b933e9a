"""Runs a Core ML model on a Mac for modelwhy, through coremltools' public API.

  {"do": "machine"}                              ->  {machine}      null if this is no Mac
  {"do": "start", memory, home}                  ->  {unconfined, coremltools}
  {"do": "compile", copy, compiled}              ->  {ms}           null if it was compiled already
  {"do": "load", compiled, units, function, has_functions}  ->  {ms}
  {"do": "inputs", inputs, stateful}             ->  {}
  {"do": "call"}                                 ->  {ms}
  {"do": "calls", budget_ms, most}               ->  {ms: [...]}
  {"do": "plan", compiled, units, function}      ->  {ops: [...]}

`start` imports coremltools and enters the sandbox. All paths lie in the runner's home.
An input is {name, shape, kind, file}, where the kind is "float", "int" or "image", and `file` is an
.npy of its value, or empty.
"""

from __future__ import annotations  # for the Python 3.9 that comes with macOS

import importlib
import os
import platform
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

from confining import confine
from serving import Message, serve

UNITS = {"all": "ALL", "cpu-ane": "CPU_AND_NE", "cpu-gpu": "CPU_AND_GPU", "cpu": "CPU_ONLY"}
DEVICES = {
    "MLNeuralEngineComputeDevice": "ane",
    "MLGPUComputeDevice": "gpu",
    "MLCPUComputeDevice": "cpu",
}


def timed(action: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    result = action()
    return result, (time.perf_counter() - start) * 1000


def made_up(shape: list[int], kind: str) -> Any:
    import numpy as np

    if kind == "int":
        return np.ones(shape, np.int32)  # a valid index, and a mask that is on
    values = np.random.default_rng(0).random(shape, np.float32)
    return (values * 255).astype(np.uint8) if kind == "image" else values


def feature_of(array: Any, kind: str) -> Any:
    if kind != "image":
        return array.astype("int32" if kind == "int" else "float32", order="C")
    from PIL import Image

    if array.ndim == 4:  # [1, channels, height, width], as modelwhy shows an image
        array = array[0, 0] if array.shape[1] == 1 else array[0].transpose(1, 2, 0)
    is_float_gray = array.ndim == 2 and array.dtype.kind == "f"
    return Image.fromarray(array.astype("float32" if is_float_gray else "uint8", order="C"))


def operations_in(block: Any) -> Iterator[Any]:
    for operation in block.operations:
        if operation.operator_name != "const":
            yield operation
        for inner in operation.blocks:
            yield from operations_in(inner)


def placed(op_type: str | None, name: str | None, usage: Any, cost: Any = None) -> Message:
    def id_of(device: Any) -> str:
        return DEVICES[type(device).__name__]

    return {
        "type": op_type,
        "name": name,
        "device": usage and id_of(usage.preferred_compute_device),
        "supported": usage and [id_of(device) for device in usage.supported_compute_devices],
        "share": cost and cost.weight,
    }


def planned_ops(plan: Any, structure: Any, function: str) -> Iterator[Message]:
    if structure.program:
        functions = structure.program.functions
        for op in operations_in(functions[function if function in functions else "main"].block):
            yield placed(
                op.operator_name,
                op.outputs[0].name if op.outputs else None,
                plan.get_compute_device_usage_for_mlprogram_operation(op),
                plan.get_estimated_cost_for_mlprogram_operation(op),
            )
    elif structure.neuralnetwork:
        for layer in structure.neuralnetwork.layers:
            usage = plan.get_compute_device_usage_for_neuralnetwork_layer(layer)
            yield placed(None, layer.name, usage)  # its type is not one of MIL's
    elif structure.pipeline:
        for _, stage in structure.pipeline.sub_models:
            yield from planned_ops(plan, stage, function)


def require_native_library() -> None:
    """Without it coremltools imports, and then fails at each load as if the model were at fault."""
    try:
        importlib.import_module("coremltools.libcoremlpython")
    except ImportError as error:
        raise ImportError(
            f"its native library libcoremlpython is missing or broken ({error}). Install a wheel, "
            "in an older Python if yours has none: "
            "pip install --force-reinstall --only-binary coremltools coremltools"
        ) from error


class Session:
    """Each method answers the request of its name."""

    def machine(self, _: Message) -> Message:
        if platform.system() != "Darwin":
            return {"machine": None}
        sysctl = shutil.which("sysctl") or "/usr/sbin/sysctl"
        chip = subprocess.check_output([sysctl, "-n", "machdep.cpu.brand_string"], text=True)
        return {"machine": f"{chip.strip()}, macOS {platform.mac_ver()[0]}"}

    def start(self, request: Message) -> Message:
        """The sandbox of macOS binds the threads that an import has started, so it comes last."""
        import coremltools.models.compute_plan

        require_native_library()
        self.ct = coremltools
        # It starts `sw_vers` when it first needs the release of macOS, and keeps the answer.
        getattr(coremltools.models.utils, "_macos_version", tuple)()
        unconfined = confine(request, ["coremltools"])
        return {"unconfined": unconfined, "coremltools": coremltools.__version__}

    def compile(self, request: Message) -> Message:
        copy, compiled = request["copy"], request["compiled"]
        if copy.endswith(".mlmodelc"):
            os.rename(copy, compiled)
            return {"ms": None}
        return {"ms": timed(lambda: self.ct.models.utils.compile_model(copy, compiled))[1]}

    def load(self, request: Message) -> Message:
        self.model, ms = timed(
            lambda: self.ct.models.CompiledMLModel(
                request["compiled"],
                compute_units=self.ct.ComputeUnit[UNITS[request["units"]]],
                function_name=request["function"] if request["has_functions"] else None,
            )
        )
        return {"ms": ms}

    def inputs(self, request: Message) -> Message:
        import numpy as np

        self.features = {}
        for entry in request["inputs"]:
            file, kind = entry["file"], entry["kind"]
            array = np.load(file) if file else made_up(entry["shape"], kind)
            self.features[entry["name"]] = feature_of(array, kind)
        self.state = self.model.make_state() if request["stateful"] else None
        return {}

    def call(self, _: Message) -> Message:
        return {"ms": timed(lambda: self.model.predict(self.features, state=self.state))[1]}

    def calls(self, request: Message) -> Message:
        deadline = time.perf_counter() + request["budget_ms"] / 1000
        times = [self.call(request)["ms"]]
        while len(times) < request["most"] and time.perf_counter() < deadline:
            times.append(self.call(request)["ms"])
        return {"ms": times}

    def plan(self, request: Message) -> Message:
        plan = self.ct.models.compute_plan.MLComputePlan.load_from_path(
            request["compiled"], compute_units=self.ct.ComputeUnit[UNITS[request["units"]]]
        )
        ops = list(planned_ops(plan, plan.model_structure, request["function"]))
        if not any(op["device"] for op in ops):
            raise LookupError("Core ML gave no op a device")
        return {"ops": ops}


if __name__ == "__main__":
    session = Session()
    serve(lambda request, _: getattr(session, request["do"])(request))
