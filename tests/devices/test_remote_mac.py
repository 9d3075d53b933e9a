"""Core ML over a real sshd, to a machine that has the stand-in for coremltools."""

import shutil
import sys

import pytest
from converting import convs, mb, model, tensor
from device_models import fields_in
from export_cache import ROOT
from mac_stand_in import MAC, Mac
from rigs import Board

PACKAGE = ROOT / "examples/upscaler.mlpackage"


@pytest.fixture
def mac(modelwhy, tmp_path):
    mac = Mac(modelwhy, tmp_path / "mac")
    variables = {"PYTHONPATH": mac.env["PYTHONPATH"], "PATH": f"{MAC}:/usr/bin:/bin"}
    with Board(tmp_path, variables=variables) as board:
        env = board.env | {"MODELWHY_DEVICE_PYTHON": sys.executable}
        mac.there = lambda *words, **options: modelwhy.json(
            *words, "--on", board.address, env=env, **options
        )
        mac.address, mac.client = board.address, env
        mac.prepare(PACKAGE, call_s=0.3)
        yield mac
        assert not board.processes() and not list((board.root / "tmp").iterdir())


def test_profile_gives_what_it_gives_on_the_mac(mac):
    here = mac.profile(PACKAGE, "--compute-units", "all")
    there = mac.there("profile", PACKAGE)
    assert fields_in(there) == fields_in(here) and there["machine"] == "Stand-in chip, macOS 15.3"
    assert [run["compute_units"] for run in there["runs"]] == ["all", "cpu-ane", "cpu-gpu", "cpu"]
    assert all(run["load_ms"] > 0 and run["cached_load_ms"] > 0 for run in there["runs"])
    assert there["runs"][0]["ops"] == here["runs"][0]["ops"]
    assert (
        mac.there("profile", PACKAGE, "--compute-units", "cpu")["ran_on"]["sent_model_bytes"] == 0
    )


def test_explain_compare_and_check_take_its_plan(modelwhy, mac, tmp_path):
    units = ["--compute-units", "all"]
    assert modelwhy.json("explain", PACKAGE)["basis"] == "predicted"
    report = mac.there("explain", PACKAGE, *units)
    assert (
        report["basis"] == "planned" and report["model"]["device_times"]["call_ms"]["median"] >= 300
    )
    assert mac.there("compare", PACKAGE, PACKAGE, *units)["basis"] == "measured"
    (tmp_path / "budget.toml").write_text('limits.max_file_size = "100 MB"')
    assert mac.there("check", PACKAGE, "--budget", tmp_path / "budget.toml", *units)["model"][
        "device_times"
    ]


@pytest.fixture(scope="module")
def summing(tmp_path_factory):
    """Its repair has a matmul in place of the cumsum."""
    path = tmp_path_factory.mktemp("summing") / "summing.mlpackage"
    model(lambda x: convs(mb.cumsum(x=convs(x), axis=3)), tensor(1, 64, 64, 64)).save(str(path))
    return path


def test_fix_measures_before_and_after(mac, summing, tmp_path):
    mac.prepare(summing, {"load ALL": "hang"}, culprits=["cumsum"], call_s=0.3)
    flags = ["-o", tmp_path / "fast.mlpackage", "--timeout", "3", "--with-text"]
    report = mac.there("fix", summing, *flags)
    (trial,) = report["coreml"]["trials"]
    assert trial["kept"] and trial["call_ms"] >= 300 and trial["compute_units"] == "all"
    assert report["coreml"]["original"]["problem"] == "hung in its first-load"
    assert "it runs on Stand-in chip" in " ".join(report["text"].split())


def test_a_repair_that_fails_on_the_mac_is_not_written(refusal, mac, summing, tmp_path):
    mac.prepare(summing, {"load ALL": "fail"}, culprits=["matmul"], call_s=0.3)
    flags = ["-o", tmp_path / "fast.mlpackage", "--on", mac.address]
    assert "the old one did not" in refusal("fix", summing, *flags, env=mac.client, status=1)
    assert not (tmp_path / "fast.mlpackage").exists()


def test_a_full_disk_is_not_the_models_fault(refusal, mac, tmp_path):
    mac.prepare(PACKAGE, {"load ALL": "full"})
    flags = ["-o", tmp_path / "small.mlpackage", "--on", mac.address]
    assert "has no room" in refusal("bisect", PACKAGE, *flags, env=mac.client)


def test_several_packages_are_checked_over_one_connection(mac, tmp_path):
    packages = [shutil.copytree(PACKAGE, tmp_path / f"{n}.mlpackage") for n in range(3)]
    (tmp_path / "budget.toml").write_text('limits.max_file_size = "100 MB"')
    flags = ["--budget", tmp_path / "budget.toml", "--compute-units", "cpu"]
    assert [row["passed"] for row in mac.there("check", *packages, *flags)["rows"]] == [True] * 3


def test_tuning_chooses_the_compute_units_there(mac, tmp_path):
    faults = dict.fromkeys(["load ALL", "load CPU_AND_NE", "load CPU_ONLY"], "fail")
    mac.prepare(PACKAGE, faults, call_s=0.3)
    report = mac.there("fix", PACKAGE, "-o", tmp_path / "fast.mlpackage", "--tune")["coreml"]
    (kept,) = [trial for trial in report["trials"] if trial["kept"]]
    assert kept["compute_units"] == report["original"]["compute_units"] == "cpu-gpu"
    assert report["original"]["call_ms"] >= 300


def test_bisect_loads_the_parts_there(mac, tmp_path):
    mac.prepare(PACKAGE, {"load ALL": "fail"}, culprits=["conv"])
    report = mac.there("bisect", PACKAGE, "-o", tmp_path / "small.mlpackage")
    assert [one["type"] for one in report["culprits"]] == ["conv"]


@pytest.mark.parametrize("command", ["profile", "explain", "fix", "bisect"])
def test_a_board_is_no_mac(refusal, tmp_path, command):
    output = ["-o", tmp_path / "out.mlpackage"] * (command in ("fix", "bisect"))
    with Board(tmp_path) as board:
        line = refusal(command, PACKAGE, *output, "--on", board.address, env=board.env)
    assert "needs a Mac, and" in line and not (tmp_path / "out.mlpackage").exists()
