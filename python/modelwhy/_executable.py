"""Starts the executable."""

import os
import subprocess
import sys
from collections.abc import Sequence

from ._warden import if_killed

BUNDLED = os.path.join(os.path.dirname(__file__), "modelwhy")


class Error(Exception):
    """modelwhy could not do what was asked."""


class InputError(Error):
    """The call is wrong, or a file cannot be read or run."""


class CheckFailed(Error):
    """The repaired model gave other outputs than the old one, so nothing was written."""


def environment() -> dict[str, str]:
    return {"MODELWHY_PYTHON": sys.executable, **os.environ}


def execute(arguments: Sequence[str], descriptor: int | None = None) -> tuple[int, str, str]:
    """Returns the exit status, the output and the messages."""
    path = os.environ.get("MODELWHY", BUNDLED)
    try:
        child = subprocess.Popen(
            [path, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment(),
            pass_fds=() if descriptor is None else (descriptor,),
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Error(
            f"cannot start {path}: {error.strerror}; install the package with pip, or set "
            "MODELWHY to a built executable"
        ) from None
    with child:
        try:
            with if_killed('kill "$1"', str(child.pid)):
                output, messages = child.communicate()
        except BaseException:
            child.terminate()  # unlike a kill, this lets it remove what it had begun to write
            child.wait()
            raise
    return child.returncode, output, messages
