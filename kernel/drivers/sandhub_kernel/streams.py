"""The cells' stdout and stderr. They hold nothing back, so output is in order with a child's, and survives a crash."""

from __future__ import annotations

import builtins
import fcntl
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_write = os.write
_builtin_print = builtins.print
_NAMES = {1: "stdout", 2: "stderr"}
_FIRST_SPARE = 210
# Maps each standard descriptor to a duplicate, for when a cell closes it.
_spares: dict[int, int] = {}
# The cells' own files on the standard descriptors. Dropping one would close its descriptor.
_kept: dict[int, object] = {}
_last_written: object = None


def _ignore() -> None:
    pass


# Runs between a write to one stream and one to the other. The driver sets it.
on_switch: Callable[[], None] = _ignore


class _Descriptor(io.FileIO):
    """A standard descriptor that takes every write whole, and that no wrapper can close."""

    def write(self, data: Any) -> int:
        global _last_written
        if type(data) is not bytes:
            data = bytes(memoryview(data))
        if self is not _last_written:
            _last_written = self
            on_switch()
        done = _write(self.fileno(), data)
        while done < len(data):  # a signal or a pause has cut the write short
            done += _write(self.fileno(), memoryview(data)[done:])
        return done

    def close(self) -> None:
        pass


class _Stream(io.TextIOWrapper):
    """One of our own streams."""


def _open(fd: int) -> _Stream:
    descriptor: Any = _Descriptor(fd, "wb", closefd=False)
    return _Stream(descriptor, "utf-8", "backslashreplace", write_through=True)


class _Print:
    """Is print, but writes to our streams in one piece, so that no line is split. Like print, it does not become a method in a class."""

    def __call__(self, *objects: object, sep: Any = " ", end: Any = "\n", file: Any = None, flush: bool = False) -> None:
        stream = sys.stdout if file is None else file
        if type(stream) is _Stream and type(sep) is type(end) is str:
            stream.write(sep.join(map(str, objects)) + end)
            if flush:  # a cell can have turned buffering on
                stream.flush()
        else:
            _builtin_print(*objects, sep=sep, end=end, file=file, flush=flush)

    def __reduce__(self) -> str:
        return "print"

    def __repr__(self) -> str:
        return repr(_builtin_print)


def keep_spares() -> None:
    for fd in _NAMES:
        if fd in _spares:
            os.dup2(fd, _spares[fd], inheritable=False)
        else:
            _spares[fd] = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, _FIRST_SPARE)


def install() -> None:
    keep_spares()
    for fd, name in _NAMES.items():
        stream = _open(fd)
        vars(sys).update({name: stream, f"__{name}__": stream})
    own_print = _Print()
    vars(own_print).update(__name__="print", __qualname__="print", __module__="builtins", __doc__=_builtin_print.__doc__, __wrapped__=_builtin_print)
    vars(builtins)["print"] = own_print
    os.register_at_fork(before=flush)


def _is_usable(stream: object) -> bool:
    try:
        return stream is not None and getattr(stream, "closed", False) is not True
    except ValueError:  # its buffer has been detached
        return False


def is_own(stream: object) -> bool:
    return type(stream) is _Stream


def _reopen_if_closed(fd: int) -> None:
    try:
        os.get_inheritable(fd)
    except OSError:
        try:  # noqa: SIM105
            os.dup2(_spares[fd], fd)
        except OSError:  # a cell has closed all descriptors
            pass


def repair() -> None:
    """Replaces a stream that an earlier cell has left closed. One that it has redirected stays so."""
    for fd, name in _NAMES.items():
        _reopen_if_closed(fd)
        stream: Any = getattr(sys, name, None)
        if not _is_usable(stream):
            if not _is_usable(getattr(sys, f"__{name}__", None)):
                setattr(sys, f"__{name}__", _open(fd))
            setattr(sys, name, getattr(sys, f"__{name}__"))
        elif type(stream) is not _Stream:
            raw = getattr(stream, "buffer", stream)
            raw = getattr(raw, "raw", raw)
            if type(raw) is io.FileIO and raw.fileno() in _NAMES:
                _kept[id(stream)] = stream


def flush() -> None:
    for name in _NAMES.values():
        try:  # noqa: SIM105
            getattr(sys, name).flush()
        except Exception:  # a cell may have closed, replaced or deleted it
            pass


def merge() -> int | None:
    """Redirects stderr to stdout, and returns a duplicate of the old stderr."""
    try:
        stderr = os.dup(2)
        os.dup2(1, 2)
    except OSError:  # a cell has closed one, or used up the descriptors
        return None
    return stderr
