"""The loop that the Python runners share.

modelwhy starts a runner as a script and sends it lines of JSON on file descriptor 3. Each request
names its action in "do" and gets one line back. A failure is {"error": "..."}.
"""

import json
import socket
import sys
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]

CHANNEL = 3


def serve(answer: Callable[[Message], Message]) -> None:
    """Answers requests until modelwhy hangs up. Import large packages inside `answer`, so that a
    missing one is reported as any other failure is."""
    try:
        channel = socket.socket(fileno=CHANNEL)
    except OSError:
        sys.exit("this runner is started by modelwhy, not by hand")
    channel.set_inheritable(False)
    with channel, channel.makefile("rb") as requests:
        for line in requests:
            try:
                reply = json.dumps(answer(json.loads(line)), allow_nan=False)
            except Exception as error:
                reply = json.dumps({"error": f"{type(error).__name__}: {error}"})
            channel.sendall(reply.encode() + b"\n")
