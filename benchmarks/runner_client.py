"""Talks to a runner as modelwhy does. runner/main.cpp describes the messages."""

import contextlib
import json
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

Message = dict[str, Any]


class Client:
    def __init__(
        self,
        command: Sequence[str | Path],
        threads: int = 0,
        home: Path | None = None,
        **options: Any,
    ) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.child: subprocess.Popen[Any] = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3>&1 >&2', "sh", *command],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                **options,
            )
        self.requests: IO[bytes] = self.socket.makefile("wb")
        started = self.ask("start", threads=threads, memory=1 << 36, home=home and str(home))
        self.unconfined: str = started["unconfined"]

    def close(self) -> None:
        self.child.kill()
        with contextlib.suppress(BrokenPipeError), self.child, self.socket:
            self.requests.close()

    def ask(
        self, action: str, data: bytes = b"", descriptors: Sequence[int] = (), **fields: Any
    ) -> Message:
        """The reply, in which `bytes` holds the bytes themselves."""
        request = {"do": action, "session": 0, **fields} | ({"bytes": len(data)} if data else {})
        line = json.dumps(request).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError):
            sent = socket.send_fds(self.socket, [line], descriptors) if descriptors else 0
            self.requests.writelines([line[sent:], data])
            self.requests.flush()
        assert self.child.stdout
        reply: Message = json.loads(self.child.stdout.readline() or '{"error": "it crashed"}')
        if "error" in reply:
            raise RuntimeError(f"{action}: {reply['error']}")
        return reply | {"bytes": self.child.stdout.read(reply.get("bytes", 0))}

    def load(self, paths: Sequence[Path], **fields: Any) -> Message:
        """`paths` holds the .pte, then its data files."""
        usual = {
            "method": "forward",
            "other_methods": [],
            "files": [p.stat().st_size for p in paths],
        }
        fields = usual | dict.fromkeys(["trace", "map", "weight_cache"], False) | fields
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(path.open("rb")).fileno() for path in paths]
            return self.ask("load", descriptors=files, **fields)
