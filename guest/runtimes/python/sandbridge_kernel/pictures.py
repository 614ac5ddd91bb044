"""Sends figures, and objects that can draw themselves, to the guest as images."""

from __future__ import annotations

import binascii
import io
import sys
from typing import Any

from . import channel, interrupts
from .cells import own

MAX_SIDE = 2000
#: The largest picture whose base64 fits in one message to the guest.
MAX_BYTES = 20_000_000
METHODS = {"image/png": "_repr_png_", "image/jpeg": "_repr_jpeg_"}
#: Packages whose charts only a browser can draw.
BROWSER_CHARTS = ("altair", "bokeh", "folium", "holoviews", "plotly", "pyecharts")
#: The most bytes of text that `display` prints for one value.
MAX_TEXT = 100_000

last_figure: Any = None


def display(*objects: object, **_options: object) -> None:
    """Shows each object as a picture if it has one, and otherwise prints it."""
    for item in objects:
        if not show(item):
            print(own("values").text(item, MAX_TEXT)[0])


def show(item: Any) -> bool:
    """Sends the picture of `item`, and says whether it had one."""
    figures = sys.modules.get("matplotlib.figure")
    if figures and isinstance(item, figures.Figure):
        _show_figure(item)
        return True
    picture = _picture_of(item)
    if picture:
        send(*picture)
    elif type(item).__module__.partition(".")[0] in BROWSER_CHARTS:
        hint("needsBrowser")
    return picture is not None


def _picture_of(item: Any) -> tuple[str, bytes] | None:
    def represent(method: str, **arguments: None) -> Any:
        # The method is looked up on the type, since a proxy or a mock claims to have every method.
        result = getattr(item, method)(**arguments) if callable(getattr(type(item), method, None)) else None
        return result[0] if isinstance(result, tuple) else result  # the second is metadata

    try:
        bundle = represent("_repr_mimebundle_", include=None, exclude=None) or {}
        for mime_type, method in METHODS.items():
            if data := bundle.get(mime_type) or represent(method):
                return mime_type, binascii.a2b_base64(data) if isinstance(data, str) else bytes(data)
    except NotImplementedError:
        pass
    except Exception as error:
        _warn(f"The picture of this {type(item).__name__} could not be made: {error!r}")
    return None


def is_blank(figure: Any) -> bool:
    return bool(figure.get_children() == [figure.patch])


def _show_figure(figure: Any) -> None:
    global last_figure
    last_figure = figure
    image = io.BytesIO()
    try:
        dpi = min(figure.dpi, MAX_SIDE / max(figure.get_size_inches()))
        figure.savefig(image, format="png", dpi=dpi, bbox_inches="tight")
    finally:
        # The figure is closed so that it is not shown a second time when the cell ends.
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(figure)
    send("image/png", image.getvalue())


def show_open_figures(*, draw: bool = True) -> None:
    """Shows and closes every figure of pyplot's, as a notebook does."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if not pyplot or not hasattr(pyplot, "get_fignums") or not pyplot.get_fignums():
        return
    try:
        for figure in map(pyplot.figure, pyplot.get_fignums() if draw else ()):
            if not is_blank(figure):
                _show_figure(figure)
    finally:
        pyplot.close("all")


def send(mime_type: str, data: bytes) -> None:
    """Gives a picture to the guest, which checks it and scales it down."""
    if len(data) > MAX_BYTES:
        _warn(f"A picture of {len(data)} bytes is too large to show. Save a smaller copy.")
    elif not interrupts.armed:
        _warn("A picture was not shown, because no cell was running.")
    else:
        encoded = binascii.b2a_base64(data, newline=False).decode()
        channel.send(f'{{"type":"image","mimeType":"{mime_type}","data":"{encoded}"}}')


def _warn(message: str) -> None:
    own("tracebacks").write_error(f"{message}\n")


def hint(name: str) -> None:
    """Sends the guest a hint, which the host turns into advice in the result."""
    if interrupts.armed:
        channel.send(f'{{"type":"hint","hint":"{name}"}}')
