"""The basic forms of the most used magics, which need no IPython. Everything else goes to IPython."""

from __future__ import annotations

import _ast
import os
import re
import sys
import time
from collections.abc import Callable
from typing import Any

from . import compiler, environment, ipython, programs
from .ipython import UsageError

_LINE = re.compile(r"(\s*(?:[\w.,\s]+=\s*)?)([!%])(\S.*|\s+\S.*)")
# Python rejects these lines, and IPython does not: help, a magic without its %, a pasted prompt, and autocall.
_IPYTHON_ONLY = re.compile(
    r"\s*\?.*|[^#]*\?\s*|(pip|conda|cd|ls|cat|mkdir|rm|cp|mv|run|load_ext|matplotlib|time|timeit|env|history)\s+[^=\s].*|(>>>|In \[\d+\]:) .*|[,;/]\w.*"
)
_THIS_MODULE = "__import__('sys').modules['sandhub_kernel.magics']"


def parse(source: str, name: str) -> _ast.Module:
    """Parses a cell that is not plain Python. Only lines that Python rejects are rewritten, so strings stay as they are."""
    source = _without_indentation(source)
    try:
        return parse_own(source, name)
    except SyntaxError as error:
        line = "".join(source.splitlines()[(error.lineno or 1) - 1 :][:1])
        if _IPYTHON_ONLY.fullmatch(line):
            ipython.require(repr(line.strip()[:80]))
        elif not ipython.shell:
            raise
    leading_blanks = re.match(r"(\s*\n)?", source)[0].count("\n")  # type: ignore[index]
    return compiler.parse("\n" * leading_blanks + ipython.shell.transform_cell(source), name)


def _without_indentation(source: str) -> str:
    """Removes the indentation of the first line of code from each line that has it."""
    first = re.search(r"^([ \t]*)[^\s#]", source, re.MULTILINE)
    return re.sub(f"^{first[1]}", "", source, flags=re.MULTILINE) if first and first[1] else source


def parse_own(source: str, name: str) -> _ast.Module:
    lines = source.replace("\r\n", "\n").split("\n")
    first = next((i for i, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    if lines[first].startswith("%%"):
        body = "\n".join(lines[first + 1 :])
        return compiler.parse("\n" * first + f"{_THIS_MODULE}.cell_magic({lines[first][2:]!r}, {body!r}, {first + 1})", name)
    while True:
        try:
            return compiler.parse("\n".join(lines), name)
        except SyntaxError as error:
            at = (error.lineno or 0) - 1
            found = _LINE.fullmatch(lines[at]) if 0 <= at < len(lines) else None
            if not found:
                raise
        lead, kind, rest = found.groups()
        following = at + 1
        while rest.endswith("\\") and following < len(lines):
            rest = rest[:-1] + lines[following]
            lines[following] = ""
            following += 1
        call = f"shell({rest!r}, {'=' in lead})" if kind == "!" else f"line_magic({rest!r}, {at})"
        lines[at] = f"{lead}{_THIS_MODULE}.{call}"


def _caller() -> Any:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return frame


def _frame_variables(frame: Any) -> dict[str, Any]:
    """Returns a frame's variables. Inside a function the result is a copy, so assignments to it are lost."""
    names: dict[str, Any] = frame.f_globals
    return names if frame.f_locals is names else {**names, **frame.f_locals}


def _expand(text: str) -> str:
    """Expands {expression} and $name if Python defines them, and leaves the rest to the shell."""
    frame = _caller()

    def value(found: re.Match[str]) -> str:
        names = _frame_variables(frame)
        if found[0].startswith("$$"):
            return found[0][1:]
        if found[2]:
            return str(names.get(found[2], found[0]))
        try:
            code = compile(found[1], "<magic>", "eval")
            return str(eval(code, names)) if set(code.co_names) & set(names) else found[0]
        except Exception:
            return found[0]

    return re.sub(r"(?<!\$)\{([^{}]+)\}|\$?\$([A-Za-z]\w*)", value, text)


def _run(command: list[str], capture: bool = False, check: bool = False) -> list[str] | None:
    ended = programs.run(command, capture)
    _caller().f_globals["_exit_code"] = ended.returncode
    if check and ended.returncode:
        raise UsageError(f"the command ended with exit code {ended.returncode}")
    return ended.stdout.decode(errors="replace").splitlines() if capture else None


def shell(command: str, capture: bool) -> list[str] | None:
    if command.startswith("!"):  # !! gives the output as the cell's value
        return shell(command[1:], capture=True)
    lines = _run(["bash", "-c", _expand(command)], capture)
    if lines is not None and ipython.load_if_installed():
        return sys.modules["IPython.utils.text"].SList(lines)  # type: ignore[no-any-return]
    return lines


def _pip(arguments: str, _: int) -> None:
    _run(["bash", "-c", '"$0" -m pip ' + _expand(arguments), sys.executable], check=True)


def _cd(path: str, _: int) -> None:
    path = _expand(path).strip("'\"") or "~"
    before = os.getcwd()
    os.chdir(os.environ.get("OLDPWD", before) if path == "-" else os.path.expanduser(path))
    os.environ.update(OLDPWD=before, PWD=os.getcwd())
    print(os.getcwd())


def _env(setting: str, _: int) -> object:
    if not setting:
        return dict(os.environ)
    name, *value = re.split(r"\s*=\s*|\s+", _expand(setting), maxsplit=1)
    if value:
        os.environ[name] = value[0]
        print(f"env: {name}={value[0]}")
        return None
    if name not in os.environ:
        raise UsageError(f"the environment variable {name} is not set")
    return os.environ[name]


def _duration(seconds: float) -> str:
    scale, unit = next((pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / scale:.3g} {unit}"


def _time(code: str, line: int) -> object:
    frame = _caller()
    names = _frame_variables(frame)
    wall = time.perf_counter()
    cpu = time.process_time()
    value = compiler.evaluate(compiler.compile_cell("\n" * line + code, frame.f_code.co_filename, parse), names)
    print(f"CPU time: {_duration(time.process_time() - cpu)}\nWall time: {_duration(time.perf_counter() - wall)}")
    return value


def _timeit(line: str, _: int, body: str | None = None) -> None:
    """Times the code that follows the options -n and -r. If there is a body, that is timed, and the line is its setup."""
    import ast
    import timeit

    options = {"n": 0, "r": 3}
    while option := re.match(r"-([nr])\s*([1-9]\d*)\s*", line):
        options[option[1]] = int(option[2])
        line = line[option.end() :]
    code = line if body is None else body
    setup = "" if body is None else line
    code, setup = (ast.unparse(parse(part, "<timeit>")) or "pass" for part in (code, setup))
    timer = timeit.Timer(code, setup, globals=_frame_variables(_caller()))
    loops = options["n"] or timer.autorange()[0]
    runs = options["r"]
    print(f"{_duration(min(timer.repeat(runs, loops)) / loops)} per loop (best of {runs} runs, {loops} loops each)")


_LINE_MAGICS: dict[str, Callable[[str, int], object]] = {
    "pip": _pip,
    "cd": _cd,
    "pwd": lambda *_: os.getcwd(),
    "env": _env,
    "time": _time,
    "timeit": _timeit,
    "matplotlib": lambda *_: environment.use_inline_figures(),
}


def _has_other_options(name: str, arguments: str) -> bool:
    """Returns whether a magic's arguments start with an option that only IPython knows."""
    if name == "timeit":
        arguments = re.sub(r"^(-[nr]\s*\d+\s*)+", "", arguments)
    own = {"pip": "-", "matplotlib": "-", "writefile": "-a ", "bash": "-s", "sh": "-s"}.get(name)
    return bool(re.match(r"--?[a-zA-Z]", arguments)) and not (own and arguments.startswith(own))


def _run_in_ipython(method: str, what: str, *arguments: str) -> object:
    """Calls from the cell's own frame, which is where IPython looks for variables."""
    frame = _caller()
    call = getattr(ipython.require(what), method)
    return eval(
        "__call(*__arguments)", frame.f_globals, {**({} if frame.f_locals is frame.f_globals else frame.f_locals), "__call": call, "__arguments": arguments}
    )


def line_magic(text: str, line: int) -> object:
    name, _, rest = text.strip().partition(" ")
    rest = rest.strip()
    if name.endswith("?"):
        return _run_in_ipython("run_line_magic", "help", "pinfo", "%" + name.rstrip("?"))
    if name not in _LINE_MAGICS or _has_other_options(name, rest):
        return _run_in_ipython("run_line_magic", f"%{text.strip()[:80]}", name, rest)
    return _LINE_MAGICS[name](rest, line)


def cell_magic(text: str, body: str, line: int) -> object:
    name, _, rest = text.strip().partition(" ")
    rest = rest.strip()
    if name not in ("time", "timeit", "bash", "sh", "writefile") or _has_other_options(name, rest):
        return _run_in_ipython("run_cell_magic", f"%%{text.strip()[:80]}", name, rest, body if body.endswith("\n") else body + "\n")
    if name == "time":
        return _time(body, line)
    if name == "timeit":
        _timeit(rest, line, body)
    elif name == "writefile":
        _write_file(rest, body)
    else:
        import shlex

        _run([name, "-c", body, name, *shlex.split(_expand(rest))[1:]], check=True)
    return None


def _write_file(arguments: str, body: str) -> None:
    appends = arguments.startswith("-a ")
    path = os.path.expanduser(_expand(arguments.removeprefix("-a ")).strip().strip("'\""))
    if not path:
        raise UsageError("%%writefile needs the name of a file")
    verb = "Writing" if not os.path.exists(path) else "Appending to" if appends else "Overwriting"
    with open(path, "a" if appends else "w", encoding="utf-8") as file:
        file.write(body if body.endswith("\n") else body + "\n")
    print(verb, path)
