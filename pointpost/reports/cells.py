"""Code that is shown because it ran: the body of a `with page.cell():` block.

A page's cells, one after another, must be a program of their own, since its notebook holds nothing
else. So a name that a cell reads must come from an earlier cell, from one of the script's imports,
or be a plain number or word. The last two are written in above the code.
"""

import ast
import builtins
import inspect
import io
import symtable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from textwrap import dedent
from types import FrameType
from typing import Any, Self

from pointpost.common.errors import InputError

MISSING = object()


@dataclass
class Program:
    """What the cells so far have defined."""

    names: dict[str, Any] = field(default_factory=dict)


class Cell:
    """After its block, it has the `source` and what that `printed`."""

    def __init__(self, program: Program, frame: FrameType, done: Any = None) -> None:
        self.source = self.printed = ""
        self._program, self._frame, self._done = program, frame, done
        self._output = io.StringIO()
        self._redirection = redirect_stdout(self._output)

    def __enter__(self) -> Self:
        script, body = _script_and_body(self._frame)
        reads, self._writes = _reads_and_writes(body)
        self.source = "\n\n".join(filter(None, [*self._preamble(script, reads), body]))
        self._redirection.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        self._redirection.__exit__(None, None, None)
        if kind is None:
            self.printed = self._output.getvalue().rstrip()
            self._program.names |= {name: self._value(name) for name in self._writes}
            if self._done is not None:
                self._done(self)

    def _value(self, name: str) -> Any:
        return self._frame.f_locals.get(name, self._frame.f_globals.get(name, MISSING))

    def _preamble(self, script: ast.Module, reads: list[str]) -> tuple[str, str]:
        """The imports and the plain values that the code needs."""
        imports, known, wanted, settings = _imports(script), self._program.names, set(), []
        for name in reads:
            value = self._value(name)
            if value is MISSING or (name in known and _is_same(known[name], value)):
                continue
            if name in imports and name not in self._frame.f_locals.keys() - self._frame.f_globals:
                wanted.add(name)
            elif _is_plain(value):
                settings.append(f"{name} = {value!r}")
            else:
                raise InputError(
                    f"The cell at line {self._frame.f_lineno} of {self._frame.f_code.co_filename} "
                    f"reads {name}, which no earlier cell made. Make it in a cell, so that the "
                    "notebook has it too."
                )
            known[name] = value
        return "\n".join(line for n, line in imports.items() if n in wanted), "\n".join(settings)


def _script_and_body(frame: FrameType) -> tuple[ast.Module, str]:
    try:
        lines = inspect.findsource(frame)[0]
    except OSError:
        raise InputError("page.cell() shows its own source, so it must be in a file.") from None
    script = ast.parse("".join(lines))
    block = next(
        node
        for node in ast.walk(script)
        if isinstance(node, ast.With) and node.lineno <= frame.f_lineno < node.body[0].lineno
    )
    header = max(getattr(node, "end_lineno", 0) for item in block.items for node in ast.walk(item))
    return script, dedent("".join(lines[header : block.end_lineno])).strip("\n")


def _reads_and_writes(source: str) -> tuple[list[str], list[str]]:
    """The names that may be read before the code sets them, and those that it sets."""
    reads, writes = dict[str, None](), dict[str, None]()
    for statement in ast.parse(source).body:
        table = symtable.symtable(ast.unparse(statement), "cell", "exec")
        made = [s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()]
        used = _globals_read(table) - {*made, *_comprehension_names(statement)}
        if isinstance(statement, ast.Assign | ast.AugAssign):  # as in x = x + 1
            whole = statement if isinstance(statement, ast.AugAssign) else statement.value
            names = {node.id for node in ast.walk(whole) if isinstance(node, ast.Name)}
            used |= names & set(made) - _comprehension_names(statement)
        reads |= dict.fromkeys(sorted(used - writes.keys() - set(vars(builtins))))
        writes |= dict.fromkeys(set(made) - _comprehension_names(statement))
    return list(reads), list(writes)


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    own = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return own.union(*map(_globals_read, table.get_children()))


def _comprehension_names(statement: ast.stmt) -> set[str]:
    targets = [node.target for node in ast.walk(statement) if isinstance(node, ast.comprehension)]
    return {node.id for each in targets for node in ast.walk(each) if isinstance(node, ast.Name)}


def _imports(script: ast.Module) -> dict[str, str]:
    """By the name that it binds, each of the script's imports as a statement of its own."""
    found = {}
    for node in script.body:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else []:
            start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            found[alias.asname or alias.name.split(".")[0]] = f"{start}import {ast.unparse(alias)}"
    return found


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (_is_plain(one) and _is_plain(other) and one == other)


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return type(value) in (bool, int, float, str)
