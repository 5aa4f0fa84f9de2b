"""The control socket: one JSON object per line, sometimes with file descriptors attached."""

from __future__ import annotations

import _socket
import _thread
import fcntl
import os
from json import JSONDecoder, JSONEncoder
from json.encoder import encode_basestring_ascii as _quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Message = dict[str, Any]

encode = JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_decode = JSONDecoder().raw_decode
_RIGHTS_SIZE = _socket.CMSG_SPACE(3 * 4)
_MAX_TEXT = 100_000


def shorten(text: str, limit: int = _MAX_TEXT) -> str:
    """Cuts the middle out of a text that is too long for a message."""
    if len(text) <= limit:
        return text
    head = text[: limit // 2]
    tail = text[-limit // 4 :]
    cut = len(text[len(head) : -len(tail)].encode(errors="replace"))
    return f"{head}\n[... {cut} bytes cut ...]\n{tail}"


class Channel:
    def __init__(self, fd: int) -> None:
        # Move the socket to a high number, because user code may use descriptor 3.
        self._socket = _socket.socket(fileno=fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 200))
        os.close(fd)
        self._socket.setblocking(True)
        self._send_lock = _thread.allocate_lock()
        self._buffer = bytearray()
        self._fds: list[int] = []

    def send(self, message: Message) -> None:
        self.send_encoded(encode(message))

    def send_done(self, outcome: Message) -> None:
        """Ends a request. A value bypasses the JSON encoder, whose setup takes as long as a short cell."""
        if "value" in outcome:
            self.send_encoded(f'{{"type":"done","status":"ok","value":{_quote(outcome["value"])}}}')
        else:
            self.send({**outcome, "type": "done"})

    def send_encoded(self, line: str) -> None:
        with self._send_lock:
            self._socket.sendall(line.encode() + b"\n")

    def receive(self) -> Message:
        """Returns the next request. If the hub has closed the socket, the process exits."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            data, controls, _, _ = self._socket.recvmsg(65536, _RIGHTS_SIZE, _socket.MSG_CMSG_CLOEXEC)
            if not data:
                os._exit(0)
            self._buffer += data
            for _, _, rights in controls:
                self._fds += memoryview(rights).cast("i")
        message: Message = _decode(self._buffer[:end].decode())[0]
        del self._buffer[: end + 1]
        return message

    def take_descriptors(self) -> list[int]:
        fds = self._fds
        self._fds = []
        return fds

    def ready(self, seconds: float) -> bool:
        """Waits up to seconds for something to receive, and returns whether there is any."""
        import select

        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return bool(self._buffer or poll.poll(seconds * 1000))

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()
