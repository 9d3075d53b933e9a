"""ExecuTorch's own Python runtime and deserializers, as judges that share no code with modelwhy."""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.serialization import xnnpack_graph_serialize as serialize
from executorch.exir._serialize._cord import Cord
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.extension.flat_tensor.serialize.serialize import FlatTensorSerializer
from executorch.runtime import Runtime

# isort: split
# Imported before the runtime, the quantized kernels make XNNPACK six times slower.
from executorch.kernels import quantized  # noqa: F401

WHEEL = Path(serialize.__file__).parents[3]
FLATC = WHEEL / "data/bin/flatc"


def load(path, method="forward", data=None):
    return Runtime.get().load_program(path, data_path=data).load_method(method)


def usual_size(values):
    """The largest finite magnitude, leaving out fillers such as a mask's -1e9.

    A filler is over 1, and 10,000 times the size that a twentieth of the elements stay under.
    """
    sizes = values.double().abs().flatten()
    sizes = sizes[sizes.isfinite() & (sizes > 0)].sort().values
    if not len(sizes):
        return 1e-30
    ordinary = sizes[sizes <= 1e4 * sizes[len(sizes) // 20]]
    return float(max(ordinary[-1], sizes[-1].clamp(max=1)))


def error_between(expected, actual):
    """The largest difference, as a share of that element or of the usual size, if that is more."""
    assert (expected.shape, expected.dtype) == (actual.shape, actual.dtype)
    if expected.is_complex():
        expected, actual = torch.view_as_real(expected), torch.view_as_real(actual)
    expected, actual = expected.double(), actual.double()
    finite = expected.isfinite()
    torch.testing.assert_close(actual[~finite], expected[~finite], equal_nan=True)
    assert actual[finite].isfinite().all()
    if not finite.any():
        return 0.0
    expected, actual = expected[finite], actual[finite]
    return float(((expected - actual).abs() / expected.abs().clamp(usual_size(expected))).max())


def largest_error(old, new, calls):
    errors = []
    for inputs in calls:
        expected, actual = (method.execute([t.clone() for t in inputs]) for method in (old, new))
        errors += [error_between(*pair) for pair in zip(expected, actual, strict=True)]
    return max(errors)


def xnnpack_nodes(blobs):
    """The types of the nodes in all `blobs`, decoded by flatc with the exporter's schema."""
    with tempfile.TemporaryDirectory() as folder:
        binaries = [Path(folder, f"{number}.bin") for number in range(len(blobs))]
        for binary, blob in zip(binaries, blobs, strict=True):
            header = serialize.XNNHeader.from_bytes(blob[: serialize.XNNHeader.EXPECTED_LENGTH])
            binary.write_bytes(blob[header.flatbuffer_offset :][: header.flatbuffer_size])
        schema = Path(serialize.__file__).with_name("schema.fbs")
        if blobs:
            subprocess.run([FLATC, "--json", "-o", folder, schema, "--", *binaries], check=True)
        # flatc writes infinite bounds as a bare inf, so its output is not JSON.
        text = "".join(binary.with_suffix(".json").read_text() for binary in binaries)
    return Counter(re.findall(r'xnode_union_type: "XNN(\w+)"', text))


@dataclass
class Contents:
    kernels: Counter  # by type, such as "where"
    operators: set  # full names, prim ops aside
    nodes: Counter
    delegate_calls: int
    planned_bytes: int

    def count(self, kind):
        return self.kernels[kind] + self.nodes[kind]


# Those of kernels/prim_ops/register_prim_ops.cpp, which come with the runtime and not with kernels.
ALWAYS_LINKED = (
    "executorch_prim",
    "aten::sym_size",
    "aten::sym_numel",
    "aten::_local_scalar_dense",
)


def contents(path, method="forward"):
    program = deserialize_pte_binary(path.read_bytes()).program
    (plan,) = [plan for plan in program.execution_plan if plan.name == method]
    kernels, operators, delegates = Counter(), set(), []
    for instruction in plan.chains[0].instructions:
        call = instruction.instr_args
        if hasattr(call, "op_index"):
            operator = plan.operators[call.op_index]
            kernels[operator.name.split("::")[-1]] += 1
            if not operator.name.startswith(ALWAYS_LINKED):
                operators.add(f"{operator.name}.{operator.overload}")
        elif hasattr(call, "delegate_index"):
            delegates.append(plan.delegates[call.delegate_index])
    blobs = [
        program.backend_delegate_data[delegate.processed.index].data
        for delegate in delegates
        if delegate.id == "XnnpackBackend"
    ]
    planned_bytes = sum(plan.non_const_buffer_sizes[1:])
    return Contents(kernels, operators, xnnpack_nodes(blobs), len(delegates), planned_bytes)


def payloads(path, backend):
    program = deserialize_pte_binary(path.read_bytes()).program
    return [
        (program.backend_delegate_data[delegate.processed.index].data, delegate.compile_specs)
        for delegate in program.execution_plan[0].delegates
        if delegate.id == backend
    ]


def write_scaled_data(source, destination, factor):
    """A .ptd file like `source`, which must hold only floats, with other weights."""
    serializer = FlatTensorSerializer()
    payload = serializer.deserialize(Cord(source.read_bytes()))
    payload.buffers = [
        (np.frombuffer(buffer, np.float32) * factor).tobytes() for buffer in payload.buffers
    ]
    destination.write_bytes(bytes(serializer.serialize(payload)))
