"""The files of a tree."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from .. import _transfer, errors, wire
from .._address import Address
from .caller import AsyncStream
from .runtime import opening, run_blocking
from .tools import AsyncTools

if TYPE_CHECKING:
    from typing_extensions import Unpack

Entries = list[wire.Entry]


class AsyncFiles:
    """Paths are relative to the working directory, and stay inside it unless anywhere is set.

    A transfer can have any size. It is all or nothing, and unlike a call, it fails when its connection breaks.
    """

    def __init__(self, tools: AsyncTools, address: Address, place: Mapping[str, str]) -> None:
        self._tools = tools
        self._address = address
        self._place = place

    def _remote(self, path: str, anywhere: bool) -> _transfer.Remote:
        return _transfer.Remote(self._address, self._place["workspace"], self._place["tree"], os.fspath(path), anywhere)

    async def read(self, path: str, *, encoding: str = "utf-8", anywhere: bool = False) -> str:
        return (await self.read_bytes(path, anywhere=anywhere)).decode(encoding)

    async def read_bytes(self, path: str, *, anywhere: bool = False) -> bytes:
        return await run_blocking(self._remote(path, anywhere).read)

    async def write(self, path: str, content: str | bytes | BinaryIO, *, mode: int | None = None, anywhere: bool = False) -> None:
        """Replaces a file, and makes its directories."""
        if isinstance(content, io.TextIOBase):
            raise TypeError('the file is open as text; open it with "rb"')
        data = content.encode() if isinstance(content, str) else content
        await run_blocking(lambda cancelled: self._remote(path, anywhere).write(data, mode, cancelled))

    async def upload(self, local: str | os.PathLike[str], path: str | None = None, *, anywhere: bool = False) -> None:
        """Copies a file to path, or a directory's content into path. By default, that has the local name."""
        remote = self._remote(path or "./" + os.path.basename(os.path.abspath(local)), anywhere)
        await run_blocking(lambda cancelled: remote.upload(Path(local), cancelled))

    async def download(self, path: str, local: str | os.PathLike[str], *, anywhere: bool = False) -> None:
        """Copies a file to local, or a directory's content into local. It writes nothing outside that."""
        info = await self._tools.stat(path, follow=True, anywhere=anywhere)
        await run_blocking(lambda cancelled: self._remote(path, anywhere).download(info, Path(local), cancelled))

    async def list(self, path: str = ".", *, depth: int | None = 1, glob: str | None = None, anywhere: bool = False) -> Entries:
        """Returns what a directory holds, also what git ignores, but not .git. A depth of None is all levels."""
        arguments = {"path": path, "depth": depth, "glob": glob, "ignored": True, "anywhere": anywhere, "limit": 10_000}
        entries: Entries = []
        while True:
            page = wire.Entries.from_json(await self._tools.call("list", arguments))
            if page.skipped:
                raise errors.ForbiddenError(f"{page.skipped[0].path} cannot be listed: {page.skipped[0].reason}; tools.list gives the rest")
            entries += page.entries
            if not page.next:
                return entries
            arguments["after"] = page.next

    async def stat(self, path: str, **options: Unpack[wire.StatOptions]) -> wire.FileInfo:
        return await self._tools.stat(path, **options)

    async def exists(self, path: str, *, anywhere: bool = False) -> bool:
        try:
            await self._tools.stat(path, follow=True, anywhere=anywhere)
        except errors.NotFoundError:
            await self._tools.workspace_info()  # it may be the workspace that is gone
            return False
        return True

    async def mkdir(self, path: str, **options: Unpack[wire.MkdirOptions]) -> None:
        await self._tools.mkdir(path, **options)

    async def move(self, path: str, to: str, **options: Unpack[wire.MoveOptions]) -> None:
        await self._tools.move(path, to, **options)

    async def remove(self, path: str, **options: Unpack[wire.RemoveOptions]) -> None:
        await self._tools.remove(path, **options)

    @opening
    async def watch(self, path: str = ".", *, anywhere: bool = False) -> AsyncStream[wire.Change, object]:
        """Yields each change from now on. One whose op is overflow says that some were missed."""
        return await self._tools._feed("watch", {"path": path, "anywhere": anywhere}, wire.Change)
