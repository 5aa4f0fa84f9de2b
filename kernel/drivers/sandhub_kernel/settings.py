"""Finds the settings that common libraries keep inside their modules, so that a save can hold them."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from . import environment, rebuild
from .reducing import Call

# This matches every module, and tells our filter from those of cells.
_EVERY_MODULE = "|sandhub"


def silence_warnings() -> None:
    warnings.filterwarnings("ignore", module=_EVERY_MODULE)


def end_silence() -> None:
    """Removes our filter, and keeps those that have been added since."""
    rebuild.set_warning_filters(_other_filters())


def _other_filters() -> list[Any]:
    return [entry for entry in warnings.filters if getattr(entry[3], "pattern", None) != _EVERY_MODULE]


def _decimal(decimal: Any) -> object:
    return Call(decimal.setcontext, decimal.getcontext())


def _locale(locale: Any) -> object:
    chosen = {category: locale.setlocale(category) for category in (locale.LC_COLLATE, locale.LC_MONETARY, locale.LC_NUMERIC, locale.LC_TIME)}
    return [Call(locale.setlocale, category, name) for category, name in chosen.items() if name != "C"]


def _numpy(numpy: Any) -> object:
    return [Call(rebuild.call, numpy.set_printoptions, (), numpy.get_printoptions()), Call(rebuild.call, numpy.seterr, (), numpy.geterr())]


def _pandas(pandas: Any) -> object:
    defaults = {key: option.defval for key, option in pandas._config.config._registered_options.items()}
    defaults["display.max_columns"] = 20  # as environment.py sets it
    set_option = Call(rebuild.attribute, "pandas", "set_option")
    return [Call(rebuild.call, set_option, (key, pandas.get_option(key)), {}) for key, default in defaults.items() if pandas.get_option(key) != default]


def _matplotlib(matplotlib: Any) -> object:
    current = matplotlib.rcParams
    changed = {key: current[key] for key in current if key != "backend" and current[key] != matplotlib.rcParamsOrig.get(key)}
    return changed and Call(rebuild.call_method, current, "update", changed)


def _warnings(_: Any) -> object:
    return Call(rebuild.set_warning_filters, _other_filters())


_READERS: dict[str, Callable[[Any], object]] = {
    "decimal": _decimal,
    "locale": _locale,
    "numpy": _numpy,
    "pandas": _pandas,
    "matplotlib": _matplotlib,
    "warnings": _warnings,
}


class _Later:
    """Reads a setting only while it is pickled, so that a failure or a stall costs nothing else."""

    def __init__(self, read: Callable[[Any], object], owner: object) -> None:
        self._read = read
        self._owner = owner

    def __reduce__(self) -> Any:
        return rebuild.ignore_state, (None, self._read(self._owner))


def contents(sources: list[str]) -> Iterator[tuple[str, object]]:
    """Yields the name of each group of settings, and what sets them when it is read. sources are those of the cells."""
    if logging := sys.modules.get("logging"):
        for logger in (logging.root, *list(logging.root.manager.loggerDict.values())):
            if isinstance(logger, logging.Logger) and (logger.level or any(type(each) is not logging.NullHandler for each in logger.handlers)):
                yield f"the logger {logger.name}", _Later(_logger, logger)
    for name, read in _READERS.items():
        # The filters that libraries add come back when those are imported.
        if name in sys.modules and (name != "warnings" or any(name in source for source in sources)):
            yield f"the settings of {name}", _Later(read, sys.modules[name])


def _logger(logger: Any) -> object:
    attributes = {"propagate": logger.propagate, "disabled": logger.disabled}
    package = logger.name.partition(".")[0]
    # A package adds its own handlers when it is imported, so that must come first.
    imports = [Call(rebuild.module, package, [])] if package in sys.modules and package != "__main__" else []
    if not imports or all(map(_is_plain, logger.handlers)):
        attributes["handlers"] = [_handler(handler) for handler in logger.handlers]
    return [*imports, Call(rebuild.call_method, logger, "setLevel", logger.level), Call(rebuild.set_attributes, logger, attributes)]


def _is_plain(handler: Any) -> bool:
    logging = sys.modules["logging"]
    kind = type(handler)
    return kind in (logging.NullHandler, logging.FileHandler) or (kind is logging.StreamHandler and handler.stream in (sys.stdout, sys.stderr))


def _handler(handler: Any) -> object:
    """Returns what makes a handler again. One that is not plain is left to pickle, which refuses its lock."""
    if not _is_plain(handler):
        return handler
    arguments: tuple[Any, ...] = ()
    if hasattr(handler, "baseFilename"):
        arguments = (Call(rebuild.path_in_tree, environment.portable_path(handler.baseFilename)), "a", handler.encoding, True, handler.errors)
    elif hasattr(handler, "stream"):
        arguments = (handler.stream,)
    attributes = {name: getattr(handler, name) for name in ("name", "level", "formatter", "filters")}
    return Call(rebuild.call_and_set, type(handler), arguments, attributes)
