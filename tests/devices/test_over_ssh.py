"""Each command, on a board behind a real sshd, against the same command on this machine."""

import json
import os
import shutil
import stat
import sys

import modelwhy as api
import numpy as np
import pytest
import stock
import torch
from device_models import EMULATED, FAILING, HOSTILE, SLOW, WITH_DATA, copied, fields_in
from exporting import exported
from rigs import Board, Cable


@pytest.fixture(scope="module", params=["x86_64", "aarch64"])
def board(request, tmp_path_factory):
    with Board(tmp_path_factory.mktemp("board"), f"Linux {request.param}") as board:
        board.platform = f"linux-{request.param}"
        yield board
        assert not board.processes() and not list((board.root / "tmp").iterdir())


@pytest.fixture
def fresh(tmp_path):
    with Board(tmp_path, variables={"MODELWHY_PYTHON": sys.executable}) as board:
        yield board


@pytest.fixture
def both(modelwhy, board):
    """The reports of a command here and there, which must have the same fields."""

    def run(*arguments, there=None, **options):
        here = modelwhy.json(*arguments, **options)
        logins = board.logins()
        remote = modelwhy.json(
            *(there or arguments), "--on", board.address, env=board.env, **options
        )
        assert board.logins() == logins + 1
        assert here["ran_on"] is None and remote["ran_on"]["platform"] == board.platform
        assert fields_in(here) == fields_in(remote)
        return here, remote

    return run


def ops_of(report):
    return [(op["type"], op["device"], op["flops"]) for op in report["ops"]]


def causes_in(report):
    return {one["id"] for one in report["findings"] if one["severity"] == "high"}


def test_explain_finds_the_same_cause(both):
    here, there = both("explain", exported(SLOW))
    assert there["basis"] == "measured" and there["not_run"] is None
    assert causes_in(there) == causes_in(here) == {"no-delegate"}


def test_profile_times_the_same_ops_and_can_be_saved(modelwhy, both, tmp_path):
    here, there = both("profile", exported(SLOW), "--threads", "1,2")
    assert ops_of(there) == ops_of(here) and there["call_ms"]["median"] > 0
    assert [variant["threads"] for variant in there["variants"]] == [1, 2]
    assert not any(variant["weight_cache"] for variant in there["variants"])
    (tmp_path / "saved.json").write_text(json.dumps(there))
    again = modelwhy.json("explain", exported(SLOW), tmp_path / "saved.json")
    assert again["measurement"]["call_ms"] == there["call_ms"]


def test_fix_writes_the_same_file(both, board, tmp_path):
    source, mine, theirs = exported(SLOW), tmp_path / "here.pte", tmp_path / "there.pte"
    fix = ("fix", source, *EMULATED, "-o")
    here, there = both(*fix, mine, there=(*fix, theirs))
    assert theirs.read_bytes() == mine.read_bytes() != source.read_bytes()
    assert there["checked_calls"] == here["checked_calls"] > 0 and there["speedup"] > 0
    assert theirs.read_bytes() in [file.read_bytes() for file in board.kept()]


def test_tuning_times_the_forms_there(modelwhy, board, tmp_path):
    source, tuned = exported(SLOW), tmp_path / "tuned.pte"
    modelwhy("fix", source, "-o", tuned, *EMULATED, "--on", board.address, env=board.env)
    untuned = len(board.kept())
    flags = ["--tune", *EMULATED, "--on", board.address]
    report = modelwhy.json("fix", source, "-o", tuned, *flags, env=board.env)
    assert report["choices"]["by"] == "clock" and len(board.kept()) > untuned + 4
    inputs = SLOW.make_inputs()
    torch.testing.assert_close(
        stock.load(tuned).execute(inputs), stock.load(source).execute(inputs), atol=1e-4, rtol=1e-4
    )


def test_compare_and_check_judge_the_same(modelwhy, both, tmp_path):
    source, fast = exported(SLOW), tmp_path / "fast.pte"
    modelwhy("fix", source, "-o", fast, "--no-time")
    np.save(tmp_path / "x.npy", SLOW.make_inputs()[0].numpy())
    here, there = both("compare", source, fast, "--inputs", tmp_path / "x.npy")
    assert there["basis"] == "measured" and there["findings"]["lost"]
    assert there["difference"]["max_error"] < 1e-5 and there["moved"] == here["moved"]
    budget = tmp_path / "budget.toml"
    budget.write_text(f'[baseline]\nmodel = "{source}"\nmax_slowdown = "900%"\n')
    _, there = both("check", fast, "--budget", budget)
    assert there["passed"] and there["slowdown"]["basis"] == "measured"


def test_bisect_finds_the_same_op(both, tmp_path):
    source, mine, theirs = exported(FAILING), tmp_path / "here.pte", tmp_path / "there.pte"
    here, there = both("bisect", source, "-o", mine, there=("bisect", source, "-o", theirs))
    assert there["culprits"] == here["culprits"] and here["culprits"][0]["type"] == "embedding"
    assert there["symptom"] == here["symptom"]


def test_weights_in_a_data_file_go_along(both):
    source = exported(WITH_DATA)
    _, there = both("size", source, "--data", next(source.parent.glob("*.ptd")))
    assert there["memory"]["measured_peak_bytes"] > 0


def test_a_second_run_sends_no_model(modelwhy, fresh, tmp_path):
    source = copied(SLOW, tmp_path / "first.pte")
    with source.open("ab") as file:  # which the runtime passes over
        file.write(os.urandom(3_000_000))

    def sent(*arguments):
        with Cable(fresh) as cable:
            device = modelwhy.json(*arguments, "--on", cable.address, env=fresh.env)["ran_on"]
            return device["sent_runner_bytes"], device["sent_model_bytes"], cable.bytes_up

    runner, model, in_all = sent("profile", source)
    assert in_all > runner + model and runner > 10e6 and model > source.stat().st_size
    runner, model, in_all = sent("profile", source.rename(tmp_path / "renamed.pte"))
    assert runner == model == 0 and in_all < 1e6
    fix = ("fix", tmp_path / "renamed.pte", "-o", tmp_path / "fast.pte")
    assert sent(*fix)[1] > 0 and sent(*fix)[:2] == (0, 0)


def test_what_is_kept_is_private_bounded_and_removed(modelwhy, fresh, tmp_path):
    sources = [copied(SLOW, tmp_path / f"{n}.pte") for n in range(4)]
    for source, size in zip(sources, [800_000, 800_000, 800_000, 3_000_000], strict=True):
        with source.open("ab") as file:
            file.write(os.urandom(size))

    def kept_after(source):
        env = fresh.env | {"MODELWHY_DEVICE_MB": "2"}
        report = modelwhy.json("size", source, "--on", fresh.address, env=env)
        assert report["memory"]["measured_peak_bytes"]
        contents = [file.read_bytes() for file in fresh.kept()]
        return [n for n, one in enumerate(sources) if one.read_bytes() in contents]

    assert [kept_after(sources[n]) for n in (0, 1, 0, 2)] == [[0], [0, 1], [0, 1], [0, 2]]
    for path in [fresh.root, *fresh.root.rglob("*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
    assert kept_after(sources[3]) == []
    (fresh.root.parent / "other").touch()
    assert modelwhy.json("device", fresh.address, "--clear", env=fresh.env)["freed_bytes"] > 10e6
    assert [path.name for path in fresh.root.parent.iterdir()] == ["other"]


def test_models_over_the_bound_are_sent_once_in_a_command(modelwhy, fresh, tmp_path):
    source = copied(SLOW, tmp_path / "large.pte")
    with source.open("ab") as file:
        file.write(os.urandom(3_000_000))
    flags = ["-o", tmp_path / "fast.pte", "--on", fresh.address]
    report = modelwhy.json("fix", source, *flags, env=fresh.env | {"MODELWHY_DEVICE_MB": "1"})
    assert report["speedup"] and 3e6 < report["ran_on"]["sent_model_bytes"] < 6e6


def test_a_runner_that_has_lost_a_file_is_sent_again(modelwhy, fresh):
    def sent():
        return modelwhy.json("device", "ssh://board", env=fresh.env)["ran_on"]["sent_runner_bytes"]

    whole = sent()
    assert sent() == 0
    next(fresh.root.glob("kits/*/libstdc++.so.6")).unlink()
    assert sent() == whole


def test_names_stay_text(modelwhy, tmp_path):
    with Board(tmp_path, home=HOSTILE.replace(";", " ")) as board:
        copied(SLOW, tmp_path / f"{HOSTILE}.pte")
        flags = ["-o", f"./{HOSTILE}.fast.pte", "--on", board.address, "--report", "fix.html"]
        report = modelwhy.json("fix", f"./{HOSTILE}.pte", *flags, env=board.env, cwd=tmp_path)
        assert report["changed"] and board.kept()
        assert modelwhy.json("device", board.address, "--clear", env=board.env)["freed_bytes"]
    assert not list(tmp_path.rglob("ran"))
    for text in json.dumps(report), (tmp_path / "fix.html").read_text():
        assert report["ran_on"]["name"] in text and "tester" not in text and "127.0.0.1" not in text


def test_a_runner_there_is_confined(modelwhy, fresh):
    report = modelwhy.json("profile", exported(SLOW), "--on", fresh.address, env=fresh.env)
    assert report["model"]["unconfined"] is None


def test_the_devices_own_executorch_can_serve(modelwhy, fresh):
    flags = ["--runner", "python", "--on", fresh.address]
    assert "for Python" in modelwhy.json("profile", exported(SLOW), *flags, env=fresh.env)["runner"]


def test_saved_rates_serve_as_a_target(modelwhy, fresh, tmp_path):
    table = tmp_path / "board.json"
    report = modelwhy.json("profile", "--on", fresh.address, "--save-target", table, env=fresh.env)
    rates = json.loads(table.read_text())
    assert rates == report["target"] and rates["name"] == report["ran_on"]["name"]
    flags = ["-o", tmp_path / "fast.pte", "--target", table, "--no-time"]
    assert modelwhy.json("fix", exported(SLOW), *flags)["choices"]["target"] == rates["name"]
    slower = {name: rates[name] / 4 for name in ("matmul_gflops", "convolution_gflops")}
    (tmp_path / "slower.json").write_text(json.dumps(rates | slower))
    times = [
        modelwhy.json("ops", tmp_path / "fast.pte", "--target", one)["total_ms"]
        for one in (table, tmp_path / "slower.json")
    ]
    assert times[1] > times[0]


def test_the_test_of_a_device_can_fail(modelwhy, fresh, tmp_path, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))
    monkeypatch.setenv("PATH", fresh.env["PATH"])
    result = api.device(fresh.address, test=True)
    assert result and len(result.tests) == 5 and result.ran_on.clusters[0].count >= 1
    assert "All tests passed" in result.html and result.target["matmul_gflops"] > 0
    for file in fresh.kept():  # a weight of each model becomes 1e6
        content = bytearray(file.read_bytes())
        middle = len(content) // 8 * 4
        if len(content) > 100_000:
            content[middle : middle + 4] = np.float32(1e6).tobytes()
        file.write_bytes(content)
    report = modelwhy.json("device", fresh.address, "--test", env=fresh.env, status=1)
    assert "matmul" in [test["name"] for test in report["tests"] if not test["passed"]]
    shutil.rmtree(fresh.root)
    assert api.size(exported(SLOW), on=fresh.address).ran_on.sent_model_bytes > 0
    assert api.profile(on=fresh.address, save_target=tmp_path / "rates.json").target
