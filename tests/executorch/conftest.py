from pathlib import Path

import pytest
from export_cache import code_in, code_of

pytest.register_assert_rewrite("rewrites", "stock")

# The reference models that CI exports: a transformer, a healthy network, and two founding faults.
MODELS_OF_CI = {"minilm-dynamic", "resnet18", "mobilenet-undelegated", "vocoder"}


def pytest_itemcollected(item):
    """A test that is given the `name` of any other reference model is a long one."""
    name = item.callspec.params.get("name") if hasattr(item, "callspec") else None
    if "corpus" in item.fixturenames and name and name not in MODELS_OF_CI:
        item.add_marker(pytest.mark.long)


@pytest.fixture(scope="session")
def vocoder():
    return Path(__file__).resolve().parents[2] / "examples/vocoder.pte"


@pytest.fixture
def schemas(tmp_path):
    from editing import Schemas

    return Schemas(tmp_path)


@pytest.fixture(scope="session")
def corpus(shared):
    """Gives the path of a reference model, which is exported on first use."""
    from corpus import path_of

    return path_of


@pytest.fixture(scope="session")
def stack():
    """Three blocks and a head, with their ETRecord beside them."""
    import recording
    import torch
    from executorch import exir
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from exporting import cached

    def write(path):
        exported = torch.export.export(recording.Stack().eval(), (torch.randn(1, 64, 256),))
        program = exir.to_edge_transform_and_lower(
            exported, partitioner=[XnnpackPartitioner()], generate_etrecord=True
        ).to_executorch()
        program.get_etrecord().save(path.with_suffix(".etrecord"))
        path.write_bytes(program.buffer)

    return cached(code_of(write) + code_in(Path(recording.__file__)), "recording", write)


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
