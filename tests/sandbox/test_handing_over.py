"""A model gives the stock runtime's results in each runner."""

import contextlib
import sys

import pytest
import stock
import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from exporting import written_by
from runner_client import Client

X = torch.linspace(-1, 1, 4 * 64).reshape(4, 64)
INPUT = {"type": 6, "sizes": X.shape, "dim_order": [0, 1], "bytes": X.nbytes}


class Kinds(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(64, 64)

    def forward(self, x):
        y = self.layer(x)
        last = y.reshape(2, 8, 4, 4).contiguous(memory_format=torch.channels_last)
        return y, last, y.bfloat16(), y > 0, y.sum(), 7


def write(path):
    torch.manual_seed(0)
    programs = {name: torch.export.export(Kinds(), (X,)) for name in ("forward", "other")}
    lowered = exir.to_edge_transform_and_lower(programs, partitioner=[XnnpackPartitioner()])
    path.write_bytes(lowered.to_executorch().buffer)


def bytes_of(tensor):
    return tensor.permute(tensor.dim_order()).reshape(-1).view(torch.uint8).numpy().tobytes()


@pytest.mark.parametrize("runner", ["bundled", "python"])
def test_outputs_are_the_stock_runtimes(modelwhy, tmp_path, runner):
    path = written_by(write)
    *tensors, number = stock.load(path).execute([X])
    commands = {
        "bundled": [modelwhy.path.with_name("modelwhy-run")],
        "python": [sys.executable, modelwhy.path.parent / "runners/executorch_runner.py"],
    }
    loadings = [{}, {"weight_cache": True, "other_methods": ["other"]}]
    loadings += [{"map": True}] * (runner == "bundled")
    with contextlib.closing(Client(commands[runner], home=tmp_path)) as client:
        assert client.unconfined == ""
        with pytest.raises(RuntimeError, match="load"):  # and the next request is still understood
            client.load([path], other_methods=["missing"])
        for session, loading in enumerate(loadings):
            client.load([path], session=session, **loading)
        for session in range(len(loadings)):
            client.ask("inputs", bytes_of(X), session=session, values=[INPUT])
            client.ask("call", session=session, count=2)
            reply = client.ask("outputs", session=session)
            assert reply["bytes"] == b"".join(map(bytes_of, tensors))
            assert reply["values"][-1] == number
            assert [(tuple(v["sizes"]), tuple(v["dim_order"])) for v in reply["values"][:-1]] == [
                (tuple(tensor.shape), tensor.dim_order()) for tensor in tensors
            ]


def seeded_layer():
    torch.manual_seed(0)
    return torch.nn.Linear(64, 8)


def write_with_two_data_files(path):
    config = exir.ExecutorchBackendConfig(external_constants=lambda node: node.name)
    program = exir.to_edge(torch.export.export(seeded_layer(), (X,))).to_executorch(config)
    path.write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(path.parent))


def test_weights_come_from_several_data_files(modelwhy):
    path = written_by(write_with_two_data_files)
    first, second = path.parent.glob("*.ptd")
    with contextlib.closing(Client([modelwhy.path.with_name("modelwhy-run")])) as client:
        client.load([path, first, second])
        client.ask("inputs", bytes_of(X), values=[INPUT])
        client.ask("call", count=1)
        output = torch.frombuffer(bytearray(client.ask("outputs")["bytes"]), dtype=torch.float32)
    torch.testing.assert_close(output.view(4, 8), seeded_layer()(X))
