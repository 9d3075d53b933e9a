"""Tidies up after this process if it is killed, when no `finally` runs. src/base/warden.cpp does
the same for the executable."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def if_killed(action: str, argument: str) -> Iterator[None]:
    """Has a shell run `action`, with `argument` as $1, if this process dies inside the block."""
    command = ["/bin/sh", "-c", f"read -r line; {action}", "sh", argument]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as warden:
        try:
            yield
        finally:
            warden.kill()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = tempfile.TemporaryDirectory(prefix="modelwhy-", dir=parent)
    with if_killed('command -p rm -rf -- "$1"', folder.name), folder:
        yield Path(folder.name)
