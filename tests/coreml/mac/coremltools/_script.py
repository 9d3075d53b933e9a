"""A folder on PYTHONPATH holds script.json, which a test writes, and events.jsonl, which it reads.

{"model": {"functions": {"main": [[type, outputs], ...]}}, "call_s": 0.1, "private": path,
 "faults": {"load ALL": "hang", "predict CPU_ONLY": "fail", "plan ALL": "crash"}}

A fault such as "load ALL decoder" is of one function. With "culprits": [type, ...], faults happen
only to a model that has ops of all those types. "faster_with": {type: factor} shortens its calls.
A model may instead be {"layers": [name, ...]} or {"stages": [model, ...]}.
"""

import enum
import errno
import json
import os
import signal
import sys
import time


class ComputeUnit(enum.Enum):
    ALL = 1
    CPU_AND_GPU = 2
    CPU_ONLY = 3
    CPU_AND_NE = 4


def script():
    return json.loads(sys.modules["sitecustomize"].SCRIPT.read_text())


def readable():
    """Whether the file that the script names as "private" can be opened."""
    try:
        with open(script()["private"]):
            return True
    except PermissionError:
        return False


def has_op(compiled, op_type):
    """By the bytes of an operation's first field."""
    with open(f"{compiled}/spec", "rb") as spec:
        return bytes([10, len(op_type)]) + op_type.encode() + b"\x12" in spec.read()


def happen(step, units=None, **details):
    name = f"{step} {units.name}" if units else step
    event = json.dumps({"step": name, "pid": os.getpid(), **details})
    print(event, file=sys.modules["sitecustomize"].EVENTS, flush=True)
    faults = script()["faults"]
    fault = faults.get(name) or faults.get(f"{name} {details.get('function')}")
    if fault and not all(has_op(details["path"], one) for one in script().get("culprits", ())):
        return
    if fault == "hang":
        time.sleep(600)
    elif fault == "fail":
        raise RuntimeError("Error in building plan.\x1b[2J")
    elif fault == "full":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    elif fault == "crash":
        print("E5RT encountered an STL exception", file=sys.stderr, flush=True)
        signal.raise_signal(signal.SIGKILL)
