"""Rich output, using the _repr_*_ methods that Jupyter defines."""

from __future__ import annotations

import binascii
import sys

from .channel import encode, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Bundle = dict[str, Any]
    Publisher = Callable[[Bundle, Bundle], None]  # takes the data and the metadata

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


def bundle(item: object) -> tuple[Bundle, Bundle]:
    """Returns the forms of an object by MIME type, and their metadata."""
    data: Bundle = {}
    metadata: Bundle = {}
    if "matplotlib.figure" in sys.modules and isinstance(item, sys.modules["matplotlib.figure"].Figure):
        from . import plots

        data["image/png"] = plots.render(item)
    else:
        forms, form_metadata = _call_repr(item, "_repr_mimebundle_", include=None, exclude=None)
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
    data["text/plain"] = shorten(data["text/plain"])
    return data, metadata


def _call_repr(item: object, method: str, **arguments: None) -> tuple[Any, Bundle | None]:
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


def show_result(value: object, publish: Publisher) -> str:
    """Publishes the rich forms of a cell's value, if it has any, and returns its text."""
    data, metadata = bundle(value)
    if len(data) > 1:
        publish(data, metadata)
    return str(data["text/plain"])


def encode_message(data: Bundle, metadata: Bundle) -> str:
    """Returns a display message as JSON, without the forms that are too large or cannot be encoded."""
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
    return f'{{"type":"display","data":{{{",".join(parts)}}},{encoded_metadata}}}'


def _encode(key: str, form: object) -> str:
    if isinstance(form, bytes):
        textual = key.startswith("text/") or key.endswith("+xml")
        form = form.decode(errors="replace") if textual else binascii.b2a_base64(form, newline=False).decode()
    try:
        return f"{encode(key)}:{encode(form)}"
    except (TypeError, ValueError, RecursionError) as error:
        print(f"The {key} form of an output is left out: {error}", file=sys.stderr)
        return ""
