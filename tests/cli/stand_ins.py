"""Writes, into the folder given, tiny files that stand in for those that the manual names."""

import sys
from pathlib import Path

import coremltools as ct
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.runtime import Runtime
from torch import nn

from executorch import exir


def write_executorch(folder):
    model = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Conv1d(16, 16, 3)), nn.ReLU())
    inputs = (torch.randn(1, 16, 200),)
    program = exir.to_edge_transform_and_lower(
        torch.export.export(model.eval(), inputs),
        partitioner=[XnnpackPartitioner()],
        generate_etrecord=True,
    ).to_executorch()
    program.get_etrecord().save(folder / "any.etrecord")
    (folder / "any.pte").write_bytes(program.buffer)
    loaded = Runtime.get().load_program(
        folder / "any.pte", enable_etdump=True, debug_buffer_size=1 << 20
    )
    method = loaded.load_method("forward")
    for _ in range(6):
        method.execute(inputs)
    loaded.write_etdump_result_to_file(str(folder / "any.etdump"), str(folder / "tensors"))


def write_coreml(folder):
    model = nn.Sequential(*(nn.Conv2d(3, 3, 3, padding=1) for _ in range(8)))
    traced = torch.jit.trace(model.eval(), torch.randn(1, 3, 64, 64))
    flexible = ct.RangeDim(32, 512, default=64)
    for name, kind, side in (
        ("any.mlpackage", "mlprogram", 64),
        ("flexible.mlpackage", "mlprogram", flexible),
        ("any.mlmodel", "neuralnetwork", 64),
    ):
        inputs = [ct.TensorType("image", (1, 3, side, side))]
        converted = ct.convert(traced, inputs=inputs, convert_to=kind, skip_model_load=True)
        converted.save(str(folder / name))


if __name__ == "__main__":
    write_executorch(Path(sys.argv[1]))
    write_coreml(Path(sys.argv[1]))
