"""Runs commands and code in the sandboxes of a sandhub.

with Hub() as hub, hub.create_workspace() as box:
    print(box.exec("uname -a").stdout)
"""

from . import wire
from ._async.caller import AsyncStream
from ._async.files import AsyncFiles
from ._async.hub import AsyncHub
from ._async.process import AsyncProcess
from ._async.tools import AsyncTools
from ._async.workspace import AsyncWorkspace
from ._sync.caller import Stream
from ._sync.files import Files
from ._sync.hub import Hub
from ._sync.process import Process
from ._sync.tools import Tools
from ._sync.workspace import Workspace
from .errors import (
    CancelledError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    KernelNotReadyError,
    LimitError,
    NotFoundError,
    NotReadyError,
    OutsideWorkspaceError,
    RefusedError,
    SandhubError,
    UnauthorizedError,
    UnavailableError,
    UnknownToolError,
    UnreachableError,
)

__all__ = [
    "AsyncFiles",
    "AsyncHub",
    "AsyncProcess",
    "AsyncStream",
    "AsyncTools",
    "AsyncWorkspace",
    "CancelledError",
    "ConflictError",
    "Files",
    "ForbiddenError",
    "Hub",
    "InvalidError",
    "KernelNotReadyError",
    "LimitError",
    "NotFoundError",
    "NotReadyError",
    "OutsideWorkspaceError",
    "Process",
    "RefusedError",
    "SandhubError",
    "Stream",
    "Tools",
    "UnauthorizedError",
    "UnavailableError",
    "UnknownToolError",
    "UnreachableError",
    "Workspace",
    "wire",
]
