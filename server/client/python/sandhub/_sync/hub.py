# Generated from ../_async/hub.py by `task generate`. Do not edit.
"""The entry point: a hub, and its workspaces."""

from __future__ import annotations

import os
import ssl
from collections.abc import Iterator, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from .. import errors, wire
from .._address import locate
from .caller import Stream
from .connection import Connection
from .runtime import call_back, opening
from .tools import Tools
from .workspace import Workspace

if TYPE_CHECKING:
    from typing_extensions import Unpack

_PAGE = 500


class Hub:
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
        self.tools = Tools(self._connection, self._default)

    def __repr__(self) -> str:
        return f"<sandhub at {self.url}>"

    def __enter__(self) -> Hub:
        self._connection.release(self._connection.acquire())
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the running calls. Workspaces, their processes and their kernels go on."""
        self._connection.close()

    @opening
    def create_workspace(
        self, *, on_progress: Callable[[wire.Progress], object] | None = None, **options: Unpack[wire.WorkspaceCreateOptions]
    ) -> Workspace:
        """Makes a workspace, which a with block deletes at its end. on_progress is told of the pull of an image."""

        def on_event(event: wire.Event) -> None:
            if on_progress and isinstance(event, wire.Progress):
                call_back(on_progress, event)

        created = self.tools.call("workspace_create", options, on_event)
        return Workspace(self._connection, wire.Workspace.from_json(created), owned=True)

    @opening
    def workspace(self, name: str | None = None) -> Workspace:
        """Finds a workspace by its name or id. By default that is SANDHUB_WORKSPACE, a scoped token's own, or default."""
        if name == "":
            raise errors.InvalidError("the workspace's name is empty; to get the default one, give none")
        found = self.tools.call("workspace_info", {"workspace": name} if name else {})
        return Workspace(self._connection, wire.Workspace.from_json(found), tree="main" if name else self._default.get("tree", "main"))

    def workspaces(
        self, *, labels: Mapping[str, str] | None = None, state: Literal["running", "stopped", "paused"] | None = None, search: str | None = None
    ) -> Iterator[Workspace]:
        """Yields the workspaces that match, oldest first. It fetches them a page at a time."""
        arguments = {"labels": labels, "state": state, "search": search, "limit": _PAGE}
        while True:
            page = wire.Workspaces.from_json(self.tools.call("workspace_list", arguments))
            for info in page.workspaces:
                yield Workspace(self._connection, info)
            if not page.next:
                return
            arguments["after"] = page.next

    @opening
    def events(self, kinds: Sequence[str] = ()) -> Stream[wire.Activity, object]:
        """Yields what happens in all workspaces. After a lost connection, an activity with only missed set follows."""
        return self.tools._feed("events", {"all": True, "kinds": kinds}, wire.Activity)
