"""Finds live objects by their class, and flushes the files among them."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Container
from typing import Any

# Each of these writes a file that is valid only if it is written once, in order, and then closed.
ARCHIVES = (
    "pyarrow.parquet.ParquetWriter",
    "wave.Wave_write",
    "tarfile.TarFile",
    "zipfile.ZipFile",
    "gzip.GzipFile",
    "bz2.BZ2File",
    "lzma.LZMAFile",
    "compression.zstd.ZstdFile",
)
_BUFFERS = ("io.TextIOWrapper", "io.BufferedWriter", "io.BufferedRandom")


def loaded_class(name: str) -> type | None:
    """Returns a class by its full name, or None if its module has not been imported."""
    module, _, attribute = name.rpartition(".")
    found = getattr(sys.modules.get(module), attribute, None)
    return found if isinstance(found, type) else None


def instances(*names: str) -> list[Any]:
    """Returns the instances of some classes, in the order of the classes. It takes time for every object in the process."""
    classes = [found for found in map(loaded_class, names) if found]
    if not classes:
        return []
    objects = gc.get_objects()
    wanted = {kind: rank for kind in set(map(type, objects)) for rank, base in enumerate(classes) if base in type.mro(kind)}
    return sorted((item for item in objects if type(item) in wanted), key=lambda item: wanted[type(item)])


def file_descriptors() -> set[int]:
    """Returns the descriptors that file objects hold."""
    return {file.fileno() for file in instances("io.FileIO") if not file.closed}


def flush_files(only: Container[int] | None = None) -> None:
    """Writes out what file objects have buffered, or only those with some descriptors."""
    for file in instances(*_BUFFERS):
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # it is closed, broken, or in use by a thread
            if file.writable() and (only is None or file.fileno() in only):
                file.flush()


def open_archive_writers() -> list[Any]:
    """Returns the archives and compressed files that are being written, outermost first."""
    return [archive for archive in instances(*ARCHIVES) if _is_being_written(archive)]


def _is_being_written(archive: Any) -> bool:
    try:
        if type(archive).__name__ in ("ParquetWriter", "Wave_write"):
            return bool(getattr(archive, "is_open", None) or getattr(archive, "_file", None))
        if hasattr(archive, "writable"):
            return not archive.closed and bool(archive.writable())
        is_open = archive.fp is not None if hasattr(archive, "fp") else not archive.closed
        return is_open and archive.mode != "r"
    except (AttributeError, ValueError):  # its constructor failed
        return False
