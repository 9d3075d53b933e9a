"""Backends and kinds of file that modelwhy names, but does not read."""

import zipfile

import on_vulkan
import pytest
import torch


def words(result):
    return " ".join(result.stdout.split())


@pytest.mark.parametrize("command", ["explain --no-run", "ops", "size --no-run", "kernels"])
def test_the_cpu_delegate_is_named(modelwhy, command):
    name, *flags = command.split()
    text = words(modelwhy(name, on_vulkan.path_of("on_cpu_delegate"), *flags))
    assert "CpuBackend is the CPU delegate, which runs a float32 graph" in text


@pytest.mark.parametrize(
    ("backend", "name"),
    [
        ("MLXBackend", "MLX"),
        ("QnnBackend", "Qualcomm QNN"),
        ("CoreAIBackend", "Core AI"),
        ("OwnBackend", "not a backend"),
    ],
)
def test_a_backend_is_named_and_keeps_its_id(modelwhy, tmp_path, backend, name):
    # Their exporters need their makers' SDKs. An id of the same length can take another's place.
    source, old = (
        ("on_cpu_delegate", "CpuBackend")
        if len(backend) == 10
        else ("int4_weights", "VulkanBackend")
    )
    path = tmp_path / "m.pte"
    path.write_bytes(on_vulkan.path_of(source).read_bytes().replace(old.encode(), backend.encode()))
    text = words(modelwhy("explain", path, "--no-run"))
    assert f"{backend} is {name}" in text and "but not the ops, time or memory inside" in text
    assert "Nothing to fix" not in text
    report = modelwhy.json("ops", path)
    assert report["model"]["delegates"] == [backend] and backend in {
        row["device"] for row in report["ops"]
    }


def test_a_native_package_is_named_by_its_contents(refusal, tmp_path):
    from executorch.exir.native.native import to_native

    path = tmp_path / "model.bin"
    to_native(torch.export.export(torch.nn.Linear(4, 4), (torch.randn(1, 4),))).save(str(path))
    for command in "explain", "size", "kernels":
        line = refusal(command, path)
        assert str(path) in line and "ExecuTorch native package (.ptn" in line
    with zipfile.ZipFile(path) as package:
        assert "(.ptn)" in refusal("explain", package.extract("program.ptg", tmp_path))


def test_a_core_ai_model_is_named_by_its_contents(modelwhy, refusal, tmp_path):
    folder = tmp_path / "export/encoder"
    folder.mkdir(parents=True)
    members = {"main.mlirb": b"ML\xefR" + bytes(60), "main.hash": bytes(32), "metadata.json": b"{}"}
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        for name, contents in members.items():
            (folder / name).write_bytes(contents)
            archive.writestr(f"m.aimodel/{name}", contents)
    for path in folder, tmp_path / "m.zip", folder / "main.mlirb":
        for command in "explain", "size":
            line = refusal(command, path)
            assert str(path) in line and "Core AI model" in line
    assert "Core AI model" in refusal("size", folder.parent)
    assert "Core AI model" in modelwhy.json(folder.parent, status=2)["rows"][0]["error"]
    (folder / "main.mlirb").unlink()
    assert "compiled Core AI model (.aimodelc)" in refusal("explain", folder)
