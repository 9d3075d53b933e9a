"""The loop that the Python runners share. runner/main.cpp describes the messages."""

import io
import json
import os
import socket
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

Message = dict[str, Any]

REPLIES = 3
MOST_DESCRIPTORS = 253  # in one message, on Linux
PIECE_BYTES = 1 << 20


class Requests(io.RawIOBase):
    """Standard input, with the descriptors that come over it."""

    def __init__(self) -> None:
        self.descriptors: list[int] = []
        self.socket = socket.socket(fileno=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), PIECE_BYTES)
        data, descriptors, _, _ = socket.recv_fds(self.socket, size, MOST_DESCRIPTORS)
        self.descriptors += descriptors
        buffer[: len(data)] = data
        return len(data)


@dataclass
class Attachments:
    """What came with a request, and the bytes that go with its reply."""

    stream: IO[bytes]
    bytes_left: int
    descriptors: list[int]  # closed after the reply
    reply: list[Any] = field(default_factory=list)

    def take(self, size: int) -> Iterator[bytes]:
        while size > 0:
            piece = self.stream.read(min(size, self.bytes_left, PIECE_BYTES))
            if not piece:
                raise EOFError("too few bytes were sent")
            size -= len(piece)
            self.bytes_left -= len(piece)
            yield piece

    def drop_the_rest(self) -> None:
        for _ in self.take(self.bytes_left):
            pass
        while self.descriptors:
            os.close(self.descriptors.pop())


def serve(answer: Callable[[Message, Attachments], Message]) -> None:
    """Answers requests until modelwhy hangs up. Import large packages inside `answer`, so that a
    missing one is reported as any other failure is."""
    try:
        os.set_inheritable(REPLIES, False)
        source = Requests()
    except OSError:
        sys.exit("this runner is started by modelwhy, not by hand")
    with io.BufferedReader(source) as requests, open(REPLIES, "wb") as replies:
        for line in requests:
            request = json.loads(line)
            attached = Attachments(requests, request.get("bytes", 0), source.descriptors)
            try:
                reply = answer(request, attached)
                size = sum(map(len, attached.reply))
                text = json.dumps(reply | {"bytes": size}, allow_nan=False)
            except Exception as error:
                text = json.dumps({"error": f"{type(error).__name__}: {error}"})
                attached.reply.clear()
            attached.drop_the_rest()
            replies.writelines([text.encode(), b"\n", *attached.reply])
            replies.flush()
