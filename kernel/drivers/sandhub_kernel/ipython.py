"""Loads the user's own IPython into this process, when a cell first needs it."""

from __future__ import annotations

import linecache
import sys
from importlib.util import find_spec
from typing import Any

# This is None until IPython has been loaded.
shell: Any = None
_loading = False


class UsageError(Exception):
    """Raised for an unknown or misused magic."""


def load_if_installed() -> Any:
    return load() if shell or find_spec("IPython") else None


def require(what: str) -> Any:
    """Returns the shell, or says how to install it."""
    if not load_if_installed():
        raise UsageError(f"{what} needs IPython, which is not installed; run %pip install ipython, and then this cell again")
    return shell


def load() -> Any:
    global shell, _loading
    if shell or _loading:  # importing IPython comes back here
        return shell
    _loading = True
    try:
        from .shell import create

        shell = create(sys.modules["__main__"])
    finally:
        _loading = False
    return shell


def is_own_name(name: str, value: object) -> bool:
    """Returns whether IPython, and not a cell, has made a variable."""
    return bool(shell) and name in shell.user_ns_hidden and shell.user_ns_hidden[name] is value


def before_cell(source: str, count: int) -> None:
    """Keeps In up to date, and tells extensions such as autoreload."""
    if not shell:
        return
    history = shell.history_manager
    for earlier in range(len(history.input_hist_raw), count):  # those that ran before IPython was loaded
        text = "".join(linecache.getlines(f"<cell {earlier}>")).rstrip("\n")
        history.input_hist_raw.append(text)
        history.input_hist_parsed.append(text)
    history.store_inputs(count, source, source)
    shell.execution_count = count
    shell.events.trigger("pre_execute")
    shell.events.trigger("pre_run_cell", shell.describe_cell(source))


def after_cell(source: str, count: int, value: object, error: BaseException | None) -> None:
    if not shell:
        return
    if value is not None:
        shell.execution_count = count
        shell.displayhook.update_user_ns(value)
    shell.events.trigger("post_execute")
    shell.events.trigger("post_run_cell", shell.describe_result(source, value, error))
