"""Loads the user's own IPython into this process, when a cell first needs it."""

from __future__ import annotations

import ast
import functools
import linecache
import sys
from importlib.util import find_spec
from typing import Any

from . import compiler, history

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
        _catch_up()
    finally:
        _loading = False
    return shell


def is_own_name(name: str, value: object) -> bool:
    """Returns whether IPython, and not a cell, has made a variable."""
    return bool(shell) and name in shell.user_ns_hidden and shell.user_ns_hidden[name] is value


def load_before(module: Any, name: str) -> None:
    """Makes a function that looks for a running IPython find one."""
    function = getattr(module, name)

    @functools.wraps(function)
    def load_and_call(*arguments: Any, **options: Any) -> Any:
        load_if_installed()
        return function(*arguments, **options)

    setattr(module, name, load_and_call)


def load_to_show(*objects: object) -> None:
    if any(hasattr(type(item), "_repr_pretty_") for item in objects):
        load_if_installed()


def _store_inputs(through: int) -> None:
    for count in range(len(shell.history_manager.input_hist_raw), through + 1):
        text = "".join(linecache.getlines(f"<cell {count}>")).rstrip("\n")
        shell.history_manager.store_inputs(count, text, text)
        for inputs in (shell.history_manager.input_hist_raw, shell.history_manager.input_hist_parsed):
            inputs[count:] = [text]  # it leaves out some cells, such as exit


def _store_result(count: int, value: object) -> None:
    shell.execution_count = count
    shell.execution_count += count - shell.displayhook.prompt_count  # versions of IPython count differently
    shell.user_ns["_"] = shell.displayhook._  # or else it takes _ for a cell's own variable, and leaves __ and ___ alone
    shell.displayhook.update_user_ns(value)
    shell.user_ns["_"] = value


def _catch_up() -> None:
    """Fills In and Out with the cells so far."""
    _store_inputs(history.count)
    hook = shell.displayhook
    for count, value in history.results.items():
        if value is not None:
            shell.user_ns["_oh"][count] = value
            shell.push({f"_{count}": value}, interactive=False)
    third, second, _ = ["" if value is None else value for value in [None, None, None, *history.results.values()][-3:]]
    hook._ = shell.user_ns.get("_", "")
    hook.__ = second
    hook.___ = third
    shell.push({"_": hook._, "__": second, "___": third}, interactive=False)


def show_every_expression_if_asked(tree: ast.Module, source: str) -> None:
    if not shell or shell.ast_node_interactivity != "all":
        return
    for statement in tree.body[:-1]:
        if isinstance(statement, ast.Expr) and not compiler.ends_with_semicolon(statement, source):
            call: Any = ast.parse("get_ipython().show_value(0)", mode="eval").body
            for node in ast.walk(call):
                ast.copy_location(node, statement)
            call.args = [statement.value]
            statement.value = call


def raise_hidden_failure() -> None:
    if shell and shell.hidden_failure:
        raise shell.hidden_failure


def before_cell(source: str, count: int) -> None:
    """Keeps In up to date, and tells extensions such as autoreload."""
    if not shell:
        return
    _store_inputs(count)
    shell.execution_count = count
    shell.events.trigger("pre_execute")
    shell.events.trigger("pre_run_cell", shell.describe_cell(source))


def after_cell(source: str, count: int, value: object, error: BaseException | None) -> None:
    if not shell:
        return
    shell.hidden_failure = None
    if value is not None:
        _store_result(count, value)
    shell.events.trigger("post_execute")
    shell.events.trigger("post_run_cell", shell.describe_result(source, value, error))
