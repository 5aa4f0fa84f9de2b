"""Makes the interpreter look as a notebook's user expects."""

from __future__ import annotations

import builtins
import io
import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_launcher = sys.modules["__main__"]  # kept alive, though cells get a __main__ of their own
_site_stamps: dict[str, int] = {}


def prepare(read_input: Callable[[object, bool], str], display: Callable[..., None], in_cell: Callable[[], bool]) -> dict[str, Any]:
    """Installs read_input and display as builtins, and returns the namespace of the cells."""
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main)["__builtins__"] = builtins
    vars(builtins).update(input=read_input, display=display, exit=_exit, quit=_exit)
    sys.argv = [""]
    for fd, name in ((1, "stdout"), (2, "stderr")):
        stream = io.TextIOWrapper(open(fd, "wb", closefd=False), "utf-8", "backslashreplace", line_buffering=True)  # noqa: SIM115
        vars(sys).update({name: stream, f"__{name}__": stream})
    os.register_at_fork(before=flush)

    # The working directory comes after the standard library, so that a stray json.py breaks nothing.
    packages = [i for i, place in enumerate(sys.path) if place.endswith(("site-packages", "dist-packages"))]
    at = min(packages, default=len(sys.path))
    sys.path.insert(at, "")
    if site.ENABLE_USER_SITE and (user := site.getusersitepackages()) not in sys.path:
        sys.path.insert(at + 1, user)
        try:  # noqa: SIM105
            os.makedirs(user)  # the import system never looks again at a directory that was missing
        except OSError:
            pass
    _site_stamps.update({place: _stamp(place) for place in sys.path[at + 1 :]})

    sys.meta_path.insert(0, _AfterImport({
        "matplotlib": lambda module: module.rcParams.update(backend="module://sandhub_kernel.plots"),
        # Other start methods import __main__ again, and so would not find what cells define.
        "multiprocessing.context": lambda module: setattr(module._default_context, "_default_context", module._concrete_contexts["fork"]),
        "asyncio": lambda _: _share_loop(in_cell),
        "getpass": lambda module: setattr(module, "getpass", lambda prompt="Password: ", stream=None: read_input(prompt, True)),
        "IPython.display": lambda module: setattr(module, "display", display),
    }))  # fmt: skip
    return vars(main)


def _exit(code: Any = None) -> None:
    """Ends the cell. The usual exit closes stdin first, which would outlast it."""
    raise SystemExit(code)


def _share_loop(in_cell: Callable[[], bool]) -> None:
    if in_cell():
        from . import awaiting

        awaiting.current_loop()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:  # noqa: SIM105
            stream.flush()  # type: ignore[union-attr]
        except Exception:  # a cell may have closed or replaced it
            pass


def merge_streams() -> int | None:
    """Sends stderr to stdout, and returns a descriptor of where it went before."""
    try:
        stderr = os.dup(2)
        os.dup2(1, 2)
    except OSError:  # a cell has closed one, or used up the descriptors
        return None
    return stderr


def _stamp(place: str) -> int:
    try:
        return os.stat(place).st_mtime_ns
    except OSError:
        return 0


def notice_new_modules() -> None:
    """Lets import find what has been written or installed since it last looked."""
    import importlib

    importlib.invalidate_caches()
    for place, before in _site_stamps.items():
        if (now := _stamp(place)) != before:
            _site_stamps[place] = now
            site.addsitedir(place)  # editable installs are .pth files


class _AfterImport:
    """A finder that adjusts some modules once they have loaded, so that none is loaded before it is wanted."""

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

        def load_and_adjust(module: ModuleType) -> None:
            load(module)
            try:  # noqa: SIM105
                self._hooks[name](module)
            except AttributeError:  # it is the user's own module of that name
                pass

        spec.loader.exec_module = load_and_adjust  # type: ignore[method-assign]
        return spec
