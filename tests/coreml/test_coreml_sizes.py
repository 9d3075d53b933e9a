"""--shape and --inputs size every input and function of a Core ML model that they bear on."""

import coremltools as ct
import numpy as np
import pytest
import repairable
from converting import convert, program, tensor
from coremltools.converters.mil import Builder as mb


@pytest.fixture(scope="module")
def masked(tmp_path_factory):
    """The mask has the length of the states on another axis. `x2` has a length of its own."""
    length, own = ct.RangeDim(2, 64, default=4), ct.RangeDim(2, 32, default=4)
    shapes = [ct.Shape(shape) for shape in ((1, length, 8), (1, length), (own,))]
    source = program(
        lambda x, mask, other: (mb.mul(x=x, y=mb.expand_dims(x=mask, axes=[2])), mb.relu(x=other)),
        *(tensor(*shape.symbolic_shape) for shape in shapes),
    )
    path = tmp_path_factory.mktemp("sizes") / "masked.mlpackage"
    convert(source, inputs=[ct.TensorType(f"x{i}", s) for i, s in enumerate(shapes)]).save(path)
    return path


def test_one_input_sizes_those_that_share_its_axis(modelwhy, masked, tmp_path):
    np.savez(tmp_path / "in.npz", np.ones((24, 8)), np.ones(24, bool), np.ones(4))
    for flags, length in [
        ((), 4),
        (("--shape", "x0=1x24x8"), 24),
        (("--shape", "1=1x24"), 24),
        (("--inputs", tmp_path / "in.npz"), 24),
    ]:
        report = modelwhy.json("ops", masked, *flags)
        size = report["model"]["size"]
        assert [one["shape"] for one in size["inputs"]] == [[1, length, 8], [1, length], [4]]
        assert size["source"] == ("given" if flags else "default")
        (product,) = (row for row in report["ops"] if row["type"] == "mul")
        assert product["outputs"] == [f"f16[1,{length},8]"]


def test_sizes_that_do_not_fit_name_the_inputs(refusal, masked, tmp_path):
    np.savez(tmp_path / "in.npz", x1=np.ones((1, 65)))
    assert "input 'x1' is f16 1x(2..64)" in refusal("ops", masked, "--inputs", tmp_path / "in.npz")


def test_each_function_gets_its_own_inputs(modelwhy, refusal, tmp_path):
    repairable.functions().save(tmp_path / "two.mlpackage")
    np.save(tmp_path / "small.npy", np.ones((8, 16, 16)))
    np.save(tmp_path / "large.npy", np.ones((8, 32, 32)))
    np.save(tmp_path / "neither.npy", np.ones((8, 9, 9)))
    for command in (["ops"], ["size"], ["fix", "-o", "out.mlpackage"]):
        call = *command, "two.mlpackage", "--inputs"
        modelwhy(*call, "large.npy", "--inputs", "small=small.npy", cwd=tmp_path)
        assert "input 'x' is" in refusal(*call, "small=large.npy", cwd=tmp_path)
        assert "fits no method" in refusal(*call, "neither.npy", cwd=tmp_path)
    sizes = modelwhy.json("size", tmp_path / "two.mlpackage")
    assert [method["name"] for method in sizes["methods"]] == ["large", "small"]
