"""A class for each error code. A command that fails is a result, not an error."""

from __future__ import annotations

from typing import Any


class SandhubError(Exception):
    """Any failure of a call. Its text says what went wrong, and how to fix it."""

    code = "internal"

    def __init__(self, message: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.details = details or {}


class InvalidError(SandhubError):
    """An argument is wrong, or out of its range."""

    code = "invalid"


class UnknownToolError(SandhubError):
    """The hub has no such tool, and the workspace no such skill."""

    code = "unknown_tool"


class NotFoundError(SandhubError):
    """There is no such workspace, file, process or snapshot."""

    code = "not_found"


class OutsideWorkspaceError(SandhubError):
    """A path leads outside the working directory."""

    code = "outside_workspace"


class ConflictError(SandhubError):
    """The present state does not allow it."""

    code = "conflict"


class RefusedError(SandhubError):
    """The operator's policy does not allow it."""

    code = "refused"


class UnauthorizedError(SandhubError):
    """The token is missing, wrong, expired or revoked."""

    code = "unauthorized"


class ForbiddenError(SandhubError):
    """The token or a file's mode does not allow it."""

    code = "forbidden"


class LimitError(SandhubError):
    """It is past a limit."""

    code = "limit"


class CancelledError(SandhubError):
    """The call was cancelled on the hub, or its client was closed."""

    code = "cancelled"


class KernelNotReadyError(SandhubError):
    """The interpreter did not start."""

    code = "kernel_not_ready"


class UnavailableError(SandhubError):
    """The sandbox ended, or the hub is stopping."""

    code = "unavailable"


class UnreachableError(SandhubError):
    """The hub does not answer. The call may have run."""

    code = "unreachable"


class NotReadyError(SandhubError):
    """A process has ended, or the time is over, before what was waited for."""

    code = "not_ready"


_BY_CODE = {kind.code: kind for kind in SandhubError.__subclasses__()}


def from_json(error: dict[str, Any]) -> SandhubError:
    """Returns the exception for an error of the protocol."""
    raised = _BY_CODE.get(error["code"], SandhubError)(error["message"], error.get("details"))
    raised.code = error["code"]
    return raised
