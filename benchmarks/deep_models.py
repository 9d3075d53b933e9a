"""Models of any number of ops: one exported transformer layer, repeated in the file itself.

The exporters would take hours at 200,000 ops. The layers share their weights.
"""

import json
import re
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch

LENGTH, WIDTH, HEADS = 16, 64, 4


class Layer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(WIDTH)
        self.project = torch.nn.Linear(WIDTH, 3 * WIDTH)
        self.up, self.down = torch.nn.Linear(WIDTH, hidden), torch.nn.Linear(hidden, WIDTH)

    def forward(self, x: Any) -> Any:
        parts = self.project(self.norm(x)).split(WIDTH, -1)
        heads = [part.reshape(1, LENGTH, HEADS, -1).transpose(1, 2) for part in parts]
        attended = torch.nn.functional.scaled_dot_product_attention(*heads)
        x = x + attended.transpose(1, 2).reshape(1, LENGTH, WIDTH)
        return x + self.down(torch.nn.functional.gelu(self.up(x)))


def traced(hidden: int) -> Any:
    torch.manual_seed(0)
    return torch.export.export(Layer(hidden).eval(), (torch.randn(1, LENGTH, WIDTH),))


def export_pte(path: Path, hidden: int) -> None:
    from executorch import exir
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    lowered = exir.to_edge_transform_and_lower(traced(hidden), partitioner=[XnnpackPartitioner()])
    path.write_bytes(lowered.to_executorch().buffer)


def export_package(path: Path, hidden: int) -> None:
    import coremltools as ct

    program = traced(hidden).run_decompositions({})
    ct.convert(program, skip_model_load=True, minimum_deployment_target=ct.target.iOS17).save(path)


def moved_value(value: Any, number: Callable[[int], int], shift: int) -> Any:
    body = dict(value["val"])
    if value["val_type"] in ("IntList", "TensorList"):
        body["items"] = [number(item) for item in body["items"]]
    if place := body.get("allocation_info"):
        body["allocation_info"] = place | {"memory_offset_low": place["memory_offset_low"] + shift}
    return value | {"val": body}


def repeat_plan(plan: Any, layers: int) -> None:
    """Each layer reads the output of the one before, which lies in the other half of the arena."""
    values, steps, delegates = plan["values"], plan["chains"][0]["instructions"], plan["delegates"]
    (source,), (result,) = plan["inputs"], plan["outputs"]
    arena = plan["non_const_buffer_sizes"][1]
    plan |= {"values": [], "delegates": delegates * layers}
    plan |= {"outputs": [(layers - 1) * len(values) + result]}
    plan["non_const_buffer_sizes"][1] = 2 * arena
    plan["chains"][0] |= {"instructions": [], "outputs": plan["outputs"]}
    for layer in range(layers):

        def number(index: int, layer: int = layer) -> int:
            if layer > 0 and index == source:
                return (layer - 1) * len(values) + int(result)
            return layer * len(values) + index

        plan["values"] += [moved_value(value, number, layer % 2 * arena) for value in values]
        for step in steps:
            call = step["instr_args"] | {"args": [number(i) for i in step["instr_args"]["args"]]}
            if "delegate_index" in call:
                call["delegate_index"] += layer * len(delegates)
            plan["chains"][0]["instructions"].append(step | {"instr_args": call})


def repeat_pte(source: Path, layers: int, path: Path) -> None:
    import executorch.exir

    schema = Path(executorch.exir.__file__).parent / "_serialize/program.fbs"
    with tempfile.TemporaryDirectory() as folder:
        flatc = [str(files("executorch.data.bin") / "flatc"), "--no-warnings", "-o", folder]
        as_json = ["--json", "--strict-json", "--defaults-json", "--raw-binary"]
        subprocess.run([*flatc, *as_json, schema, "--", source], check=True)
        text = Path(folder, source.stem + ".json")
        program = json.loads(re.sub(r": (-?inf)\b", r': "\1"', text.read_text()))
        repeat_plan(program["execution_plan"][0], layers)
        text.write_text(json.dumps(program))
        subprocess.run([*flatc, "--binary", schema, text], check=True)
        table = text.with_suffix(".pte").read_bytes()

    # The header's layout is in src/formats/executorch/container.cpp.
    old = source.read_bytes()
    segments = old[struct.unpack_from("<Q", old, 24)[0] :]
    size = len(table) + 32
    base = size + -size % 4096
    root = struct.unpack_from("<I", table)[0] + 32
    header = struct.pack("<I8sI3Q", root, b"ET12eh00", 32, size, base, len(segments))
    path.write_bytes((header + table[8:]).ljust(base, b"\0") + segments)


def repeat_package(source: Path, layers: int, path: Path) -> None:
    from coremltools.proto import Model_pb2

    spec_path = Path(shutil.copytree(source, path), "Data/com.apple.CoreML/model.mlmodel")
    spec = Model_pb2.Model.FromString(spec_path.read_bytes())
    function = spec.mlProgram.functions["main"]
    block = function.block_specializations[function.opset]
    ops, first, last = list(block.operations), function.inputs[0].name, block.outputs[0]
    for layer in range(1, layers):
        previous = block.outputs[0]
        for op in ops:
            block.operations.append(op)
            for output in block.operations[-1].outputs:
                output.name += f"_{layer}"
            for binding in block.operations[-1].inputs.values():
                for item in filter(lambda argument: argument.name, binding.arguments):
                    item.name = previous if item.name == first else f"{item.name}_{layer}"
        block.outputs[0] = spec.description.output[0].name = f"{last}_{layer}"
    spec_path.write_bytes(spec.SerializeToString())
