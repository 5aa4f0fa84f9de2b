"""The files of a save.

A save is a directory. `objects` holds one record of pickles for each variable, and `arrays` the memory of
arrays. `index.json` lists the records and the sizes of all files. It is written last, so a save is whole or absent.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
from collections.abc import Callable
from typing import Any

FORMAT = 1
_CHUNK = 32 << 20


def lacks_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


class Writer:
    """Writes a save in at most room bytes. What was written since the last commit can be undone."""

    def __init__(self, directory: str, room: int) -> None:
        os.mkdir(directory)
        self._directory = directory
        self._room = room
        self._objects = os.open(os.path.join(directory, "objects"), os.O_WRONLY | os.O_CREAT, 0o600)
        self._arrays = os.open(os.path.join(directory, "arrays"), os.O_WRONLY | os.O_CREAT, 0o600)
        self._sizes = {"objects": 0, "arrays": 0}
        self._committed = dict(self._sizes)
        # Maps the key of an array that has been written to its offset, and to its memory, which must stay in use.
        self._written: dict[object, tuple[int, memoryview]] = {}
        self.chunks_written = 0
        self.lacked_room = False

    def _require_room(self, size: int) -> None:
        if sum(self._sizes.values()) + size > self._room:
            self.lacked_room = True
            raise OSError(errno.ENOSPC, "the hub's disk is nearly full")

    def _append(self, name: str, fd: int, data: memoryview) -> int:
        self._require_room(data.nbytes)
        start = self._sizes[name]
        done = 0
        while done < data.nbytes:
            done += os.pwrite(fd, data[done : done + _CHUNK], start + done)
            self.chunks_written += 1
        self._sizes[name] += done
        return start

    def write(self, data: Any) -> None:
        """Takes the output of a pickler."""
        self._append("objects", self._objects, data.raw() if hasattr(data, "raw") else memoryview(data))

    def write_array(self, data: memoryview, key: object = None) -> int:
        """Returns the offset of the data. Data with the key of an earlier call is written only once."""
        if key is None:
            return self._append("arrays", self._arrays, data)
        if key not in self._written:
            self._written[key] = (self._append("arrays", self._arrays, data), data)
        return self._written[key][0]

    def write_file(self, size: int, write: Callable[[str], object]) -> str:
        """Lets write make a file of about that size, and returns its name."""
        self._require_room(size)
        name = f"file-{len(self._sizes)}"
        path = os.path.join(self._directory, name)
        self._sizes[name] = 0
        write(path)
        self._sizes[name] = os.path.getsize(path)
        self.chunks_written += 1
        return name

    def commit(self) -> int:
        """Ends a record, and returns its offset."""
        start = self._committed["objects"]
        self._committed = dict(self._sizes)
        return start

    def undo(self) -> None:
        for name in self._sizes.keys() - self._committed.keys():
            with contextlib.suppress(FileNotFoundError):
                os.remove(os.path.join(self._directory, name))
        self._sizes = dict(self._committed)
        os.ftruncate(self._objects, self._sizes["objects"])
        os.ftruncate(self._arrays, self._sizes["arrays"])
        self._written = {key: entry for key, entry in self._written.items() if entry[0] < self._sizes["arrays"]}

    def finish(self, index: dict[str, Any]) -> None:
        os.close(self._objects)
        os.close(self._arrays)
        with open(os.path.join(self._directory, "index.json"), "w", encoding="ascii") as file:
            json.dump({"format": FORMAT, "sizes": self._sizes, **index}, file)


class Reader:
    """Reads a save. It raises an error at once if the save is not whole. It calls progress as it reads."""

    def __init__(self, directory: str, progress: Callable[[], None]) -> None:
        with open(os.path.join(directory, "index.json"), encoding="ascii") as file:
            self.index = json.load(file)
        if self.index["format"] != FORMAT:
            raise ValueError("the save is from a later release")
        for name, size in self.index["sizes"].items():
            if os.path.getsize(os.path.join(directory, name)) != size:
                raise ValueError(f"the save's file {name} is incomplete")
        self.directory = directory
        # The Arrow buffers that have been read, by their offset and size.
        self.buffers: dict[tuple[int, int], object] = {}
        self._progress = progress
        self._objects = open(os.path.join(directory, "objects"), "rb")  # noqa: SIM115
        self._arrays = open(os.path.join(directory, "arrays"), "rb")  # noqa: SIM115
        # With read, these are what an unpickler needs of a file.
        self.seek = self._objects.seek
        self.readline = self._objects.readline
        self.readinto = self._objects.readinto

    def read(self, size: int) -> bytes:
        self._progress()
        return self._objects.read(size)

    def read_into(self, offset: int, target: memoryview) -> None:
        """Fills target with the memory of an array."""
        self._arrays.seek(offset)
        for start in range(0, target.nbytes, _CHUNK):
            chunk = target[start : start + _CHUNK]
            if self._arrays.readinto(chunk) != chunk.nbytes:
                raise EOFError("the save ends inside an array")
            self._progress()

    def close(self) -> None:
        self._objects.close()
        self._arrays.close()
