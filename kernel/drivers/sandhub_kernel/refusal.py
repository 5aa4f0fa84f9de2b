"""What the checks before a copy of the interpreter have in common."""

from __future__ import annotations

from collections.abc import Callable

# A step that a copy takes before it runs any cell.
Repair = Callable[[], object]


class RefusalError(Exception):
    """Says what the kernel holds that a copy cannot have, and the remedy. The message continues a sentence."""
