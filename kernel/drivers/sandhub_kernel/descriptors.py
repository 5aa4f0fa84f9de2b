"""Checks the open files, pipes and sockets of the interpreter before a copy, which shares them with the original."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import stat
from functools import partial
from typing import Any

from . import heap
from .refusal import RefusalError, Repair

_REOPEN_FLAGS = os.O_ACCMODE | os.O_APPEND | os.O_NONBLOCK | os.O_SYNC
_SET_PIPE_SIZE = 1031  # F_SETPIPE_SZ, which Python has only from 3.10
_PIPE_BYTES = 1 << 20  # no pipe holds more
# Maps each descriptor that writes a file to its position at the latest checkpoint.
_positions: dict[int, int] = {}


class _Descriptor:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.status = os.fstat(fd)
        self.path = os.readlink(f"/proc/self/fd/{fd}")
        self.flags = fcntl.fcntl(fd, fcntl.F_GETFL)
        self.readable = self.flags & os.O_ACCMODE != os.O_WRONLY
        self.writable = self.flags & os.O_ACCMODE != os.O_RDONLY

    def is_unchanged(self) -> bool:
        """Returns whether the number still stands for the same file. A library's handler for fork may have replaced it."""
        try:
            return os.path.samestat(os.fstat(self.fd), self.status)
        except OSError:
            return False

    def replace_with(self, other: int) -> None:
        os.dup2(other, self.fd, os.get_inheritable(self.fd))

    def pending_events(self) -> int:
        poll = select.poll()
        poll.register(self.fd, select.POLLIN)
        return sum(events for _, events in poll.poll(0))


def plan_copy(for_rollback: bool, own_fds: set[int]) -> list[Repair]:
    """Flushes the open files, and returns the repairs that give a copy positions of its own. It raises RefusalError if it cannot."""
    held = []
    for fd in set(map(int, os.listdir("/proc/self/fd"))) - own_fds:
        with contextlib.suppress(OSError):  # the listing's own descriptor is closed by now
            held.append(_Descriptor(fd))
    if any(item.writable and not stat.S_ISSOCK(item.status.st_mode) for item in held):
        _flush()
    files = [item for item in held if stat.S_ISREG(item.status.st_mode) or stat.S_ISDIR(item.status.st_mode)]
    _positions.clear()
    repairs = [repair for file in files for repair in _plan_file(file, for_rollback)]
    _check_writers([file for file in files if file.writable and not file.flags & os.O_APPEND], for_rollback)
    repairs += _plan_pipes([item for item in held if stat.S_ISFIFO(item.status.st_mode)])
    repairs += _plan_sockets([item for item in held if stat.S_ISSOCK(item.status.st_mode)], for_rollback)
    return repairs


def _flush() -> None:
    for archive in heap.open_archive_writers():
        name = getattr(archive, "name", None) or getattr(archive, "filename", None) or "an archive"
        raise RefusalError(f"the kernel is writing {name} through a {type(archive).__name__}, which a copy would corrupt; close it first")
    heap.flush_files()


def _check_writers(writers: list[_Descriptor], for_rollback: bool) -> None:
    """Allows only writers that keep no idea of their own of what the file holds."""
    if not writers:
        return
    plain = heap.file_descriptors()
    with open("/proc/self/maps", errors="replace") as maps:
        mapped = {int(line.split()[4]) for line in maps if " rw-s " in line}
    for file in writers:
        if file.fd not in plain and file.readable and os.pread(file.fd, 15, 0) in (b"SQLite format 3", b""):  # it checks the file in each transaction
            continue
        if file.readable and not for_rollback:
            raise RefusalError(f"the kernel has {file.path} open for reading and writing, and two kernels would overwrite each other; close it first")
        if file.fd not in plain and file.status.st_ino not in mapped:
            raise RefusalError(f"a library is writing {file.path}, which a copy would corrupt; close it first")


def finish_writes() -> None:
    """Runs after a failed atomic cell. If part of what it wrote to a file has reached the file, the rest must follow."""
    begun = set()
    for fd, position in _positions.items():
        with contextlib.suppress(OSError):  # the cell has closed it
            if os.lseek(fd, 0, os.SEEK_CUR) != position:
                begun.add(fd)
    if begun:
        heap.flush_files(begun)


def _plan_file(file: _Descriptor, for_rollback: bool) -> list[Repair]:
    if file.flags & os.O_PATH:
        return []
    with open(f"/proc/self/fdinfo/{file.fd}") as info:
        locks = [line for line in info if line.startswith("lock:")]
    # A copy inherits a lock from flock, but never one from fcntl, as SQLite takes them.
    if any("POSIX" in lock or not for_rollback for lock in locks):
        raise RefusalError(f"the kernel holds a lock on {file.path}, which a copy cannot have; close that file or database connection first")
    try:
        position = os.lseek(file.fd, 0, os.SEEK_CUR)
    except OSError:  # some files in /proc have no position
        return []
    if not for_rollback:
        # Two writers keep sharing a position, so that neither overwrites the other.
        return [partial(_reopen, file, position)] if file.readable else []
    if file.writable:
        _positions[file.fd] = position
    # A rollback does not undo writes, so one that was adding to a file goes on after them.
    was_adding = file.writable and position >= os.fstat(file.fd).st_size
    return [partial(_seek, file, position, was_adding)]


def _seek(file: _Descriptor, position: int, at_least_to_end: bool) -> None:
    if file.is_unchanged():
        os.lseek(file.fd, max(position, os.fstat(file.fd).st_size) if at_least_to_end else position, os.SEEK_SET)


def _reopen(file: _Descriptor, position: int) -> None:
    if file.is_unchanged():
        own = os.open(f"/proc/self/fd/{file.fd}", file.flags & _REOPEN_FLAGS)
        os.lseek(own, position, os.SEEK_SET)
        file.replace_with(own)
        os.close(own)


def _plan_pipes(pipes: list[_Descriptor]) -> list[Repair]:
    repairs: list[Repair] = []
    for inode in {pipe.status.st_ino for pipe in pipes}:
        ends = [pipe for pipe in pipes if pipe.status.st_ino == inode]
        reader = next((end for end in ends if end.readable), None)
        if reader is None or reader.pending_events() == select.POLLHUP:  # nothing can be read from it any more
            continue
        writer = next((end for end in ends if end.writable), None)
        if writer is None or not reader.path.startswith("pipe:"):
            raise RefusalError(
                f"the kernel is reading from a pipe (descriptor {reader.fd}), such as a subprocess's output, "
                "and a copy would miss what the original reads; read it to its end or close it first"
            )
        content = os.read(reader.fd, _PIPE_BYTES) if reader.pending_events() else b""
        os.write(writer.fd, content)
        repairs.append(partial(_renew_pipe, ends, content))
    return repairs


def _renew_pipe(ends: list[_Descriptor], content: bytes) -> None:
    """Replaces a pipe through which the process talks to itself."""
    if not all(end.is_unchanged() for end in ends):
        return
    reader, writer = os.pipe()
    if len(content) > select.PIPE_BUF:
        fcntl.fcntl(writer, _SET_PIPE_SIZE, max(len(content), 1 << 16))
    os.write(writer, content)
    for end in ends:
        end.replace_with(reader if end.readable else writer)
        fcntl.fcntl(end.fd, fcntl.F_SETFL, end.flags)
    os.close(reader)
    os.close(writer)


def _plan_sockets(sockets: list[_Descriptor], for_rollback: bool) -> list[Repair]:
    if not sockets:
        return []
    loops = [loop for loop in heap.instances("asyncio.selector_events.BaseSelectorEventLoop") if not loop.is_closed()]
    wake_ups = {end.fileno() for loop in loops for end in (loop._ssock, loop._csock)}
    for item in sockets:
        if item.fd not in wake_ups:
            _check_socket(item.fd, for_rollback)
    return [partial(_renew_loop, loop) for loop in loops]


def _renew_loop(loop: Any) -> None:
    """Gives an event loop its own selector and wake-up sockets. Changing the old selector could change the original's."""
    old = loop._selector
    loop._selector = type(old)()
    for key in old.get_map().values():
        loop._selector.register(key.fileobj, key.events, key.data)
    old.close()
    loop._close_self_pipe()
    loop._make_self_pipe()


def _check_socket(fd: int, for_rollback: bool) -> None:
    import _socket

    # Python can make a socket non-blocking when it wraps it, and that would reach the original.
    flags = fcntl.fcntl(fd, fcntl.F_GETFL)
    with contextlib.closing(_socket.socket(fileno=os.dup(fd))) as socket:
        fcntl.fcntl(fd, fcntl.F_SETFL, flags)
        if socket.type == _socket.SOCK_DGRAM:
            return
        if socket.getsockopt(_socket.SOL_SOCKET, _socket.SO_ACCEPTCONN) and not for_rollback:
            raise RefusalError(
                f"the kernel is listening on {_address(socket.getsockname())}, and two kernels would take each other's connections; close the socket first"
            )
        try:
            peer = socket.getpeername()
        except OSError:  # it is not connected
            return
    poll = select.poll()
    poll.register(fd, select.POLLRDHUP)
    if not poll.poll(0):  # a connection that the peer has closed is of no use to either
        raise RefusalError(
            f"the kernel has a connection to {_address(peer)}, whose state cannot be copied; close it, or the session or client that holds it, first"
        )


def _address(address: object) -> str:
    return f"{address[0]}:{address[1]}" if isinstance(address, tuple) else str(address or "a local socket")
