import subprocess
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("rewrites", "stock")


@pytest.fixture(scope="session")
def vocoder():
    return Path(__file__).resolve().parents[2] / "examples/vocoder.pte"


@pytest.fixture
def schemas(cache, tmp_path):
    from editing import Schemas

    return Schemas(cache, tmp_path)


@pytest.fixture(scope="session")
def corpus(shared, cache):
    """Gives the path of a reference model, which is exported on first use."""

    def path_of(name):
        path = cache / "corpus" / f"{name}.pte"
        if not path.exists():
            command = [sys.executable, "-B", shared / "corpus/build.py", path.parent, name]
            subprocess.run(command, check=True, capture_output=True)
        return path

    return path_of


@pytest.fixture(scope="session")
def stack(cache):
    """Three blocks and a head, with their ETRecord beside them."""
    import recording
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from exporting import cached

    from executorch import exir

    def write(path):
        exported = torch.export.export(recording.Stack().eval(), (torch.randn(1, 64, 256),))
        program = exir.to_edge_transform_and_lower(
            exported, partitioner=[XnnpackPartitioner()], generate_etrecord=True
        ).to_executorch()
        program.get_etrecord().save(path.with_suffix(".etrecord"))
        path.write_bytes(program.buffer)

    return cached(cache, recording, write)


@pytest.fixture(scope="session")
def stack_dump(stack, tmp_path_factory):
    import recording
    import torch

    calls = [("forward", [torch.randn(1, 64, 256)])] * 6
    return recording.record(stack, tmp_path_factory.mktemp("stack") / "stack.etdump", calls)


@pytest.fixture(scope="session")
def stack_tables(stack_dump):
    import recording

    return recording.tables(stack_dump)
