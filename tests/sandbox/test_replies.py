"""A model may take over its runner, so no reply may crash, hang or mislead modelwhy."""

import json
import os
import shutil
import sys

import pytest

# Answers soundly, except that it runs the code FAULT for the request ACTION.
RUNNER = """
import json, os, sys, time
def say(reply, data=b""):
    with open(3, "wb", closefd=False) as replies:
        replies.write((reply if type(reply) is str else json.dumps(reply)).encode() + b"\\n" + data)
for line in sys.stdin.buffer:
    request = json.loads(line)
    sys.stdin.buffer.read(request.get("bytes", 0))
    if request["do"] == ACTION:
        exec(FAULT)
    else:
        ms = [1] * request["count"] if "count" in request else 1
        say({"unconfined": "", "ms": ms, "threads": 1, "cores": 1, "peak_bytes": 1})
"""
NONSENSE = "makes no sense"


def output(**changes):
    tensor = {"type": 6, "sizes": [1, 2], "dim_order": [0, 1], "bytes": 8} | changes
    return f"say({ {'values': [tensor], 'bytes': 8} }, bytes(8))"


@pytest.fixture
def with_fault(modelwhy, tmp_path):
    def run(action, fault, *arguments):
        tool = type(modelwhy)()
        tool.path = shutil.copy(modelwhy.path, tmp_path)
        runner = tmp_path / "modelwhy-run"
        runner.write_text(f"#!{sys.executable}\nACTION, FAULT = {action!r}, {fault!r}\n{RUNNER}")
        runner.chmod(0o700)
        variables = os.environ | {"MODELWHY_MEMORY_MB": "100"}
        result = tool(*arguments, status=2, env=variables)
        (line,) = result.stderr.splitlines()
        assert "vocoder.pte" in line and len(line) < 3000 and "\x1b" not in line
        return line

    return run


@pytest.mark.parametrize(
    ("action", "fault", "words"),
    [
        ("load", "say('{')", NONSENSE),
        ("load", "say([])", NONSENSE),
        ("load", "say({'ms': 1, 'threads': -1, 'cores': 1})", NONSENSE),
        ("load", "say({'error': 5})", NONSENSE),
        ("load", "say({'error': '\\x1b[2J\\n' * 10**5})", "load failed"),
        ("load", "say({'bytes': 2**62})", "larger than its memory"),
        ("load", "while True: os.write(3, bytes(2**16))", "has no end"),
        ("load", "print('\\x1b[2J' * 10**7); sys.exit(1)", "exited with status 1"),
        ("load", "held = b'1' * 2 * 10**8; time.sleep(600)", "too much memory"),
        ("call", "say({'ms': []})", NONSENSE),
        ("call", "say({'ms': [-1]})", NONSENSE),
        ("call", "say('{\"ms\": ' + '[' * 10**6 + ']' * 10**6 + '}')", NONSENSE),
    ],
)
def test_a_senseless_reply_is_one_line(with_fault, vocoder, action, fault, words):
    assert words in with_fault(action, fault, "profile", vocoder)


@pytest.mark.parametrize(
    "fault",
    [
        "os.close(0); os.close(3); time.sleep(600)",
        "say({'bytes': 10}, b'short'); time.sleep(600)",
        "while True: print('noise')",
    ],
)
def test_the_time_limit_holds(with_fault, vocoder, fault):
    assert "no answer within" in with_fault("load", fault, "profile", vocoder, "--timeout", 1)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (output(dim_order=[0, 7]), "impossible axes"),
        (output(sizes=[-1, 2]), NONSENSE),
        (output(sizes=[100, 2]), "an output needs 800 bytes"),
        (output(bytes=80), "an output needs 80 bytes"),
    ],
)
def test_outputs_are_checked(with_fault, vocoder, tmp_path, fault, words):
    assert words in with_fault("outputs", fault, "fix", vocoder, "-o", tmp_path / "fast.pte")
    assert not (tmp_path / "fast.pte").exists()


def test_a_python_that_stays_outside_the_sandbox_gets_no_model(refusal, vocoder, tmp_path):
    python = tmp_path / "python"
    reply = json.dumps({"unconfined": "it would not"})
    python.write_text(f"#!/bin/sh\nread -r request\necho '{reply}' >&3\nread -r request\n")
    python.chmod(0o700)
    variables = os.environ | {"MODELWHY_PYTHON": str(python)}
    line = refusal("profile", vocoder, "--runner", "python", env=variables)
    assert "could not enter its sandbox: it would not" in line
