"""ExecuTorch's own Python runtime and deserializers, as judges that share no code with modelwhy."""

import json
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import torch
from executorch.backends.xnnpack.serialization import xnnpack_graph_serialize as serialize
from executorch.exir._serialize._flatbuffer import _flatc_decompile
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.runtime import Runtime

# isort: split
# Imported before the runtime, the quantized kernels make XNNPACK six times slower.
from executorch.kernels import quantized  # noqa: F401


def load(path, method="forward", data=None):
    return Runtime.get().load_program(path, data_path=data).load_method(method)


def error_between(expected, actual):
    """The largest difference, as a share of the largest finite value."""
    assert (expected.shape, expected.dtype) == (actual.shape, actual.dtype)
    expected, actual = expected.double(), actual.double()
    finite = expected.isfinite()
    torch.testing.assert_close(actual[~finite], expected[~finite], equal_nan=True)
    assert actual[finite].isfinite().all()
    if not finite.any():
        return 0.0
    return float(
        (expected - actual)[finite].abs().max() / expected[finite].abs().max().clamp(1e-30)
    )


def largest_error(old, new, calls):
    errors = []
    for inputs in calls:
        expected, actual = (method.execute([t.clone() for t in inputs]) for method in (old, new))
        errors += [error_between(*pair) for pair in zip(expected, actual, strict=True)]
    return max(errors)


def xnnpack_nodes(blob):
    header = serialize.XNNHeader.from_bytes(blob[: serialize.XNNHeader.EXPECTED_LENGTH])
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "graph.bin")
        binary.write_bytes(blob[header.flatbuffer_offset :][: header.flatbuffer_size])
        schema = Path(serialize.__file__).with_name("schema.fbs")
        _flatc_decompile(folder, str(schema), str(binary), ["--strict-json"])
        graph = json.loads(binary.with_suffix(".json").read_text())
    return [node["xnode_union_type"].removeprefix("XNN") for node in graph["xnodes"]]


@dataclass
class Contents:
    kernels: Counter  # by type, such as "where"
    operators: set  # full names, prim ops aside
    nodes: Counter
    delegate_calls: int
    planned_bytes: int

    def count(self, kind):
        return self.kernels[kind] + self.nodes[kind]


def contents(path):
    program = deserialize_pte_binary(path.read_bytes()).program
    plan = program.execution_plan[0]
    found = Contents(Counter(), set(), Counter(), 0, sum(plan.non_const_buffer_sizes[1:]))
    for instruction in plan.chains[0].instructions:
        call = instruction.instr_args
        if hasattr(call, "op_index"):
            operator = plan.operators[call.op_index]
            found.kernels[operator.name.split("::")[-1]] += 1
            if not operator.name.startswith("executorch_prim"):
                found.operators.add(f"{operator.name}.{operator.overload}")
        elif hasattr(call, "delegate_index"):
            delegate = plan.delegates[call.delegate_index]
            found.delegate_calls += 1
            if delegate.id == "XnnpackBackend":
                blob = program.backend_delegate_data[delegate.processed.index].data
                found.nodes.update(xnnpack_nodes(blob))
    return found
