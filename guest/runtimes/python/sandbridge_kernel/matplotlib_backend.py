"""The matplotlib backend whose `show` puts figures in the cell's result."""

from typing import Any

from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

from . import pictures


class FigureManager(FigureManagerBase):  # type: ignore[misc]
    def show(self) -> None:
        pictures.show(self.canvas.figure)


class FigureCanvas(FigureCanvasAgg):  # type: ignore[misc]
    manager_class = FigureManager


def show(*_arguments: Any, **_options: Any) -> None:
    pictures.show_open_figures()
