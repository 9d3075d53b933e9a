"""A device that is absent, unauthorized, full, of another kind or unplugged, over a real sshd."""

import os
import shutil
import signal
import socket
import subprocess
import time

import pytest
from device_models import FAILING, HOSTILE, SLOW, copied
from exporting import exported
from rigs import Board, Cable, end, wait_until


@pytest.fixture
def board(tmp_path):
    with Board(tmp_path) as board:
        yield board
        assert not board.processes()


@pytest.fixture
def refused(refusal, tmp_path):
    """The line that `fix` gives, which must name the device and leave no file."""

    def run(rig, address=None, *flags, size=0):
        address = address or rig.address
        source = copied(SLOW, tmp_path / f"{HOSTILE}.pte")
        with source.open("ab") as file:
            file.write(os.urandom(size))
        arguments = [source, "-o", tmp_path / "fast.pte", f"--on={address}", *flags]
        line = refusal("fix", *arguments, env=rig.env, cwd=tmp_path)
        assert address in line and not (tmp_path / "fast.pte").exists()
        assert not rig.processes() and not list(tmp_path.rglob("ran"))
        return line

    return run


def test_nothing_listens(board, refused):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        line = refused(board, f"ssh://127.0.0.1:{unused.getsockname()[1]}")
    assert line.endswith("Connection refused")


def test_it_never_answers(board, refused):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        line = refused(board, f"ssh://127.0.0.1:{mute.getsockname()[1]}", "--timeout", "3")
        with mute.accept()[0] as peer:  # ssh has hung up
            peer.settimeout(5)
            while peer.recv(1000):
                pass
    assert line.endswith("gave no answer within 3 s (--timeout)")


def test_the_key_is_not_authorized(board, refused):
    (board.folder / "user.pub").write_text("")
    assert "Permission denied" in refused(board)


@pytest.mark.parametrize("known", ["", "user.pub"])
def test_an_unknown_or_changed_host_key_is_refused(board, refused, known):
    text = known and "board " + (board.folder / known).read_text()
    (board.folder / "known").write_text(text)
    assert "Host key verification failed" in refused(board)
    assert (board.folder / "known").read_text() == text and board.logins() == 0


@pytest.mark.parametrize(
    "address",
    [
        *(f"ssh://{HOSTILE}", f"ssh://{HOSTILE}@board", "ssh://-oProxyCommand=touch ran"),
        *("ssh://$(touch ran)", "ssh://-Jboard", "ssh://", "ssh://board:99999", "board", HOSTILE),
    ],
)
def test_a_name_that_is_no_host_never_reaches_ssh(tmp_path, refusal, address):
    (tmp_path / "ssh").write_text("#!/bin/sh\n>ran\n")
    (tmp_path / "ssh").chmod(0o755)
    line = refusal(
        "profile", exported(SLOW), f"--on={address}", env={"PATH": str(tmp_path)}, cwd=tmp_path
    )
    assert f"'{address}'" in line and "ssh://" in line and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("program", ["ssh", "adb"])
def test_the_program_is_not_installed(refusal, tmp_path, program):
    line = refusal("device", f"{program}://board", env={"PATH": str(tmp_path)})
    assert line.endswith(f"needs the program `{program}`, which is not on the PATH")


@pytest.mark.parametrize(("room", "cause"), [("4m", "No space left"), ("30m", "has no room")])
def test_it_is_full(modelwhy, tmp_path, refused, room, cause):
    with Board(tmp_path, mounts=[f"mount -t tmpfs -o size={room} none {tmp_path}/home"]) as board:
        assert cause in refused(board, size=20_000_000)
        inside = f"/proc/{board.servers[0].pid}/root{board.root}"
        assert os.listdir(f"{inside}/tmp") == os.listdir(f"{inside}/files") == []
        modelwhy("device", board.address, "--clear", env=board.env)
        assert not os.path.exists(inside)


@pytest.mark.parametrize("uname", ["Linux armv7l", "Linux riscv64", "Darwin x86_64"])
def test_there_is_no_runner_for_it(tmp_path, refused, uname):
    with Board(tmp_path, uname) as board:
        assert f"is {uname}, and modelwhy runs on" in refused(board)
        assert not board.root.exists()


def test_it_runs_no_programs_from_its_home(tmp_path, refused):
    with Board(tmp_path, mounts=[f"mount -t tmpfs -o noexec none {tmp_path}/home"]) as board:
        assert "Permission denied" in refused(board)


def test_the_package_of_runners_is_not_installed(modelwhy, board, tmp_path):
    alone = shutil.copy(modelwhy.path, tmp_path)
    result = subprocess.run([alone, "device", board.address], env=board.env, capture_output=True)
    assert result.returncode == 2 and b"install the package modelwhy-devices" in result.stderr


def test_a_link_in_place_of_its_folder_is_not_followed(board, refused, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    board.root.parent.mkdir()
    board.root.symlink_to(tmp_path / "elsewhere")
    assert "is a link or another user's" in refused(board)
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--cores", "big"], "--cores goes with --on"), (["--on", "adb://", "--no-run"], "excludes")],
)
def test_flags_that_do_not_go_together(refusal, flags, words):
    assert words in refusal("explain", exported(SLOW), *flags)


def start_and_hold(modelwhy, board, address, *arguments):
    """Starts a command, and stops its runner once that has a model, as if a call hung."""
    command = [modelwhy.path, *arguments, "--on", address]
    process = subprocess.Popen(command, env=board.env, stdout=-1, stderr=-1, text=True)

    def has_stopped_one():
        for pid in board.processes("modelwhy-run") if list(board.root.glob("files/*")) else []:
            end(pid, signal.SIGSTOP)
            time.sleep(0.05)
            if pid in board.processes("modelwhy-run"):
                return pid
        assert process.poll() is None, process.communicate()

    return process, wait_until(has_stopped_one)


@pytest.mark.parametrize("command", ["explain", "fix", "compare"])
@pytest.mark.parametrize("how", [Cable.cut, Cable.freeze])
def test_it_is_unplugged_in_the_middle_of_a_run(modelwhy, board, tmp_path, command, how):
    source, output = copied(SLOW, tmp_path / f"{HOSTILE}.pte"), tmp_path / "out.pte"
    more = {"explain": [], "fix": ["-o", output], "compare": [source, exported(FAILING)]}[command]
    with Cable(board) as cable:
        arguments = [command, source, *more, "--timeout", "3"]
        process, _ = start_and_hold(modelwhy, board, cable.address, *arguments)
        how(cable)
        printed, errors = process.communicate(timeout=30)
        (line,) = errors.splitlines()
        assert f"{cable.address}: was lost" in line and (process.returncode, printed) == (2, "")
        wait_until(lambda: not board.processes() and not list((board.root / "tmp").iterdir()))
    assert not output.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_modelwhy_is_ended_in_the_middle_of_a_run(modelwhy, board, number):
    process, _ = start_and_hold(modelwhy, board, board.address, "profile", exported(SLOW))
    process.send_signal(number)
    process.communicate(timeout=30)
    assert process.returncode == -number
    wait_until(lambda: not board.processes())


@pytest.mark.parametrize(
    ("number", "words"), [(signal.SIGSTOP, "no answer within 4 s"), (signal.SIGKILL, "crashed")]
)
def test_a_hang_or_a_crash_is_the_models_and_not_the_devices(modelwhy, board, number, words):
    arguments = ["profile", exported(SLOW), "--timeout", "4"]
    process, runner = start_and_hold(modelwhy, board, board.address, *arguments)
    end(runner, number)
    (line,) = process.communicate(timeout=30)[1].splitlines()
    assert words in line and exported(SLOW).name in line and "ssh://" not in line
