"""Every type of tensor that the exporter writes is known, and what lies around it is repaired."""

import pytest
import stock
import torch
from executorch.exir._serialize import _program
from executorch.exir.scalar_type import ScalarType
from executorch.exir.schema import Tensor
from exporting import Recipe, exported


def spectrum(m, x):
    return torch.view_as_real(torch.fft.rfft(x**3))[..., 0] ** 3


def there_and_back(m, x):
    return torch.fft.irfft(torch.fft.rfft(x**3) * torch.fft.rfft(x.flip(0))) ** 3


def complex_output(m, x):
    return torch.fft.rfft(x**3).permute(1, 0)[1:]


def complex_input(m, z):
    return torch.view_as_real(z.permute(1, 0) * z.permute(1, 0))[..., 1] ** 3


def test_each_is_named_and_sized(modelwhy, tmp_path):
    names = {"COMPLEX32": "c32", "COMPLEX64": "c64", "COMPLEX128": "c128"}
    file = _program.deserialize_pte_binary(exported(Recipe(spectrum, ((4, 16),))).read_bytes())
    values = [value.val for value in file.program.execution_plan[0].values]
    (tensor,) = (
        v for v in values if isinstance(v, Tensor) and v.scalar_type == ScalarType.COMPLEX64
    )
    file.program.execution_plan[0].non_const_buffer_sizes[1] *= 2
    seen = {}
    for kind in ScalarType:
        tensor.scalar_type = kind
        (model := tmp_path / "model.pte").write_bytes(bytes(_program.serialize_pte_binary(file)))
        listing = modelwhy.json("ops", model)
        assert listing["model"]["remarks"] == []
        (row,) = (row for row in listing["ops"] if row["type"] == "_fft_r2c")
        seen[kind.name] = row["outputs"][0].partition("[")[0]
        if kind.name in names:
            assert row["bytes"] == 4 * 16 * 4 + 4 * 9 * int(kind.name[7:]) // 8
    assert len(set(seen.values())) == len(ScalarType) and names.items() <= seen.items()


@pytest.mark.parametrize("function", [spectrum, there_and_back, complex_output, complex_input])
def test_all_around_an_fft_is_repaired(modelwhy, tmp_path, function):
    dtype = torch.complex64 if function is complex_input else torch.float32
    recipe = Recipe(function, ((512, 256),), dtype=dtype)
    old, new = exported(recipe), tmp_path / "fixed.pte"
    # XNNPACK's code and workspace add about the 2 MB that the peak may grow by default.
    report = modelwhy.json("fix", old, "-o", new, "--no-time", "--force", "--max-growth", "4MB")
    assert report["left_out"] == [] and "pow" not in stock.contents(new).kernels
    inputs = recipe.make_inputs()
    expected, actual = (stock.load(path).execute(inputs)[0].clone() for path in (old, new))
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-5 * float(expected.abs().max()))
