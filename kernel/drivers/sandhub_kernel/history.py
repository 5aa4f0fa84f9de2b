"""What IPython must know of the cells that ran before it was loaded."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

_NAMES = frozenset(("In", "Out", "__", "___", "_i", "_ii", "_iii", "_ih", "_oh"))
_MAX_RESULTS = 1000
_MAX_TEXT = 1000

# The number of the running cell.
count = 0
# Maps the numbers of recent cells to their values. Only numbers and short texts are kept, so others are None.
results: dict[int, object] = {}


def remember(value: object) -> None:
    is_small = type(value) in (int, float, bool, complex) or (type(value) is str and len(value) <= _MAX_TEXT)
    results[count] = value if is_small else None
    results.pop(count - _MAX_RESULTS, None)


def is_needed_by(codes: list[CodeType], namespace: dict[str, object]) -> bool:
    """Returns whether a cell reads a name that only IPython defines, such as Out or _2."""
    for code in codes:
        for name in code.co_names:
            is_ipythons = name in _NAMES or (name[0] == "_" and name[1:].lstrip("i").isdigit())
            if is_ipythons and name not in namespace and _first_use(code, name) == "LOAD_NAME":
                return True
    return False


def _first_use(code: CodeType, name: str) -> str:
    import dis

    return next((step.opname for step in dis.get_instructions(code) if step.argval == name), "")
