"""Tells libraries that they are in a notebook, so that tables and charts come out as they do in one."""

from __future__ import annotations

import functools
import os
from typing import Any

from .cells import own

#: How many columns pandas shows in a notebook. Elsewhere it fits them to a terminal, which we do not have.
COLUMNS = 20


def adapt_pandas(pandas: Any) -> None:
    pandas.set_option("display.max_columns", COLUMNS)


def adapt_polars(polars: Any) -> None:
    if not os.environ.get("POLARS_FMT_MAX_COLS"):
        polars.Config(tbl_cols=COLUMNS, tbl_width_chars=12 * COLUMNS)


def adapt_matplotlib(matplotlib: Any) -> None:
    # The backend is not set through MPLBACKEND, since a child process would inherit one that it cannot import.
    if not os.environ.get("MPLBACKEND"):
        matplotlib.rcParams["backend"] = f"module://{__package__}.matplotlib_backend"


def adapt_figures(module: Any) -> None:
    """Makes `savefig` on a blank figure save the last one shown.

    A figure is closed once it is shown, so a later `plt.savefig` is given a new and blank one.
    """
    pictures, real_savefig = own("pictures"), module.Figure.savefig

    @functools.wraps(real_savefig)
    def savefig(figure: Any, *arguments: Any, **options: Any) -> Any:
        if pictures.is_blank(figure) and pictures.last_figure:
            figure = pictures.last_figure
            pictures.hint("savedShownFigure")
        return real_savefig(figure, *arguments, **options)

    module.Figure.savefig = savefig


def adapt_pillow(viewers: Any) -> None:
    viewers.show = lambda image, *_title, **_options: own("pictures").show(image)


def adapt_ipython(functions: Any) -> None:
    functions.display = own("pictures").display


def adapt_plotly(renderers: Any) -> None:
    def show(figure: Any, *_arguments: Any, **_options: Any) -> None:
        try:
            picture = __import__("plotly.io").io.to_image(figure, format="png")
        except Exception:  # it needs kaleido, which needs a browser
            own("pictures").hint("needsBrowser")
        else:
            own("pictures").send("image/png", picture)

    renderers.show = show


def adapt_altair(altair: Any) -> None:
    altair.TopLevelMixin.show = lambda chart: own("pictures").display(chart)


def adapt_webbrowser(webbrowser: Any) -> None:
    """Gives a hint instead of opening a browser, which is how Bokeh, folium and others show a chart."""

    class Absent(webbrowser.BaseBrowser):  # type: ignore[misc]
        def open(self, *_arguments: Any, **_options: Any) -> bool:
            own("pictures").hint("needsBrowser")
            return False

    absent = Absent()
    webbrowser.get = lambda using=None: absent
    webbrowser.open = absent.open
