"""Exports small models with ExecuTorch's own exporter, and keeps them between runs."""

import atexit
import functools
import gc
import re
import typing
from dataclasses import dataclass, field
from pathlib import Path

import torch
import torch._export.utils
from export_cache import code_in, code_of, made_once


class Net(torch.nn.Module):
    """Calls `function(self, *inputs)`. A member given as a shape is a random parameter."""

    def __init__(self, function, members, buffers):
        super().__init__()
        self.function = function
        for name, member in members.items():
            is_shape = isinstance(member, tuple)
            setattr(self, name, torch.nn.Parameter(torch.randn(member)) if is_shape else member())
        for name, shape in buffers.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, *inputs):
        return self.function(self, *inputs)


@dataclass
class Recipe:
    function: object
    inputs: tuple  # for each, a shape or a function of the length
    members: dict = field(default_factory=dict)
    buffers: dict = field(default_factory=dict)
    delegate: bool = True
    dtype: torch.dtype = torch.float32
    dynamic: tuple = ()  # for each input, the axes that have the length, which is at most 24
    quantize: str = ""  # "static" or "dynamic"
    channels_last: bool = False
    planned: bool = True
    external: bool = False
    kept_ops: tuple = ()  # of aten, which the exporter would decompose; with no delegate

    def make_inputs(self, length=12):
        tensors = []
        for spec in self.inputs:
            if callable(spec):
                tensors.append(spec(length))
            else:
                tensors.append(torch.randn([size or length for size in spec], dtype=self.dtype))
        if self.channels_last:
            return [tensor.to(memory_format=torch.channels_last) for tensor in tensors]
        return tensors

    def program(self):
        torch.manual_seed(0)
        model = Net(self.function, self.members, self.buffers).eval().to(self.dtype)
        inputs = tuple(self.make_inputs())
        if self.quantize:
            model = quantized(model, inputs, self.quantize == "dynamic")
        length = torch.export.Dim("length", min=2, max=24)
        shapes = tuple(dict.fromkeys(axes, length) for axes in self.dynamic)
        with torch.no_grad():
            return torch.export.export(model, inputs, dynamic_shapes=(shapes,) if shapes else None)


def quantized(model, inputs, dynamic):
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    config = xq.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=dynamic)
    graph = torch.export.export(model, inputs).module()
    observed = prepare_pt2e(graph, xq.XNNPACKQuantizer().set_global(config))
    observed(*inputs)
    return convert_pt2e(observed)


def write_program(programs, path, delegate=True, planned=True, external=False):
    from executorch import exir
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir.passes import MemoryPlanningPass

    lowered = exir.to_edge_transform_and_lower(
        programs,
        partitioner=[XnnpackPartitioner()] if delegate else None,
        compile_config=exir.EdgeCompileConfig(_check_ir_validity=False),
    )
    planning = MemoryPlanningPass(alloc_graph_input=planned, alloc_graph_output=planned)
    config = exir.ExecutorchBackendConfig(
        memory_planning_pass=planning,
        external_constants=(lambda _: path.stem) if external else False,
    )
    program = lowered.to_executorch(config)
    program.write_tensor_data_to_file(str(path.parent))
    path.write_bytes(program.buffer)


def write_with_kept_ops(program, path, names):
    from executorch import exir

    kept = [getattr(torch.ops.aten, name).default for name in names]
    table = torch.export.default_decompositions()
    for op in kept:
        table.pop(op, None)
    config = exir.EdgeCompileConfig(_check_ir_validity=False, preserve_ops=kept)
    edge = exir.to_edge(program.run_decompositions(table), compile_config=config)
    path.write_bytes(edge.to_executorch().buffer)


@functools.cache
def hasten_exports():
    """Spares PyTorch work that it repeats in every export. The bytes stay the same."""
    # It looks up some 800 ops again for each namespace, several times in each export.
    utils = torch._export.utils
    utils._materialize_cpp_cia_ops = functools.cache(utils._materialize_cpp_cia_ops)
    # It evaluates annotations for each of them, and only this Callable remembers the results.
    torch._ops.Callable = typing.Callable
    gc.collect()
    gc.freeze()  # or each collection walks all of PyTorch
    atexit.register(gc.unfreeze)  # or its extensions report leaks


def cached(recipe, name, write):
    """The NAME.pte that `write` makes. It depends on `recipe` and this module alone."""

    def write_in(folder):
        hasten_exports()
        torch.manual_seed(0)
        write(folder / f"{name}.pte")

    return made_once("pte", recipe + code_in(Path(__file__)), write_in) / f"{name}.pte"


def written_by(write):
    return cached(code_of(write), write.__name__, write)


def exported(recipe):
    def write(path):
        program = recipe.program()
        if recipe.kept_ops:
            return write_with_kept_ops(program, path, recipe.kept_ops)
        if recipe.external:
            from executorch.exir.passes import external_constants_pass

            module = program.module()
            external_constants_pass.delegate_external_constants_pass_unlifted(
                module, lambda _: path.stem
            )
            program = torch.export.export(module, tuple(recipe.make_inputs()))
        write_program(program, path, recipe.delegate, recipe.planned, recipe.external)

    settings = re.sub(" at 0x[0-9a-f]+", "", repr(recipe))
    return cached(code_of(recipe.function) + settings, recipe.function.__name__, write)
