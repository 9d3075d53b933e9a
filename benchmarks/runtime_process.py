"""Holds one loaded model in a process of its own, which runs only during its turns.

usage: runtime_process.py RUNTIME MODEL REFERENCE_DIR

After a call, each runtime's workers spin for a while in wait for the next, and would take cores
from the runtime that follows. So the process is stopped between turns, and keeps its default
spinning. A crash, too, costs only one cell.

The process writes a line of JSON after loading, with its outputs' error, and one with a call's
seconds for each line that it reads.
"""

import json
import math
import os
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from conversions import Unavailable, one_line
from runtimes import LOADERS, Call

REPLY_SECONDS = 120
WARM_SECONDS = 0.005  # another model has just had the caches, and the threads must wake
TURN_SECONDS = 0.01


class RuntimeProcess:
    def __init__(self, runtime: str, model: Path, reference: Path) -> None:
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.child = subprocess.Popen(
            [sys.executable, __file__, runtime, model, reference],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        self.error: float | None = self.reply()["error"]

    def turn(self) -> float:
        """The seconds of a call."""
        assert self.child.stdin
        self.child.stdin.write(b"\n")
        self.child.send_signal(signal.SIGCONT)
        return float(self.reply()["seconds"])

    def reply(self) -> Any:
        assert self.child.stdout
        if not select.select([self.child.stdout], [], [], REPLY_SECONDS)[0]:
            reply = {"failure": f"no answer within {REPLY_SECONDS} s"}
        elif line := self.child.stdout.readline():
            reply = json.loads(line)
        else:
            status = self.child.wait()
            reply = {
                "failure": f"ended with {signal.Signals(-status).name if status < 0 else status}"
            }
        if "failure" in reply:
            self.log.seek(0)
            said = self.log.readline().strip()
            self.close()
            raise Unavailable(one_line(reply["failure"] + (f" ({said})" if said else "")))
        os.kill(self.child.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply

    def close(self) -> None:
        with self.child, self.log:
            self.child.kill()


def error_of(outputs: Sequence[Any], expected: Sequence[Any]) -> float:
    """The largest difference, as a share of the largest element of its output."""
    arrays = [np.asarray(output).squeeze() for output in outputs]
    if [array.shape for array in arrays] != [array.squeeze().shape for array in expected]:
        raise ValueError(f"outputs of the wrong shapes, {[array.shape for array in arrays]}")
    errors = [
        float(np.abs(ours - theirs.squeeze()).max()) / (float(np.abs(theirs).max()) or 1)
        for ours, theirs in zip(arrays, expected, strict=True)
    ]
    return math.inf if any(map(math.isnan, errors)) else max(errors)


def calls_for(seconds: float, call: Call) -> list[float]:
    """At least one."""
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def serve(runtime: str, model: Path, reference: Path) -> None:
    os.setpgrp()  # if the parent dies, the kernel hangs up on a stopped group that it leaves
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # the runtimes print
    try:
        call = LOADERS[runtime](model, list(np.load(reference / "inputs.npz").values()))
        outputs, expected = call(), reference / "outputs.npz"
        error = error_of(outputs, list(np.load(expected).values())) if expected.exists() else None
        print(json.dumps({"error": error}), file=replies)
        for _ in sys.stdin:
            calls_for(WARM_SECONDS, call)
            seconds = statistics.median(calls_for(TURN_SECONDS, call))
            print(json.dumps({"seconds": seconds}), file=replies)
    except Exception as failure:
        print(json.dumps({"failure": str(failure) or repr(failure)}), file=replies)


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
