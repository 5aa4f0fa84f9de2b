"""Says what Python's parser finds in a piece of source, without running it. The input and the output are JSON."""

from __future__ import annotations

import ast
import html.parser
import json
import os
import re
import sys
import warnings
from typing import Any

_CSS_RULE = re.compile(r"(/\*.*?\*/\s*)*(@(import|charset|media|font-face)\b|[\w.#*:\[][^{}=(\n]*\s*\{\s*[\w-]+\s*:[^{}]*\})", re.DOTALL)


class _Opening(html.parser.HTMLParser):
    """Notes whether a text holds a tag or a doctype."""

    found = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.found = True

    def handle_decl(self, decl: str) -> None:
        self.found = True


def _is_markup(source: str) -> bool:
    start = source.lstrip()[:4000]
    if not start.startswith("<"):
        return bool(_CSS_RULE.match(start))
    opening = _Opening()
    opening.feed(start)
    return opening.found


def _parse(source: str, cell: bool) -> ast.Module:
    if cell:
        sys.path.append(os.path.dirname(__file__))
        from sandhub_kernel import magics

        return magics.parse(source, "<cell>")
    tree = ast.parse(source)
    compile(tree, "<file>", "exec", dont_inherit=True)  # a stray return is found only here
    return tree


def _imports(tree: ast.Module, places: set[str]) -> list[dict[str, Any]]:
    found: list[tuple[str, list[str]]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [(alias.name, []) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found.append(("." * node.level + (node.module or ""), [alias.name for alias in node.names]))

    def local(module: str) -> bool:
        paths = [os.path.join(place, module.partition(".")[0]) for place in places]
        return any(os.path.isfile(path + ".py") or os.path.isdir(path) for path in paths)

    return [{"module": module, "names": names, "local": local(module)} for module, names in found]


def survey(source: str, filename: str, cell: bool) -> dict[str, Any]:
    try:
        tree = _parse(source.removeprefix("\ufeff"), cell)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        problem = getattr(error, "msg", None) or repr(error)
        return {"problem": problem, "line": getattr(error, "lineno", None) or 1, "markup": _is_markup(source)}
    statements = sum(isinstance(node, ast.stmt) and not hasattr(node, "body") for node in ast.walk(tree))
    return {"statements": statements, "imports": _imports(tree, {".", os.path.dirname(filename) or "."})}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    json.dump(survey(**json.load(sys.stdin.buffer)), sys.stdout)
