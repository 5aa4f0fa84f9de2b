"""An IPython shell that shares the cells' namespace, and whose output goes where ours does."""

from __future__ import annotations

import builtins
import re
import sys
import traceback
from types import ModuleType
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell
from traitlets.config import Config

from . import display, environment, programs

_STYLE = re.compile(r"\x1b\[[0-9;]*m")


class _Publisher(DisplayPublisher):  # type: ignore[misc]
    def publish(
        self,
        data: dict[str, Any],
        metadata: dict[str, Any] | None = None,
        *_: object,
        transient: dict[str, Any] | None = None,
        update: bool = False,
        **__: object,
    ) -> None:
        display.publish(data, metadata or {}, (transient or {}).get("display_id"), update)

    def clear_output(self, wait: bool = False) -> None:
        display.clear_output(wait)


class _ResultHook(DisplayHook):  # type: ignore[misc]
    """Shows the value of code that a magic runs as a cell of its own."""

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any], md_dict: dict[str, Any] | None = None) -> None:
        self.shell.display_pub.publish(format_dict, md_dict)  # %%capture replaces that


class Shell(InteractiveShell):  # type: ignore[misc]
    # An error that a magic has caught in the running cell.
    hidden_failure: BaseException | None = None

    def init_virtualenv(self) -> None:
        pass  # the launcher has chosen the interpreter

    def enable_gui(self, gui: str | None = None) -> None:
        pass

    def enable_matplotlib(self, gui: str | None = None) -> tuple[str, str]:
        environment.use_inline_figures()
        return "inline", "inline"

    def ask_exit(self) -> None:
        raise SystemExit

    def system(self, cmd: str) -> None:
        """Runs a ! command on the kernel's own descriptors, with no terminal between."""
        self.user_ns["_exit_code"] = programs.run(["bash", "-c", self.var_expand(cmd, depth=1)]).returncode

    def show_value(self, value: object) -> None:
        if value is not None:
            display.display(value)

    def showtraceback(self, exc_tuple: Any = None, *arguments: Any, **options: Any) -> None:
        """Magics such as %run catch an error and only show it. It must fail the cell all the same."""
        error = exc_tuple[1] if exc_tuple else sys.exc_info()[1]
        if isinstance(error, KeyboardInterrupt):
            raise error
        if error and any(frame.f_code.co_name in ("run_line_magic", "run_cell_magic") for frame, _ in traceback.walk_stack(sys._getframe())):
            self.hidden_failure = self.hidden_failure or error
        else:
            super().showtraceback(exc_tuple, *arguments, **options)

    def _showtraceback(self, etype: type, evalue: BaseException, stb: list[str]) -> None:
        print(_STYLE.sub("", "\n".join(stb)), file=sys.stderr)

    def describe_cell(self, source: str) -> Any:
        info = ExecutionInfo.__new__(ExecutionInfo)  # its constructor's arguments differ from version to version
        vars(info).update(raw_cell=source, store_history=True, silent=False, shell_futures=True, cell_id=None)
        return info

    def describe_result(self, source: str, value: object, error: BaseException | None) -> Any:
        result = ExecutionResult(self.describe_cell(source))
        vars(result).update(result=value, error_in_exec=error, execution_count=self.execution_count)
        return result


def _show_page(_: Shell, data: Any, start: int = 0, screen_lines: int = 0) -> None:
    forms = dict(data) if isinstance(data, dict) else {"text/plain": data}
    display.publish({**forms, "text/plain": _STYLE.sub("", forms.get("text/plain", ""))}, {})


def _figure_printer(shell: Shell, form: str) -> Any:
    """Returns a formatter of figures, which follows %config InlineBackend.figure_format."""

    def print_figure(figure: Any) -> object:
        from . import plots

        settings = dict(shell.config.get("InlineBackend", {}))
        wants_svg = "svg" in str(settings.get("figure_formats", settings.get("figure_format", "")))
        if form == "svg":
            return plots.render(figure, form).decode() if wants_svg else None
        return plots.render(figure)

    return print_figure


def create(main: ModuleType) -> Shell:
    config = Config()
    config.HistoryManager.enabled = False  # it would start a thread, and lock a database
    variables = dict(vars(main))
    kept_builtins = {name: vars(builtins)[name] for name in ("display", "exit", "quit")}
    shell: Shell = Shell.instance(config=config, user_module=main, user_ns=vars(main), display_pub_class=_Publisher, displayhook_class=_ResultHook)
    for name in ("exit", "quit", "open"):  # the builtins of these names already suit a notebook
        vars(main).pop(name, None)
    vars(main).update(variables)
    for name in variables:
        shell.user_ns_hidden.pop(name, None)
    vars(builtins).update(kept_builtins, get_ipython=shell.get_ipython)
    shell.set_hook("show_in_pager", _show_page, 99)
    shell.display_formatter.active_types = shell.display_formatter.format_types
    for mime, form in (("image/png", "png"), ("image/svg+xml", "svg")):
        shell.display_formatter.formatters[mime].for_type_by_name("matplotlib.figure", "Figure", _figure_printer(shell, form))
    shell.events.register("post_execute", display.show_figures)  # for the cells that magics run
    shell.extension_manager.load_extension("storemagic")
    __import__("IPython.display")
    return shell
