"""Uploads and downloads, over HTTP. All of it blocks."""

from __future__ import annotations

import contextlib
import http.client
import io
import os
import secrets
import ssl
import stat
import threading
import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, urlencode

from . import _archive, errors, wire
from ._address import Address

_PIECE = 256 << 10
_SILENCE_SECONDS = 300
# Without a context, urllib would load all authorities for each plain request.
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token along."""

    def redirect_request(self, *_: Any) -> None:
        return None


class _SourceFailed(Exception):
    """Carries an error of the local files through urllib, which would take it for one of the network."""


def _stop_if(cancelled: threading.Event) -> None:
    if cancelled.is_set():
        raise errors.CancelledError("the transfer was cancelled")


def _sending(pieces: Iterable[bytes], cancelled: threading.Event) -> Iterator[bytes]:
    try:
        for piece in pieces:
            _stop_if(cancelled)
            yield piece
    except OSError as error:
        raise _SourceFailed(error) from None


class _Body(io.RawIOBase):
    """A response that fails unless it is whole."""

    def __init__(self, response: http.client.HTTPResponse, address: Address, cancelled: threading.Event) -> None:
        self._response = response
        self._address = address
        self._cancelled = cancelled

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        _stop_if(self._cancelled)
        try:
            count = self._response.readinto(buffer)
        except (OSError, http.client.HTTPException) as error:
            raise self._address.unreachable(f"the download broke off: {error!r}") from None
        if count == 0 and self._response.length:
            raise self._address.unreachable("the download broke off")
        return count


class Remote:
    """A path in a tree."""

    def __init__(self, address: Address, workspace: str, tree: str, path: str, anywhere: bool) -> None:
        self._address = address
        # The path is one segment, since a proxy would resolve its dots.
        self._url = f"{address.url}/v1/workspaces/{workspace}/files/{quote(path, safe='')}?" + urlencode({"tree": tree, "anywhere": str(anywhere).lower()})

    @contextlib.contextmanager
    def _request(self, query: str, body: Iterable[bytes] | None, cancelled: threading.Event) -> Iterator[io.BufferedReader[_Body]]:
        address = self._address
        handlers = [_NoRedirects(), urllib.request.ProxyHandler({} if address.is_local else None), urllib.request.HTTPSHandler(context=address.tls or _NO_TLS)]
        headers = {**address.headers, "Content-Type": "application/octet-stream"}
        data = None if body is None else _sending(body, cancelled)
        request = urllib.request.Request(self._url + query, data, headers, method="GET" if body is None else "PUT")
        try:
            response = urllib.request.build_opener(*handlers).open(request, timeout=_SILENCE_SECONDS)
        except _SourceFailed as failure:
            raise failure.args[0] from None
        except urllib.error.HTTPError as refusal:
            with refusal:
                raise address.refusal(refusal.code, refusal.read(64 << 10)) from None
        except (OSError, http.client.HTTPException) as error:
            raise address.unreachable(error) from None
        with response:
            yield io.BufferedReader(_Body(response, address, cancelled), _PIECE)

    def read(self, cancelled: threading.Event) -> bytes:
        with self._request("", None, cancelled) as body:
            return body.read()

    def write(self, content: bytes | BinaryIO, mode: int | None, cancelled: threading.Event) -> None:
        source = io.BytesIO(content) if isinstance(content, (bytes, bytearray, memoryview)) else content
        with self._request("" if mode is None else f"&mode={mode & 0o777:o}", iter(lambda: source.read(_PIECE) or b"", b""), cancelled):
            pass

    def upload(self, local: Path, cancelled: threading.Event) -> None:
        if local.is_dir():
            with self._request("&archive=tar", _archive.pack(local), cancelled):
                return
        with local.open("rb") as file:
            self.write(file, stat.S_IMODE(os.fstat(file.fileno()).st_mode), cancelled)

    def download(self, info: wire.FileInfo, local: Path, cancelled: threading.Event) -> None:
        is_directory = info.type == "dir"
        if not is_directory and local.is_dir():
            raise IsADirectoryError(f"{local} is a directory; give the path of the new file")
        with self._request("&archive=tar" if is_directory else "", None, cancelled) as body:
            local.parent.mkdir(parents=True, exist_ok=True)
            if is_directory:
                _archive.unpack(body, local)
                return
            staged = local.with_name(_archive.SCRATCH_PREFIX + secrets.token_hex(8))
            try:
                _archive.write_new(staged, body, stat.S_IMODE(local.stat().st_mode) if local.is_file() else int(info.mode, 8))
                staged.replace(local)
            finally:
                staged.unlink(missing_ok=True)
