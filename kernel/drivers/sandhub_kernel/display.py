"""Rich output, as Jupyter defines it. Once IPython has been loaded, its formatters take over from those here."""

from __future__ import annotations

import binascii
import os
import sys

from . import outlet
from .channel import encode, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container
    from typing import Any

    Bundle = dict[str, Any]

_METHODS = {
    "_repr_html_": "text/html",
    "_repr_markdown_": "text/markdown",
    "_repr_latex_": "text/latex",
    "_repr_svg_": "image/svg+xml",
    "_repr_png_": "image/png",
    "_repr_jpeg_": "image/jpeg",
    "_repr_pdf_": "application/pdf",
    "_repr_json_": "application/json",
    "_repr_javascript_": "application/javascript",
}
_MAX_DISPLAY = 4 << 20
_MAX_TABLE_CELLS = 100_000


def _shell() -> Any:
    return getattr(sys.modules.get("sandhub_kernel.ipython"), "shell", None)


def display(
    *objects: object,
    include: Container[str] | None = None,
    exclude: Container[str] | None = None,
    metadata: Bundle | None = None,
    display_id: str | bool | None = None,
    raw: bool = False,
    clear: bool = False,
    update: bool = False,
    **options: Any,
) -> object:
    if _shell():
        show = sys.modules["IPython.display"].display
        return show(*objects, include=include, exclude=exclude, metadata=metadata, display_id=display_id, raw=raw, clear=clear, update=update, **options)
    name = os.urandom(16).hex() if display_id is True else display_id or None
    if clear:
        clear_output(wait=True)
    for item in objects:
        data, own_metadata = (item, {}) if raw and isinstance(item, dict) else _bundle(item, include, exclude)
        if data:
            publish(data, {**own_metadata, **(metadata or {})}, name, update)
    return DisplayHandle(name) if name else None


class DisplayHandle:
    """Stands for the outputs that have a display_id."""

    def __init__(self, display_id: str) -> None:
        self.display_id = display_id

    def __repr__(self) -> str:
        return f"<DisplayHandle display_id={self.display_id}>"

    def display(self, item: object, **options: Any) -> None:
        display(item, display_id=self.display_id, **options)

    def update(self, item: object, **options: Any) -> None:
        display(item, display_id=self.display_id, update=True, **options)


def publish(data: Bundle, metadata: Bundle, display_id: str | None = None, update: bool = False, is_value: bool = False) -> None:
    if isinstance(data.get("text/plain"), str):
        data = {**data, "text/plain": shorten(data["text/plain"])}
    if not _send(_encode_forms(data, metadata), display_id, update, is_value):
        print(data.get("text/plain", ""))


def _send(forms: str, display_id: str | None, update: bool, is_value: bool) -> bool:
    """Returns False in a child of the cell, which can only print."""
    if forms.startswith('"data":{}'):
        return True
    fields = f'"type":"display",{forms}'
    if is_value:
        fields += ',"is_value":true'
    if display_id:
        fields += f',"display_id":{encode(str(display_id)[:256])},"update":{encode(bool(update))}'
    return outlet.send(fields, False)


def show_figures() -> None:
    if plots := sys.modules.get("sandhub_kernel.plots"):
        plots.show_figures()


def clear_output(wait: bool) -> None:
    if plots := sys.modules.get("sandhub_kernel.plots"):
        plots.forget_shown()
    outlet.send(f'"type":"clear","wait":{encode(bool(wait))}', True)


def adopt_plotly(module: Any) -> None:
    """Makes plotly's show give an output. Without IPython and nbformat, it would fail, or wait for a browser."""
    from importlib.util import find_spec
    from json import loads

    def show(figure: Any, *_: object, **__: object) -> None:
        publish({"application/vnd.plotly.v1+json": loads(module.to_json(figure)), "text/plain": "<a plotly figure>"}, {})

    if not (find_spec("IPython") and find_spec("nbformat")):
        module.show = show
    module.renderers.default = os.environ.get("PLOTLY_RENDERER", "plotly_mimetype")  # others first send all of plotly.js


def _bundle(item: Any, include: Container[str] | None = None, exclude: Container[str] | None = None) -> tuple[Bundle, Bundle]:
    """Returns the forms of an object by MIME type, and their metadata. An object that shows itself has none."""
    if shell := _shell():
        return shell.display_formatter.format(item)  # type: ignore[no-any-return]
    if callable(getattr(type(item), "_ipython_display_", None)):
        try:
            item._ipython_display_()
        except NotImplementedError:
            pass
        else:
            return {}, {}
    data: Bundle = {}
    metadata: Bundle = {}
    if "matplotlib.figure" in sys.modules and isinstance(item, sys.modules["matplotlib.figure"].Figure):
        from . import plots

        data["image/png"] = plots.render(item)
    else:
        forms, form_metadata = _call_repr(item, "_repr_mimebundle_", include=include, exclude=exclude)
        if isinstance(forms, dict):
            data.update(forms)
            metadata.update(form_metadata or {})
        for method, mime in _METHODS.items():
            if mime in data:
                continue
            form, form_metadata = _call_repr(item, method)
            if form is not None:
                data[mime] = form
                if form_metadata:
                    metadata[mime] = form_metadata
    if not isinstance(data.get("text/plain"), str):
        data["text/plain"] = repr(item)
    return {mime: form for mime, form in data.items() if (not include or mime in include) and mime not in (exclude or ())}, metadata


def _call_repr(item: object, method: str, **arguments: object) -> tuple[Any, Bundle | None]:
    # Look the method up on the type. That skips classes, and objects whose __getattr__ accepts any name.
    if not callable(getattr(type(item), method, None)):
        return None, None
    try:
        form = getattr(item, method)(**arguments)
    except NotImplementedError:
        return None, None
    except Exception as error:
        print(f"{type(item).__name__}.{method} failed: {error!r}", file=sys.stderr)
        return None, None
    if isinstance(form, tuple) and len(form) == 2 and isinstance(form[1], dict):
        return form[0], form[1]
    return form, None


def show_result(value: object, value_data: bool) -> str | None:
    """Publishes the rich forms of a cell's value, if it has any, and returns its text. One that shows itself has none."""
    data, metadata = _bundle(value)
    if value_data:
        _send(_encode_forms({**_data_forms(value), **data}, metadata), None, False, True)
    elif data.keys() - {"text/plain"}:
        publish(data, metadata, is_value=True)
    return shorten(str(data["text/plain"])) if "text/plain" in data else None


def _data_forms(value: Any) -> Bundle:
    """Returns the JSON of a list or a dict that has one, or the columns of a DataFrame that is not too large."""
    from json import dumps, loads

    if isinstance(value, (list, dict)):
        try:
            return {"application/json": loads(dumps(value, allow_nan=False))}
        except (TypeError, ValueError, RecursionError):
            return {}
    pandas = sys.modules.get("pandas")
    is_table = isinstance(value, getattr(pandas, "DataFrame", ()))
    if not is_table or value.size > _MAX_TABLE_CELLS:
        return {}
    options = {"orient": "values", "date_format": "iso", "double_precision": 15, "default_handler": str}
    return {"application/vnd.sandhub.columns+json": {str(name): loads(column.to_json(**options)) for name, column in value.items()}}


def _encode_forms(data: Bundle, metadata: Bundle) -> str:
    """Returns two fields of a message, without the forms that are too large or cannot be encoded."""
    parts = []
    room = _MAX_DISPLAY
    for mime, form in sorted(data.items(), key=lambda pair: pair[0] != "text/plain"):
        part = _encode(str(mime), form)
        if len(part) > room:
            print(f"The {mime} form of an output is left out: it is above {_MAX_DISPLAY >> 20} MiB. Save it to a file.", file=sys.stderr)
        elif part:
            parts.append(part)
            room -= len(part)
    encoded_metadata = _encode("metadata", metadata)
    if not 0 < len(encoded_metadata) < 65536:
        encoded_metadata = '"metadata":{}'
    return f'"data":{{{",".join(parts)}}},{encoded_metadata}'


def _encode(key: str, form: object) -> str:
    if isinstance(form, bytes):
        textual = key.startswith("text/") or key.endswith("+xml")
        form = form.decode(errors="replace") if textual else binascii.b2a_base64(form, newline=False).decode()
    try:
        return f"{encode(key)}:{encode(form)}"
    except (TypeError, ValueError, RecursionError) as error:
        print(f"The {key} form of an output is left out: {error}", file=sys.stderr)
        return ""
