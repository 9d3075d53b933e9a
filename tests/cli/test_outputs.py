"""An output replaces only what it was asked to, and is no more readable than its input."""

import os
import shutil
import stat
import subprocess

import pytest

QUICK = "--no-time", "--skip", "all"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def model(vocoder, tmp_path):
    return shutil.copyfile(vocoder, tmp_path / "model.pte")


@pytest.fixture(autouse=True)
def usual_umask():
    old = os.umask(0o022)
    yield
    os.umask(old)


@pytest.mark.parametrize("report", ["x.html", "./x.html", "here/x.html", "link.md"])
def test_a_report_never_replaces_the_repaired_model(refusal, model, tmp_path, report):
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "link.md").symlink_to("x.html")
    assert "another output" in refusal(
        "fix", model, "-o", "x.html", "--report", report, cwd=tmp_path
    )
    assert not (tmp_path / "x.html").exists()


def test_a_report_never_replaces_another(modelwhy, refusal, model, tmp_path):
    (tmp_path / "a.md").symlink_to("a.csv")
    assert "another output" in refusal(
        "ops", model, "--report=a.md", "--report=a.csv", cwd=tmp_path
    )
    modelwhy("ops", model, "--report=a.csv", "--report=a.csv", cwd=tmp_path)


@pytest.mark.parametrize("flag", ["--inputs", "--rates", "--data"])
def test_no_input_of_any_kind_is_replaced(refusal, model, tmp_path, flag):
    (given := tmp_path / "given.md").write_text("mine")
    assert "is an input" in refusal("explain", model, flag, given, "--report", given)
    refusal("fix", model, flag, given, "-o", given, *QUICK)
    refusal("check", model, flag, given, "--budget", given, "--init", "--force")
    assert given.read_text() == "mine"


@pytest.mark.parametrize("exists", [True, False])
def test_an_output_is_written_through_its_link(modelwhy, model, tmp_path, exists):
    (store := tmp_path / "store").mkdir()
    names = "out.pte", "report.md", "budget.toml"
    for name in names:
        (tmp_path / name).symlink_to(f"via-{name}")
        (tmp_path / f"via-{name}").symlink_to(f"store/{name}")
        if exists:
            (store / name).write_text("old")
    modelwhy("fix", model, "-o", names[0], "--report", names[1], *QUICK, cwd=tmp_path)
    modelwhy("check", model, "--budget", names[2], "--init", "--force", cwd=tmp_path)
    assert all((tmp_path / name).is_symlink() for name in names)
    assert (store / "out.pte").read_bytes() == model.read_bytes()
    assert "modelwhy fix" in (store / "report.md").read_text()
    assert "max_file_size" in (store / "budget.toml").read_text()
    assert sorted(os.listdir(store)) == sorted(names)


def test_a_loop_of_links_is_refused(refusal, model, tmp_path):
    (loop := tmp_path / "loop.pte").symlink_to("loop.pte")
    assert "symbolic links" in refusal("fix", model, "-o", loop)
    assert loop.is_symlink()


@pytest.mark.parametrize(("given", "due"), [(0o600, 0o600), (0o440, 0o640), (0o444, 0o644)])
def test_no_output_is_more_readable_than_its_input(modelwhy, model, tmp_path, given, due):
    model.chmod(given)
    outputs = [tmp_path / name for name in ("out.pte", "r.html", "b.toml", "saved.json")]
    outputs[0].write_text("an older and more readable one")
    modelwhy("fix", model, "-o", outputs[0], "--report", outputs[1], *QUICK)
    modelwhy("check", model, "--budget", outputs[2], "--init")
    with outputs[3].open("w") as file:
        subprocess.run([modelwhy.path, "ops", model, "--json"], stdout=file, check=True)
    assert [mode_of(path) for path in outputs] == [due] * 4


def test_private_evidence_makes_a_private_report(modelwhy, tmp_path):
    (stacks := tmp_path / "stacks").write_text("main;gemm 9\n")
    stacks.chmod(0o600)
    modelwhy(stacks, "--report", tmp_path / "flames.svg")
    assert mode_of(tmp_path / "flames.svg") == 0o600


def test_an_output_does_not_open_to_another_group(modelwhy, model, tmp_path):
    groups = {12345} if os.geteuid() == 0 else set(os.getgroups())
    os.chown(model, -1, max(groups - {os.getegid()}, default=os.getegid()))
    model.chmod(0o640)
    modelwhy("ops", model, "--report", report := tmp_path / "r.md")
    assert (report.stat().st_gid, mode_of(report)) == (model.stat().st_gid, 0o640)


def test_a_suggested_command_names_no_folder_in_a_report_file(modelwhy, pytestconfig, tmp_path):
    model = pytestconfig.rootpath / "examples/vocoder.pte"
    modelwhy(model, "--no-run", "--report", report := tmp_path / "r.md")
    assert "modelwhy fix vocoder.pte -o vocoder.fast.pte" in report.read_text()


def test_a_low_finding_is_shown_whole_on_request(modelwhy, refusal, pytestconfig):
    model = pytestconfig.rootpath / "examples/upscaler.mlpackage"
    assert "CompiledMLModel" not in modelwhy(model).stdout
    for wanted in "first-load-cache", "all":
        assert "CompiledMLModel" in modelwhy(model, "--finding", wanted).stdout
    assert "has no split-graph finding" in modelwhy(model, "--finding", "split-graph").stdout
    assert "first-load-cache" in refusal(model, "--finding", "first-load-cash")
