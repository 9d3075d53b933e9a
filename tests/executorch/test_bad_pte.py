"""Bad files and calls get one line that names the file and the cause, and nothing is lost."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from exporting import Recipe, exported

COMMANDS = [("explain",), ("ops",), ("profile",), ("fix", "-o", "out.pte")]
DEFECTS = {
    "empty": (lambda _: b"", "is empty"),
    "header only": (lambda pte: pte[:20], "truncated"),
    "cut in the program": (lambda pte: pte[:2000], "truncated"),
    "cut in the weights": (lambda pte: pte[:-100], "truncated"),
    "scrambled program": (lambda pte: pte[:64] + b"\xff" * 4000 + pte[4064:], "damaged"),
    "text": (lambda _: b"hello, world\n", "not a model"),
    "tflite": (lambda _: b"\x1c\0\0\0TFL3" + bytes(64), "TensorFlow Lite"),
    "lfs pointer": (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize("defect", DEFECTS)
def test_bad_file(refusal, vocoder, tmp_path, command, defect):
    spoil, cause = DEFECTS[defect]
    (tmp_path / "bad.pte").write_bytes(spoil(vocoder.read_bytes()))
    line = refusal(*command, "bad.pte", cwd=tmp_path)
    assert "bad.pte" in line and cause in line
    assert os.listdir(tmp_path) == ["bad.pte"]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_missing_file(refusal, tmp_path, command):
    line = refusal(*command, "gone.pte", cwd=tmp_path)
    assert "gone.pte" in line and "No such file" in line


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_output_that_is_the_input_is_refused(refusal, vocoder, tmp_path, link):
    model = output = Path(shutil.copy(vocoder, tmp_path))
    if link:
        link(model, output := tmp_path / "other name.pte")
    assert "is an input" in refusal("fix", model, "-o", output)
    assert model.read_bytes() == vocoder.read_bytes()


def two_outputs(m, x):
    return x.tanh(), x.sigmoid()


def test_failed_check_keeps_the_older_output(modelwhy, tmp_path):
    model, output = exported(Recipe(two_outputs, ((4, 8),))), tmp_path / "out.pte"
    output.write_text("older")
    command = [f"{modelwhy.path}-faulty", "fix", model, "-o", output, "--force"]
    variables = os.environ | {"MODELWHY_FAULT": "swapped-outputs"}
    result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and str(model) in line and "failed its check" in line
    assert os.listdir(tmp_path) == ["out.pte"] and output.read_text() == "older"


@pytest.mark.parametrize(
    ("save", "kind"),
    [
        (lambda m, x, file: torch.save(m.state_dict(), file), "PyTorch checkpoint"),
        (
            lambda m, x, file: torch.save(x, file, _use_new_zipfile_serialization=False),
            "PyTorch checkpoint",
        ),
        (lambda m, x, file: torch.jit.save(torch.jit.trace(m, x), file), "TorchScript"),
        (lambda m, x, file: torch.export.save(torch.export.export(m, (x,)), file), "(.pt2)"),
    ],
)
def test_pytorchs_own_files_are_named(refusal, tmp_path, save, kind):
    with (tmp_path / "model.pte").open("wb") as file:
        save(torch.nn.Linear(2, 2), torch.ones(2), file)
    assert kind in refusal(tmp_path / "model.pte")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ([], "0 arrays"),
        ([np.zeros((1, 2, 3), np.float32)], "cannot be f32[1,2,3]"),
        ([np.zeros((1, 2, 3), np.float64)], "f64"),
    ],
)
def test_inputs_that_do_not_fit(refusal, vocoder, tmp_path, arrays, cause):
    np.savez(tmp_path / "in.npz", *arrays)
    line = refusal("profile", vocoder, "--inputs", tmp_path / "in.npz")
    assert "in.npz" in line and cause in line


def lookup(m, index):
    return m.table[index]


def test_call_that_the_runtime_refuses(modelwhy, refusal, tmp_path):
    recipe = Recipe(lookup, (lambda _: torch.tensor([1, 2]),), {"table": (3, 4)})
    model = exported(recipe)
    assert modelwhy.json("profile", model)["calls"] > 0  # made-up indices stay inside the table
    np.savez(tmp_path / "in.npz", np.array([1, 3]))
    line = refusal("profile", model, "--inputs", tmp_path / "in.npz")
    assert str(model) in line and "out of range" in line
