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


def render(figure: Any) -> bytes:
    """Returns a figure as PNG, and closes it, so that the cell's end does not show it again."""
    image = io.BytesIO()
    try:
        figure.savefig(image, format="png", bbox_inches="tight")
    finally:
        Gcf.destroy_fig(figure)
    return image.getvalue()


def _show(figure: Any) -> None:
    vars(builtins)["display"](figure)


def show(*_: object, **__: object) -> None:
    for manager in Gcf.get_all_fig_managers():
        _show(manager.canvas.figure)


def show_figures() -> None:
    """Shows the figures that a cell left open. A figure that cannot be drawn does not fail the cell."""
    for manager in Gcf.get_all_fig_managers():
        try:
            _show(manager.canvas.figure)
        except Exception as error:
            print(f"A figure could not be drawn: {error!r}", file=sys.stderr)
