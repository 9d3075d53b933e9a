"""Answers the executable's questions with the user's own metric; see src/cli/metric_flag.cpp."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

# Given the reference's outputs and the other model's for one sample, as lists of NumPy arrays.
Metric = Callable[[list[Any], list[Any]], float]


@contextmanager
def serving(metric: Metric | None) -> Iterator[int | None]:
    """Gives the descriptor for the executable. What the metric raises is raised at the end."""
    if metric is None:
        yield None
        return
    import numpy as np

    ours, theirs = socket.socketpair()
    failures: list[Exception] = []

    def serve() -> None:
        with ours, ours.makefile() as questions:
            try:
                for line in questions:
                    paths = json.loads(line)
                    sides = (
                        [np.load(path) for path in paths[key]] for key in ("expected", "actual")
                    )
                    ours.sendall(f"{float(metric(*sides))!r}\n".encode())
            except Exception as failure:
                failures.append(failure)
                with suppress(OSError):
                    ours.shutdown(socket.SHUT_RDWR)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    with theirs:
        yield theirs.fileno()
    thread.join()
    if failures:
        raise failures[0]
