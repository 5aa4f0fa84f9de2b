"""A matplotlib backend that turns figures into PNG output."""

from __future__ import annotations

import builtins
import io
import sys
from typing import Any

from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg


class FigureManager(FigureManagerBase):  # type: ignore[misc]
    def show(self) -> None:
        _show(self.canvas.figure)


class FigureCanvas(FigureCanvasAgg):  # type: ignore[misc]
    manager_class = FigureManager


# Maps each figure that the running cell has shown to its image then.
_shown: dict[Any, bytes] = {}


def render(figure: Any, form: str = "png") -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=form, bbox_inches="tight")
    if form == "png":
        _shown[figure] = image.getvalue()
    return image.getvalue()


def _show(figure: Any) -> None:
    vars(builtins)["display"](figure)


def _show_and_close(figure: Any) -> None:
    """Shows a figure, unless the cell has already shown it as it is."""
    try:
        if figure not in _shown or _shown[figure] != render(figure):
            _show(figure)
    finally:
        Gcf.destroy_fig(figure)


def show(*_: object, **__: object) -> None:
    for manager in Gcf.get_all_fig_managers():
        _show_and_close(manager.canvas.figure)


def show_figures() -> None:
    """Shows the figures that a cell left open. A figure that cannot be drawn does not fail the cell."""
    for manager in Gcf.get_all_fig_managers():
        try:
            _show_and_close(manager.canvas.figure)
        except Exception as error:
            print(f"A figure could not be drawn: {error!r}", file=sys.stderr)
    forget_shown()


def forget_shown() -> None:
    _shown.clear()
