"""Models and exports given as text, so that a test can paste in the very words of a remedy."""

from dataclasses import dataclass

import stock
import torch
import torch.nn.functional as F
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
from executorch.exir.passes import MemoryPlanningPass
from export_cache import code_of
from exporting import cached
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

# What any export script has imported.
NAMES = {
    "torch": torch,
    "F": F,
    "nn": nn,
    "randn": torch.randn,
    "ExecutorchBackendConfig": exir.ExecutorchBackendConfig,
    "MemoryPlanningPass": MemoryPlanningPass,
    "XnnpackPartitioner": XnnpackPartitioner,
    "to_edge": exir.to_edge,
    "to_edge_transform_and_lower": exir.to_edge_transform_and_lower,
}


def values_of(text, **names):
    return eval(f"dict({text})", {**NAMES, **names})


class Scripted(nn.Module):
    def __init__(self, script):
        super().__init__()
        self.lines = script.forward
        self.input_names = list(values_of(script.inputs, step=0))
        members = values_of(script.members)
        self.member_names = list(members)
        for name, member in members.items():
            (self.register_buffer if torch.is_tensor(member) else self.add_module)(name, member)

    def forward(self, *inputs):
        names = {**NAMES, "self": self, **dict(zip(self.input_names, inputs, strict=True))}
        names |= {name: getattr(self, name) for name in self.member_names}
        exec(self.lines, names)
        return names["out"]


class Export(dict):
    """The variables of an export script. One that it reads but has not set is made as usual."""

    def __missing__(self, name):
        if name not in ("program", "edge", "pte"):
            raise KeyError(name)
        self[name] = getattr(self, f"usual_{name}")()
        return self[name]

    def usual_program(self):
        model = self.quantized(**self["scheme"]) if "scheme" in self else self["model"]
        shapes = (self["dynamic"],) if "dynamic" in self else None
        with torch.no_grad():
            return torch.export.export(model, self["inputs"], dynamic_shapes=shapes)

    def usual_edge(self):
        return exir.to_edge_transform_and_lower(
            self["program"],
            compile_config=exir.EdgeCompileConfig(_check_ir_validity=False),
            **{"partitioner": [XnnpackPartitioner()], **self.get("lowering", {})},
        )

    def usual_pte(self):
        return self["edge"].to_executorch()

    def quantized(self, only=None, fold_quantize=True, **scheme):
        quantizer, config = xq.XNNPACKQuantizer(), xq.get_symmetric_quantization_config(**scheme)
        quantizer.set_module_name(only, config) if only else quantizer.set_global(config)
        graph = torch.export.export(self["model"], self["inputs"]).module()
        observed = prepare_pt2e(graph, quantizer)
        observed(*self["inputs"])
        return convert_pt2e(observed, fold_quantize=fold_quantize)


@dataclass(frozen=True)
class Script:
    forward: str  # lines that set `out`
    inputs: str  # "x=randn(4, 4)", which may use `step`, the number of the call
    members: str = ""  # buffers and modules, in the same form
    # Lines that may set `model`, `program`, `edge` or `pte`; or, for the usual steps to use,
    # `scheme` (how to quantize), `dynamic` (the shapes) and `lowering` (keyword arguments).
    export: str = ""

    def make_inputs(self, step=0):
        torch.manual_seed(step)
        return tuple(values_of(self.inputs, step=step).values())

    def write(self, path):
        variables = Export(model=Scripted(self).eval(), inputs=self.make_inputs())
        exec(self.export, dict(NAMES), variables)
        path.write_bytes(variables["pte"].buffer)

    def path(self):
        return cached(code_of(Script.write) + repr(self), "script", self.write)


def error_between_files(old, new, inputs_of_old, inputs_of_new):
    """Over three calls on the stock runtime."""
    methods, errors = (stock.load(old), stock.load(new)), []
    for step in range(3):
        expected, actual = (
            method.execute(make(step))
            for method, make in zip(methods, (inputs_of_old, inputs_of_new), strict=True)
        )
        errors += [stock.error_between(*pair) for pair in zip(expected, actual, strict=True)]
    return max(errors)
