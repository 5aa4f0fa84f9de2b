"""Where rich output goes. The driver connects it to the hub."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Takes the fields of a message, as JSON without its braces, and whether to wait until it has been shown. Returns whether it could be sent.
send: Callable[[str, bool], bool]
