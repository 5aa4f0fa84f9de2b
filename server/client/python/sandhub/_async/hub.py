"""The entry point: a hub, and its workspaces."""

from __future__ import annotations

import os
import ssl
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from .. import errors, wire
from .._address import locate
from .caller import AsyncStream
from .connection import Connection
from .runtime import call_back, opening
from .tools import AsyncTools
from .workspace import AsyncWorkspace

if TYPE_CHECKING:
    from typing_extensions import Unpack

_PAGE = 500


class AsyncHub:
    """A client of one hub, which any number of calls can use at once.

    url and token default to SANDHUB_URL and SANDHUB_TOKEN, and then to the hub that runs on data_dir.
    A call that has lost its connection tries again for patience seconds. tls can trust a private certificate.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        data_dir: str | os.PathLike[str] | None = None,
        patience: float = 30,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._connection = Connection(locate(url, token, data_dir, tls), patience)
        self._default = {name: value for name in ("workspace", "tree") if (value := os.environ.get(f"SANDHUB_{name.upper()}"))}
        self.url = self._connection.address.url
        self.tools = AsyncTools(self._connection, self._default)

    def __repr__(self) -> str:
        return f"<sandhub at {self.url}>"

    async def __aenter__(self) -> AsyncHub:
        self._connection.release(await self._connection.acquire())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancels the running calls. Workspaces, their processes and their kernels go on."""
        await self._connection.close()

    @opening
    async def create_workspace(
        self, *, on_progress: Callable[[wire.Progress], object] | None = None, **options: Unpack[wire.WorkspaceCreateOptions]
    ) -> AsyncWorkspace:
        """Makes a workspace, which a with block deletes at its end. on_progress is told of the pull of an image."""

        async def on_event(event: wire.Event) -> None:
            if on_progress and isinstance(event, wire.Progress):
                await call_back(on_progress, event)

        created = await self.tools.call("workspace_create", options, on_event)
        return AsyncWorkspace(self._connection, wire.Workspace.from_json(created), owned=True)

    @opening
    async def workspace(self, name: str | None = None) -> AsyncWorkspace:
        """Finds a workspace by its name or id. By default that is SANDHUB_WORKSPACE, a scoped token's own, or default."""
        if name == "":
            raise errors.InvalidError("the workspace's name is empty; to get the default one, give none")
        found = await self.tools.call("workspace_info", {"workspace": name} if name else {})
        return AsyncWorkspace(self._connection, wire.Workspace.from_json(found), tree="main" if name else self._default.get("tree", "main"))

    async def workspaces(
        self, *, labels: Mapping[str, str] | None = None, state: Literal["running", "stopped", "paused"] | None = None, search: str | None = None
    ) -> AsyncIterator[AsyncWorkspace]:
        """Yields the workspaces that match, oldest first. It fetches them a page at a time."""
        arguments = {"labels": labels, "state": state, "search": search, "limit": _PAGE}
        while True:
            page = wire.Workspaces.from_json(await self.tools.call("workspace_list", arguments))
            for info in page.workspaces:
                yield AsyncWorkspace(self._connection, info)
            if not page.next:
                return
            arguments["after"] = page.next

    @opening
    async def events(self, kinds: Sequence[str] = ()) -> AsyncStream[wire.Activity, object]:
        """Yields what happens in all workspaces. After a lost connection, an activity with only missed set follows."""
        return await self.tools._feed("events", {"all": True, "kinds": kinds}, wire.Activity)
