"""Plans each relu for the CPU, and all else for the best device allowed, at equal costs."""

from dataclasses import make_dataclass as _make_dataclass

from .. import _script
from . import compute_device as _devices


def _record(fields):
    return _make_dataclass("Record", fields.split())


MLModelStructure = _record("neuralnetwork program pipeline")
MLModelStructureNeuralNetwork = _record("layers")
MLModelStructureNeuralNetworkLayer = _record("name")
MLModelStructurePipeline = _record("sub_models")
MLModelStructureProgram = _record("functions")
MLModelStructureProgramFunction = _record("block")
MLModelStructureProgramBlock = _record("operations")
MLModelStructureProgramOperation = _record("operator_name outputs blocks")
MLModelStructureProgramNamedValueType = _record("name")
MLComputePlanDeviceUsage = _record("preferred_compute_device supported_compute_devices")
MLComputePlanCost = _record("weight")


def _structure(model):
    if "stages" in model:
        stages = [(f"model{i}", _structure(stage)) for i, stage in enumerate(model["stages"])]
        return MLModelStructure(None, None, MLModelStructurePipeline(stages))
    if "layers" in model:
        layers = [MLModelStructureNeuralNetworkLayer(name) for name in model["layers"]]
        return MLModelStructure(MLModelStructureNeuralNetwork(layers), None, None)
    functions = {
        name: MLModelStructureProgramFunction(
            MLModelStructureProgramBlock([_operation(*op) for op in ops])
        )
        for name, ops in model["functions"].items()
    }
    return MLModelStructure(None, MLModelStructureProgram(functions), None)


def _operation(op_type, outputs):
    name = op_type if op_type == "const" else f"ios18.{op_type}"
    values = [MLModelStructureProgramNamedValueType(output) for output in outputs]
    return MLModelStructureProgramOperation(name, values, [])


class MLComputePlan:
    @classmethod
    def load_from_path(cls, path, compute_units=_script.ComputeUnit.ALL):
        _script.happen("plan", compute_units, path=path)
        plan = cls()
        plan._devices = [_devices.MLCPUComputeDevice()]
        if compute_units.name in ("ALL", "CPU_AND_GPU"):
            plan._devices.append(_devices.MLGPUComputeDevice())
        if compute_units.name in ("ALL", "CPU_AND_NE"):
            plan._devices.append(_devices.MLNeuralEngineComputeDevice())
        return plan

    @property
    def model_structure(self):
        return _structure(_script.script()["model"])

    def get_compute_device_usage_for_mlprogram_operation(self, operation):
        if "const" in operation.operator_name:
            return None
        best = self._devices[0 if operation.operator_name == "ios18.relu" else -1]
        return MLComputePlanDeviceUsage(best, self._devices)

    def get_compute_device_usage_for_neuralnetwork_layer(self, layer):
        return MLComputePlanDeviceUsage(self._devices[-1], self._devices)

    def get_estimated_cost_for_mlprogram_operation(self, operation):
        return None if "const" in operation.operator_name else MLComputePlanCost(0.125)
