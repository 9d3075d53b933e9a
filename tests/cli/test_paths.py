"""Spaces, any letters, links and a last slash, in what is read and what is written."""

import json
import os
import shlex
import shutil
import subprocess

import modelwhy as api
import pytest

NAME = "моя модель 音声 é's (1) & #2"
REPORTS = [".html", ".md", ".svg", ".folded", ".trace.json", ".csv"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / NAME
    (folder / "tmp").mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))
    monkeypatch.setenv("LC_ALL", "C")
    yield folder
    assert os.listdir(folder / "tmp") == []


@pytest.fixture
def model(vocoder, folder):
    """A relative link to a blob, as in the Hugging Face cache."""
    shutil.copy(vocoder, folder / "4d7a21")
    (link := folder / f"{NAME}.pte").symlink_to("4d7a21")
    return link


@pytest.mark.parametrize("command", ["explain --no-run", "ops", "size --no-run"])
def test_a_result_differs_only_in_its_path(modelwhy, vocoder, model, command):
    result, clean = (modelwhy.json(*command.split(), path) for path in (model, vocoder))
    assert result["model"]["path"] == str(model)
    text = json.dumps(result, ensure_ascii=False).replace(str(model), str(vocoder))
    assert json.loads(text) == clean


def test_the_suggested_command_runs(modelwhy, model, repaired):
    words = shlex.split(modelwhy(model, "--no-run").stdout.rpartition("modelwhy fix")[2])
    modelwhy("fix", *words, "--no-time")
    assert model.with_suffix(".fast.pte").read_bytes() == repaired.read_bytes()
    assert model.is_symlink()


def test_reports_and_budgets_are_written(modelwhy, model, folder):
    reports = [folder / f"{NAME}{extension}" for extension in REPORTS]
    modelwhy("ops", model, *(f"--report={path}" for path in reports))
    assert all("convolution" in path.read_text() for path in reports)
    assert json.dumps("моя модель 音声").strip('"') in reports[0].read_text()
    budget = folder / f"{NAME}.toml"
    budget.write_text(f'[baseline]\nmodel = "{model.name}"\nmax_slowdown = "1%"\n')
    assert modelwhy.json("check", model, "--budget", budget, "--no-run")["passed"]
    modelwhy("check", model, "--budget", budget, "--init", "--force")
    assert "max_file_size" in budget.read_text()


def test_the_python_api(modelwhy, model, folder, repaired, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    output, report = folder / f"{NAME}, fast.pte", folder / f"{NAME}, fast.md"
    text = api.fix(model, output, time=False, report=report).text
    assert str(output) in " ".join(text.split())  # a line may end at a space in it
    assert output.read_bytes() == repaired.read_bytes() and "音声" in report.read_text()
    with pytest.raises(api.InputError, match=r"音声.*No such file"):
        api.ops(folder / "gone.pte")


def test_names_that_are_not_utf8_or_as_long_as_can_be(modelwhy, vocoder, repaired, tmp_path):
    model = shutil.copy(vocoder, tmp_path / os.fsdecode("модель.pte".encode("cp1251")))
    output = tmp_path / ("m" * 255)
    command = [modelwhy.path, "fix", model, "-o", output, "--no-time", "--json"]
    assert json.loads(subprocess.check_output(command))["changed"]
    assert output.read_bytes() == repaired.read_bytes()


def test_paths_that_lead_nowhere(refusal, model, folder):
    assert "leave out the last slash" in refusal(f"{model}/")
    assert "ends in a slash" in refusal("fix", model, "-o", f"{folder}/new/")
    assert "not a regular file" in refusal("fix", model, "-o", f"{folder}/")
    assert "Not a directory" in refusal("fix", model, "-o", model / "out.pte")
    assert "No such file" in refusal("ops", model, "--report", folder / "gone/report.md")
    (folder / "4d7a21").unlink()
    assert "symbolic link to 4d7a21, which leads to no file" in refusal(model)
