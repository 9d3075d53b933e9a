"""No report names a person or, if it is made to be attached, a folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import modelwhy as api
import pytest

PROFILE = Path(__file__).parents[1] / "executorch/saved/profile-1.json"
FORMS = [".html", ".md", ".svg", ".folded", ".trace.json", ".csv"]
FRAMES = [
    "forward (/home/marta/acme/net.py:12)",
    "forward (/Users/marta/acme inc/net.py:12)",
    r"forward (C:\Users\marta smith\acme\net.py:12)",
    "forward (/mnt/acme/marta/net.py:12)",
    "forward (../../marta/acme/net.py:12)",
    "conv (/opt/acme/lib/python3.12/site-packages/torch/nn/conv.py:5)",
    'process 7:"/home/marta/acme/bin/python /srv/acme/train.py"',
    "run<(lambda at /home/marta/acme/app.cpp:3:1)>",
    r"[D:\acme\marta\model.dll]",
    "gemm (/home/marta/acme/libblas.so)",
]


def reports(modelwhy, folder, *call, forms=FORMS, **options):
    """What the call prints, and then what it writes."""
    paths = [folder / f"report{ending}" for ending in forms]
    printed = modelwhy(*call, "--json", "--with-text", *(f"--report={p}" for p in paths), **options)
    return printed.stdout, "\n".join(path.read_text() for path in paths)


@pytest.fixture(params=["own", "other", "login"])
def home(request, tmp_path, monkeypatch):
    path = tmp_path / {"own": "marta", "other": "Users/marta", "login": "gpfs/marta"}[request.param]
    (path / "acme inc").mkdir(parents=True)
    if request.param != "other":
        monkeypatch.setenv(*(("HOME", str(path)) if request.param == "own" else ("USER", "marta")))
    return path


@pytest.fixture
def model(vocoder, home):
    return shutil.copyfile(vocoder, home / "acme inc/model.pte")


def test_the_models_own_path(modelwhy, model, tmp_path):
    for call, forms in [
        (["explain", model, "--no-run"], FORMS),
        (["ops", model], FORMS),
        (["size", model, "--no-run"], FORMS[:2]),
        (["compare", model, model, "--no-run"], FORMS[:3]),
    ]:
        printed, written = reports(modelwhy, tmp_path, *call, forms=forms)
        assert "marta" not in printed + written and "acme" not in written
        assert "model.pte" in printed and "model.pte" in written
    budget = model.with_name("budget.toml")
    budget.write_text(f'[baseline]\nmodel = "{model}"\nmax_slowdown = "1%"')
    for call in (["kernels", model], ["check", model, "--budget", budget, "--no-run"]):
        assert "marta" not in modelwhy(*call, "--json", "--with-text").stdout


def test_fix_still_says_where_it_wrote(modelwhy, model, tmp_path):
    output = model.with_name("out.pte")
    call = "fix", model, "-o", output, "--no-time", "--skip", "all"
    printed, written = reports(modelwhy, tmp_path, *call, forms=FORMS[:2])
    report = json.loads(printed)
    assert report.pop("output") == str(output)
    assert "marta" not in json.dumps(report) + written and "acme" not in written


def test_the_suggested_command_still_runs(modelwhy, model, home):
    line = modelwhy(model, "--no-run", cwd=home).stdout.rpartition("modelwhy fix")[2].strip()
    assert "marta" not in line
    subprocess.run(f"{modelwhy.path} fix {line} --skip all", shell=True, cwd=home, check=True)
    assert model.with_suffix(".fast.pte").exists()


def test_python_hides_its_scratch_folder_in_a_home(modelwhy, model, home, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    monkeypatch.setattr("tempfile.tempdir", str(home / "acme inc"))
    result = api.ops(model.read_bytes())
    assert result.model.path == "model" and "acme" not in result.html


def test_a_profile_that_was_saved_with_its_folders(modelwhy, tmp_path):
    profile = json.loads(PROFILE.read_text())
    profile["model"]["path"] = "/Users/marta/acme/model.pte"
    profile["model"]["remarks"] = [r"It failed: File 'C:\\Users\\marta\\run.py'"]
    (saved := tmp_path / "saved.json").write_text(json.dumps(profile))
    printed, written = reports(modelwhy, tmp_path, saved)
    assert "marta" not in printed + written and "acme" not in written


@pytest.mark.parametrize("form", ["folded", "perf"])
def test_sampled_stacks(modelwhy, tmp_path, form):
    stacks = tmp_path / "stacks"
    if form == "folded":
        stacks.write_text("".join(f"main;{frame} 10\n" for frame in FRAMES))
    else:
        head = "app 7 1.0: 1000 cpu-clock:\n"
        sample = head + "\t1f py::forward:{0}/net.py ({0}/app)\n\t2f main ({0}/app)\n\n"
        stacks.write_text(sample.format("/home/marta/acme") * 5)
    printed, written = reports(modelwhy, tmp_path, stacks)
    compared = reports(modelwhy, tmp_path, "compare", stacks, stacks, forms=FORMS[:3])
    for word in ("marta", "acme", "smith"):
        assert word not in printed + written + "".join(compared)
    folded = (tmp_path / "report.folded").read_text()
    if form == "folded":
        assert "main;forward (net.py:12) 50" in folded and "conv (torch/nn/conv.py:5)" in folded
    else:
        assert "py::forward:net.py" in folded


def test_a_line_that_is_skipped_is_quoted_without_its_home(modelwhy, tmp_path):
    (stacks := tmp_path / "stacks").write_text("a;b 1\na;c 1\nsee /home/marta/x" + os.linesep)
    assert "marta" not in "".join(reports(modelwhy, tmp_path, stacks))
