"""The matplotlib backend whose `show` puts figures in the cell's result."""

# matplotlib is the user's to install, so the type checker does not see it.
# mypy: disable-error-code="import-not-found, misc"

from typing import Any

from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

from . import pictures


class FigureManager(FigureManagerBase):
    def show(self) -> None:
        pictures.show(self.canvas.figure)


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager


def show(*_arguments: Any, **_options: Any) -> None:
    pictures.show_open_figures()
