"""Turns a local directory into a tar archive, and back."""

from __future__ import annotations

import os
import secrets
import shutil
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO

from . import errors

SCRATCH_PREFIX = ".sandhub-tmp-"
_PIECE = 256 << 10


def pack(directory: Path) -> Iterator[bytes]:
    """Yields an archive of the files, directories and links beneath a directory."""
    buffer = bytearray()
    for piece in _entries(directory, ""):
        buffer += piece
        if len(buffer) >= _PIECE:
            yield bytes(buffer)
            buffer.clear()
    yield bytes(buffer) + bytes(2 * tarfile.BLOCKSIZE)


def _entries(directory: Path, prefix: str) -> Iterator[bytes]:
    for path in sorted(directory.iterdir()):
        status = path.lstat()
        header = tarfile.TarInfo(prefix + path.name)
        header.mode = status.st_mode & 0o777
        header.mtime = int(status.st_mtime)
        if stat.S_ISDIR(status.st_mode):
            header.type = tarfile.DIRTYPE
            yield header.tobuf()
            yield from _entries(path, header.name + "/")
        elif stat.S_ISLNK(status.st_mode):
            header.type = tarfile.SYMTYPE
            header.linkname = os.readlink(path)
            yield header.tobuf()
        elif stat.S_ISREG(status.st_mode):
            yield from _file(path, header)


def _file(path: Path, header: tarfile.TarInfo) -> Iterator[bytes]:
    with path.open("rb") as file:
        header.size = left = os.fstat(file.fileno()).st_size
        yield header.tobuf()
        while left:
            piece = file.read(min(left, _PIECE))
            if not piece:
                raise errors.ConflictError(f"{path} shrank while it was read; copy it again")
            left -= len(piece)
            yield piece
    yield bytes(-header.size % tarfile.BLOCKSIZE)


def write_new(path: Path, content: IO[bytes], mode: int) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode & 0o777)) as file:
        shutil.copyfileobj(content, file, _PIECE)


def unpack(content: IO[bytes], directory: Path) -> None:
    """Adds an untrusted archive to a directory, once all of it has arrived and nothing is in its way."""
    exists = directory.is_dir()
    staging = (directory if exists else directory.parent) / (SCRATCH_PREFIX + secrets.token_hex(8))
    staging.mkdir()
    try:
        _extract(content, staging)
        for source, target in list(_moves(staging, directory) if exists else _move(staging, directory)):
            source.replace(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _extract(content: IO[bytes], staging: Path) -> None:
    # An entry can only go into a directory that this function has made, so nothing is written through a link.
    directories = {PurePath()}
    files = set()
    with tarfile.open(fileobj=content, mode="r|") as archive:
        for entry in archive:
            name = PurePath(entry.name)
            path = staging / name
            if name.parent not in directories or name.name in ("", "..") or (entry.islnk() and PurePath(entry.linkname) not in files):
                raise errors.OutsideWorkspaceError(f"the sandbox sent {entry.name!r}, which is outside the destination; nothing was changed")
            if entry.isdir():
                path.mkdir(entry.mode & 0o777 | 0o700)
                directories.add(name)
            elif entry.issym():
                path.symlink_to(entry.linkname)
            elif entry.islnk():
                os.link(staging / entry.linkname, path)
            elif entry.isreg() and (file := archive.extractfile(entry)):
                write_new(path, file, entry.mode)
                os.utime(path, (entry.mtime, entry.mtime))
                files.add(name)
    while content.read(_PIECE):  # only the end of the response says that it is whole
        pass


def _moves(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    for entry in source.iterdir():
        yield from _move(entry, target / entry.name)


def _move(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    kinds = {stat.S_ISDIR(path.lstat().st_mode) for path in (source, target) if os.path.lexists(path)}
    if len(kinds) > 1:
        raise errors.ConflictError(f"{target} is in the way, so nothing was changed; remove it, or choose another destination")
    if kinds == {True} and os.path.lexists(target):
        yield from _moves(source, target)
    else:
        yield source, target
