"""Finds a hub, as the command line does."""

from __future__ import annotations

import ipaddress
import json
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from . import errors


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)
    tls: ssl.SSLContext | None

    @property
    def socket_url(self) -> str:
        return "ws" + self.url.removeprefix("http") + "/v1/ws"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    @property
    def is_local(self) -> bool:
        """Whether it is on this machine, which no proxy of the environment could reach."""
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    def unreachable(self, cause: object) -> errors.UnreachableError:
        return errors.UnreachableError(f"cannot reach the hub at {self.url}: {cause}")

    def refusal(self, status: int, body: bytes) -> errors.SandhubError:
        """Returns the error in an HTTP response."""
        try:
            return errors.from_json(json.loads(body)["error"])
        except (ValueError, LookupError, TypeError):
            return self.unreachable(f"something else answers there, with the status {status}")


def locate(url: str | None, token: str | None, data_dir: str | os.PathLike[str] | None, tls: ssl.SSLContext | None) -> Address:
    """Fills in what is not given. A local hub's token is never sent to another hub."""
    data_home = os.environ.get("XDG_DATA_HOME", "")
    if not os.path.isabs(data_home):
        data_home = "~/.local/share"
    directory = Path(os.path.expanduser(data_dir or os.environ.get("SANDHUB_DATA_DIR") or f"{data_home}/sandhub"))
    local = _local_url(directory)
    url = (url or os.environ.get("SANDHUB_URL") or local).strip().rstrip("/")
    token = (token or os.environ.get("SANDHUB_TOKEN") or "").strip()
    if not url:
        raise errors.UnreachableError(f'no hub is running on {directory}; start one with "sandhub serve", or name one with SANDHUB_URL and SANDHUB_TOKEN')
    if not re.fullmatch(r"https?://[^/?#@\s]+(/[^?#\s]*)?", url):
        raise errors.InvalidError("a hub's URL looks like http://HOST:PORT or https://HOST, and the token is given separately")
    if not token and url == local:
        token = _read(directory / "token").strip()
    if not token:
        raise errors.UnauthorizedError(f"the hub at {url} needs a token; give it as token, or in SANDHUB_TOKEN")
    if not token.isprintable():
        raise errors.InvalidError("the token has a line end or another control character in it; remove that character")
    return Address(url, token, (tls or ssl.create_default_context()) if url.startswith("https:") else None)


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8")
    except OSError:
        return ""


def _local_url(directory: Path) -> str:
    """Ignores an address that a killed hub has left: another program may listen there now."""
    written = _read(directory / "url")
    return written.strip() if written.endswith("\n") and _is_locked(directory / "lock") else ""


def _is_locked(path: Path) -> bool:
    import fcntl  # Windows lacks it, and has no local hub

    try:
        with path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
