import os
import pty
import re
import shutil
import signal
import subprocess
import termios
import tty
import unicodedata

import pytest

ERASE = "\r\x1b[K"


@pytest.fixture
def on_terminal(modelwhy):
    """What a terminal is sent. Streams that are not named go to a pipe, and must stay plain."""

    def call(*arguments, width=80, streams=("stdout", "stderr"), status=0, **variables):
        screen, device = pty.openpty()
        tty.setraw(device)
        termios.tcsetwinsize(device, (24, width))
        targets = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        targets |= dict.fromkeys(streams, device)
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1"} | variables
        with subprocess.Popen([modelwhy.path, *arguments], env=environment, **targets) as process:
            os.close(device)
            shown = b""
            try:
                while chunk := os.read(screen, 65536):
                    shown += chunk
            except OSError:  # how Linux says that the other side has closed
                pass
            os.close(screen)
            assert not any(b"\x1b" in (piped or b"") for piped in process.communicate())
        assert process.returncode == status, shown
        return shown.decode()

    return call


def cells_of(line):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


def widest(text):
    return max(map(cells_of, text.splitlines()))


def rows_of(text):
    return [line for line in text.splitlines() if re.match(r" *\d+  ", line)]


@pytest.mark.parametrize("width", [50, 80, 120, 250])
def test_a_table_fits_and_keeps_its_numbers(modelwhy, on_terminal, vocoder, width):
    piped = modelwhy("ops", vocoder).stdout
    shown = on_terminal("ops", vocoder, width=width)
    assert widest(shown) <= width and widest(piped) > 120
    assert ("No room for" in shown) == ("shapes  " not in shown) and "No room" not in piped
    for row, whole in zip(rows_of(shown), rows_of(piped), strict=True):
        assert re.search(r"[\d.]+ ms", whole)[0] in row
        assert set(re.findall(r"\d[\d.]*", row)) <= set(re.findall(r"\d[\d.]*", whole))
    assert (shown.split() == piped.split()) == (width == 250)


def test_other_reports_fit(on_terminal, vocoder, repaired):
    for call in (
        ["rules"],
        ["size", vocoder, "--no-run"],
        ["compare", vocoder, repaired, "--no-run"],
    ):
        lines = on_terminal(*call, width=60).replace(ERASE, "\n").splitlines()
        assert [line for line in lines if len(line) > 60 and " " in line] == []


def test_wide_characters_fit(on_terminal, tmp_path):
    stacks = tmp_path / "wide.folded"
    stacks.write_text(f"main;{'畳み込み' * 30} 70\nmain;add 30\n")
    shown = on_terminal("ops", stacks, width=60)
    assert "畳み込み" in shown and widest(shown.partition("\n\n")[2]) <= 60


def test_progress_is_one_line_that_is_cleared(on_terminal, vocoder, tmp_path):
    call = ["fix", vocoder, "-o", tmp_path / "out.pte", "--no-time"]
    *updates, last = on_terminal(*call, width=24, streams=["stderr"]).split(ERASE)
    assert last == "" and any(update.startswith("Checking the outputs") for update in updates)
    assert all("\n" not in update and len(update) < 24 for update in updates)
    assert ERASE not in on_terminal(*call, streams=["stdout"])
    assert on_terminal(*call, streams=["stderr"], TERM="dumb") == ""


def test_an_error_does_not_share_its_line_with_progress(on_terminal, vocoder):
    before, _, line = on_terminal("profile", vocoder, "--timeout", "1e-6", status=2).rpartition(
        ERASE
    )
    assert "Running the model" in before and line.startswith("modelwhy: ")


def test_colour_needs_a_terminal_and_consent(on_terminal):
    assert "\x1b[2m" in on_terminal("rules", NO_COLOR="")
    assert "\x1b" not in on_terminal("rules")


@pytest.mark.parametrize("width", [60, 80])
def test_every_help_wraps_and_has_an_example(modelwhy, on_terminal, width):
    commands = re.findall(r"^  (\w+)  ", modelwhy("--help").stdout, re.MULTILINE)
    assert len(commands) >= 9
    for words in [[], *([name] for name in commands)]:
        shown = on_terminal(*words, "--help", width=width)
        body, _, example = shown.partition("Example: ")
        assert example.startswith("modelwhy ") and widest(body) <= width
        assert shown.split() == modelwhy(*words, "--help").stdout.split()


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        ("explian model.pte", "explain"),
        ("chekc", "check"),
        ("help", "--help"),
        ("--verison", "--version"),
        ("model.pte --thraeds 2", "--threads"),
        ("check model.pte --budgte=b.toml", "--budget"),
        ("ops model.pte --by typ", "type"),
        ("model.pte --compute-units CPU_ANE", "cpu-ane"),
        ("fix model.pte -o out.pte --skip copies,convolution", "convolutions"),
        ("rules constant_work", "constant-work"),
        ("rules softmax", "softmax-guard"),
    ],
)
def test_a_slip_gets_a_suggestion(refusal, tmp_path, call, meant):
    assert refusal(*call.split(), cwd=tmp_path).endswith(f"did you mean '{meant}'?")


def test_a_word_like_no_other_gets_no_guess(refusal, tmp_path):
    assert "No such file" in refusal("resnet", cwd=tmp_path)
    assert "No such file" in refusal("size.pte", cwd=tmp_path)
    assert "{type,module,device}" in refusal("ops", "model.pte", "--by", "colour")


@pytest.mark.parametrize(("command", "flag"), [("fix", " -o "), ("check", " --budget ")])
def test_a_missing_flag_gets_an_example(refusal, vocoder, command, flag):
    assert flag in refusal(command, vocoder).partition(f"as in `modelwhy {command}")[2]


def test_a_file_wins_over_a_suggestion(modelwhy, vocoder, tmp_path):
    shutil.copy(vocoder, tmp_path / "explian")
    assert "constant-work" in modelwhy("explian", "--no-run", cwd=tmp_path).stdout


@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_closed_pipe_is_quiet_and_keeps_the_status(modelwhy, vocoder, tmp_path, inherited):
    budget = tmp_path / "budget.toml"
    budget.write_text("[limits]\nmax_file_size = 1")
    calls = [["--help"], ["ops", vocoder], ["check", vocoder, "--budget", budget]]
    for call, status in zip(calls, [0, 0, 1], strict=True):
        reader, writer = os.pipe()
        os.close(reader)
        result = subprocess.run(
            [modelwhy.path, *call],
            stdout=writer,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGPIPE, inherited),
            check=False,
        )
        os.close(writer)
        assert (result.returncode, result.stderr) == (status, b"")
