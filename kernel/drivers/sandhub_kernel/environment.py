"""Sets up the interpreter to behave like a notebook."""

from __future__ import annotations

import builtins
import os
import site
import sys

from . import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_PLOT_BACKEND = "module://sandhub_kernel.plots"
_launcher = sys.modules["__main__"]  # kept alive, though cells get a __main__ of their own
_site_mtimes: dict[str, int] = {}
_overridden: dict[str, str | None] = {}
# What the kernel started with. A save holds only what cells have changed.
initial_environment = dict(os.environ)
initial_directory = sys.argv[1] if sys.argv[1:] else os.getcwd()  # the working directory of the tree
initial_path: list[str] = []


def prepare(read_input: Callable[[object, bool], str], in_cell: Callable[[], bool]) -> dict[str, Any]:
    """Installs read_input as a builtin, and returns the namespace of the cells."""
    main = type(sys)("__main__")
    sys.modules["__main__"] = main
    vars(main)["__builtins__"] = builtins
    vars(builtins).update(input=read_input, display=_display, exit=_exit, quit=_exit)
    sys.argv = [""]
    streams.install()

    # The working directory comes after the standard library, so that a stray json.py breaks nothing.
    packages = [i for i, entry in enumerate(sys.path) if entry.endswith(("site-packages", "dist-packages"))]
    at = min(packages, default=len(sys.path))
    sys.path.insert(at, "")
    if site.ENABLE_USER_SITE and (user := site.getusersitepackages()) not in sys.path:
        sys.path.insert(at + 1, user)
        try:  # noqa: SIM105
            os.makedirs(user)  # the import system never rechecks a directory that was missing
        except OSError:
            pass
    initial_path.extend(sys.path)
    _site_mtimes.update({entry: _mtime(entry) for entry in sys.path[at + 1 :]})

    sys.meta_path.insert(0, _AfterImport({
        "matplotlib": lambda module: module.rcParams.update(backend=_PLOT_BACKEND),
        # Other start methods import __main__ again, and so would not find what cells define.
        "multiprocessing.context": lambda module: setattr(module._default_context, "_default_context", module._concrete_contexts["fork"]),
        "asyncio": lambda _: _share_loop(in_cell),
        "getpass": lambda module: setattr(module, "getpass", lambda prompt="Password: ", stream=None: read_input(prompt, True)),
        "IPython": lambda _: _own("ipython").load(),
        "sympy.interactive.printing": lambda module: _own("ipython").load_before(module, "init_printing"),
        "pandas": lambda module: module.set_option("display.max_columns", 20),  # or else it fits tables to a terminal
        "PIL.Image": lambda module: setattr(module.Image, "show", lambda self, title=None: _display(self)),  # or else it looks for a viewer
        "plotly.io": lambda module: _own("display").adopt_plotly(module),
    }))  # fmt: skip
    return vars(main)


def set_variables(variables: dict[str, str | None]) -> None:
    """Sets or unsets variables, as if the kernel had started so. What a cell has set stays."""
    for name, value in variables.items():
        untouched = os.environ.get(name) == initial_environment.get(name)
        for environment in (initial_environment, os.environ) if untouched else (initial_environment,):
            if value is None:
                environment.pop(name, None)
            else:
                environment[name] = value


def portable_path(path: str) -> str:
    """Makes a path inside the tree relative to it, since a branch can have its files elsewhere."""
    return os.path.relpath(path, initial_directory) if (path + "/").startswith(initial_directory + "/") else path


def override(variables: dict[str, str]) -> None:
    _overridden.update({name: os.environ.get(name) for name in variables})
    os.environ.update(variables)


def end_override() -> None:
    while _overridden:
        name, value = _overridden.popitem()
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def use_inline_figures() -> None:
    if matplotlib := sys.modules.get("matplotlib"):
        matplotlib.use(_PLOT_BACKEND)


def _exit(code: Any = None) -> None:
    """Ends the cell. The built-in exit also closes stdin, which would affect later cells."""
    raise SystemExit(code)


def _own(name: str) -> Any:
    """Imports a module of the driver that most kernels never need."""
    return __import__(f"sandhub_kernel.{name}", fromlist=[""])


def _display(*objects: object, **options: Any) -> object:
    """Shows objects in their richest form, as IPython.display.display does."""
    _own("ipython").load_to_show(*objects)
    return _own("display").display(*objects, **options)


def _share_loop(in_cell: Callable[[], bool]) -> None:
    awaiting = _own("awaiting")
    awaiting.allow_tasks_anywhere()
    if in_cell():
        awaiting.ensure_current_loop()


def _mtime(entry: str) -> int:
    try:
        return os.stat(entry).st_mtime_ns
    except OSError:
        return 0


def refresh_import_caches() -> None:
    """Lets import find the modules that were written or installed since its last search."""
    import importlib

    importlib.invalidate_caches()
    for entry, before in _site_mtimes.items():
        if (now := _mtime(entry)) != before:
            _site_mtimes[entry] = now
            site.addsitedir(entry)  # editable installs are .pth files


class _AfterImport:
    """An import hook that patches some modules after they load, so that the driver need not import them at startup."""

    def __init__(self, hooks: dict[str, Callable[[Any], None]]) -> None:
        self._hooks = hooks

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._hooks:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        spec = PathFinder.find_spec(name, path, target)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        load = spec.loader.exec_module

        def load_and_patch(module: ModuleType) -> None:
            load(module)
            try:  # noqa: SIM105
                self._hooks[name](module)
            except AttributeError:  # it is the user's own module of that name
                pass

        spec.loader.exec_module = load_and_patch  # type: ignore[method-assign]
        return spec
