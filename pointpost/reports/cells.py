"""Code that is shown because it ran: the body of a `with page.cell():` block.

A page's cells, one after another, must be a program of their own, since its notebook holds nothing
else. So a name that a cell reads must come from an earlier cell, be imported, or be a plain number
or word. The last two are written in above the code.
"""

import ast
import inspect
import io
import math
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from types import FrameType, FunctionType, TracebackType
from typing import Self

import numpy as np

from pointpost.common.errors import InputError
from pointpost.reports.cell_source import Block, read_block

MISSING = object()
CHANGED = object()  # stands for a value that was changed in place outside the cells


@dataclass
class Program:
    """What the cells so far have defined, as their notebook would have it."""

    values: dict[str, object] = field(default_factory=dict)
    fingerprints: dict[str, str | None] = field(default_factory=dict)
    functions: set[FunctionType] = field(default_factory=set)  # defined at the top of a cell

    def copy(self) -> Program:
        return Program(dict(self.values), dict(self.fingerprints), set(self.functions))

    def has(self, name: str, value: object) -> bool:
        known = self.values.get(name, MISSING)
        return known is value or (_is_plain(value) and _is_plain(known) and known == value)

    def remember_contents(self) -> None:
        self.fingerprints = {name: _fingerprint(value) for name, value in self.values.items()}

    def forget_what_changed(self) -> None:
        for name, fingerprint in self.fingerprints.items():
            if _fingerprint(self.values[name]) != fingerprint:
                self.values[name] = CHANGED


class Cell:
    """After its block, it has the `source` and what that `printed`."""

    def __init__(self, program: Program, done: Callable[[Cell], None] | None = None) -> None:
        self.source = self.printed = ""
        self._program, self._done = program, done
        self._output = io.StringIO()
        self._redirection = redirect_stdout(self._output)

    def __enter__(self) -> Self:
        frame = sys._getframe(1)
        self._block = read_block(frame)
        self._program.forget_what_changed()
        self._inputs = {name: _value(frame, name) for name in self._block.reads}
        self._preamble = self._supply(frame)
        self._redirection.__enter__()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._redirection.__exit__(kind, error, traceback)
        if kind is not None:
            return
        frame, program = sys._getframe(1), self._program
        made = {name: _value(frame, name) for name in self._block.writes}
        program.values |= {name: self._inputs[name] for name in self._preamble.names} | made
        program.functions |= {
            value
            for value in made.values()
            if isinstance(value, FunctionType) and value.__code__ in frame.f_code.co_consts
        }
        program.remember_contents()
        self._check_closures()
        parts = [self._preamble.imports, self._preamble.settings, [self._block.source]]
        self.source = "\n\n".join("\n".join(lines) for lines in parts if lines)
        self.printed = self._output.getvalue().rstrip()
        if self._done is not None:
            self._done(self)

    def _supply(self, frame: FrameType) -> Preamble:
        """The imports and the plain values that the code needs."""
        preamble = Preamble()
        for name, value in self._inputs.items():
            if value is MISSING or self._program.has(name, value):
                continue
            preamble.names.append(name)
            if statements := _imports(self._block, frame, name, value):
                preamble.imports += statements
            elif _is_plain(value):
                preamble.settings.append(f"{name} = {value!r}")
            elif name in self._program.values:
                raise InputError(
                    f"{self._block.place} reads {name}, which was changed or drawn from outside "
                    "the cells. Use a copy or another name there, so that the notebook agrees."
                )
            else:
                raise InputError(
                    f"{self._block.place} reads {name}, which no earlier cell made. Make it in a "
                    "cell, so that the notebook has it too."
                )
        order = [statement for _, statement in self._block.imports] + preamble.imports
        preamble.imports.sort(key=order.index)
        return preamble

    def _check_closures(self) -> None:
        """A function sees the names of the place that made it, and in a notebook the newest."""
        used = [name for name in self._inputs if name not in self._block.writes]
        for user in used:  # the list grows, as functions call others
            function = self._program.values.get(user)
            if not isinstance(function, FunctionType) or function not in self._program.functions:
                continue
            for name, value in _enclosed(function).items():
                if not self._program.has(name, value):
                    raise InputError(
                        f"{self._block.place} uses {user}, which would see another {name} in the "
                        f"notebook than it does here. Pass {name} as an argument, or rename it."
                    )
                if name not in used:
                    used.append(name)


@dataclass
class Preamble:
    """The lines above a cell's code, and the names that they define."""

    names: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)


def _value(frame: FrameType, name: str) -> object:
    return frame.f_locals.get(name, frame.f_globals.get(name, MISSING))


def _enclosed(function: FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not set yet
            found[name] = cell.cell_contents
    return found


def _imports(block: Block, frame: FrameType, name: str, value: object) -> list[str]:
    """The script's own statements or, as in a notebook, one that gives the same value."""
    written = [statement for bound, statement in block.imports if bound == name]
    if written and value is frame.f_globals.get(name):
        return written
    if inspect.ismodule(value):
        return [f"import {ast.unparse(_alias(value.__name__, name))}"]
    home, own_name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
    is_foreign = home not in ("__main__", frame.f_globals.get("__name__"))
    if callable(value) and is_foreign and getattr(sys.modules.get(home), own_name, None) is value:
        return [f"from {home} import {ast.unparse(_alias(own_name, name))}"]
    return []


def _alias(own_name: str, name: str) -> ast.alias:
    return ast.alias(own_name, None if name == own_name else name)


def _fingerprint(value: object) -> str | None:
    """The contents of what is commonly changed in place: a list, an array, a random generator."""
    import joblib

    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return str(joblib.hash(value))
    return repr(value) if _is_plain(value) else None


def _is_plain(value: object) -> bool:
    """Whether `repr` gives code for it."""
    if type(value) is tuple or type(value) is list:
        return all(map(_is_plain, value))
    if type(value) is dict:
        return all(map(_is_plain, value.items()))
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str)
