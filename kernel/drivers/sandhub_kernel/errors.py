"""Describes an exception with the user's frames, and none of the driver's."""

from __future__ import annotations

import os
import sys
import traceback
from typing import TYPE_CHECKING

from .channel import shorten

if TYPE_CHECKING:
    from .channel import Message

_DRIVER_DIR = os.path.dirname(__file__) + os.sep


def describe(error: BaseException, cell: str) -> Message:
    if isinstance(error, SystemExit) and (error.code is None or (isinstance(error.code, int) and error.code == 0)):
        return {"status": "ok"}
    sys.last_type = type(error)
    sys.last_value = error
    sys.last_traceback = error.__traceback__
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == cell]
    if isinstance(error, SyntaxError) and error.filename == cell and isinstance(error.lineno, int):
        lines.append(error.lineno)
    name = type(error).__name__
    try:
        message = str(error)
    except BaseException:
        message = "(str() failed on this exception)"
    try:
        report = traceback.TracebackException.from_exception(error)
        _hide_driver(report)
        text = "".join(report.format())
    except BaseException:
        text = f"{name}: {message}\n"
    outcome: Message = {
        "status": "interrupted" if isinstance(error, KeyboardInterrupt) else "error",
        "error": {"name": name[:200], "message": shorten(message), "traceback": shorten(text), "line": lines[-1] if lines else 0},
    }
    if isinstance(error, SystemExit):
        outcome["exit_code"] = error.code % 256 if isinstance(error.code, int) else 1
    return outcome


def _hide_driver(first: traceback.TracebackException) -> None:
    reports = [first]
    while reports:
        report = reports.pop()
        frames = list(report.stack)
        if frames and frames[0].filename.startswith(_DRIVER_DIR):  # also drop the library frames between the driver and the cell
            cells = [i for i, frame in enumerate(frames) if frame.filename.startswith("<cell ")]
            frames = frames[min(cells, default=0) :]
        report.stack[:] = [frame for frame in frames if not frame.filename.startswith(_DRIVER_DIR)]
        related = [report.__cause__, report.__context__, *(getattr(report, "exceptions", None) or ())]
        reports += filter(None, related)
