"""Reports what Python's parser finds in a piece of source, without running it. The input and the output are JSON."""

from __future__ import annotations

import ast
import html.parser
import itertools
import json
import keyword
import os
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

# Comments and template tags, which may come before the first HTML tag or CSS rule.
_PREAMBLE = re.compile(r"(\s|#[ #].*|//.*|/\*(?s:.*?)\*/|\{[%#{].*?[%#}]\})*")
_SELECTOR = r"(:[\w-]+\(|\[[^\n\]]*\]|,\r?\n|[\w.#*:>+~,) \t-])+"
_CSS_RULE = re.compile(r"@(import|charset|media|font-face|keyframes|supports|layer|tailwind)[\s{]|" + _SELECTOR + r"\s*\{\s*(/\*.*?\*/\s*)?[\w-]+\s*:[^{}]*\}")
_MAX_DIRECTORIES = 5000


class _TagFinder(html.parser.HTMLParser):
    """Records whether a text contains a tag or a doctype."""

    found = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.found = True

    def handle_decl(self, decl: str) -> None:
        self.found = True


def _is_markup(source: str) -> bool:
    start = _PREAMBLE.sub("", source[:4000].removeprefix("\ufeff"), count=1)
    if not start.startswith("<"):
        return bool(_CSS_RULE.match(start)) and not keyword.iskeyword(start.split()[0])
    finder = _TagFinder()
    finder.feed(start)
    return finder.found


def _parse(source: str, cell: bool) -> ast.Module:
    if cell:
        sys.path.append(os.path.dirname(__file__))
        from sandhub_kernel import magics

        return magics.parse(source, "<cell>")
    tree = ast.parse(source)
    compile(tree, "<file>", "exec", dont_inherit=True)  # only compiling finds a return outside a function
    return tree


def _contains_module(directory: str, module: str) -> bool:
    path = os.path.join(directory, module)
    return os.path.isfile(path + ".py") or any(name.endswith(".py") for _, files in _directories(path) for name in files)


def _directories(top: str) -> Iterator[tuple[str, list[str]]]:
    for directory, subdirectories, files in itertools.islice(os.walk(top), _MAX_DIRECTORIES):
        subdirectories[:] = [name for name in subdirectories if name[0] != "." and name not in ("node_modules", "site-packages")]
        yield directory, files


def _imports(tree: ast.Module, search_path: set[str], suspects: list[str]) -> list[dict[str, Any]]:
    found: list[tuple[str, list[str]]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [(alias.name, []) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found.append(("." * node.level + (node.module or ""), [alias.name for alias in node.names]))

    def local(module: str) -> bool:
        top = module.partition(".")[0]
        elsewhere = (directory for directory, files in _directories(".") if "__init__.py" not in files) if top in suspects else ()
        return not top or any(_contains_module(directory, top) for directory in itertools.chain(search_path, elsewhere))

    return [{"module": module, "names": names, "local": local(module)} for module, names in found]


def survey(source: str, filename: str, cell: bool, suspects: list[str] | None) -> dict[str, Any]:
    try:
        tree = _parse(source.removeprefix("\ufeff"), cell)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        problem = getattr(error, "msg", None) or repr(error)
        return {"problem": problem, "line": getattr(error, "lineno", None) or 1, "markup": _is_markup(source)}
    statements = sum(isinstance(node, ast.stmt) and not hasattr(node, "body") for node in ast.walk(tree))
    return {"statements": statements, "imports": _imports(tree, {".", os.path.dirname(filename) or "."}, suspects or [])}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    json.dump(survey(**json.load(sys.stdin.buffer)), sys.stdout)
