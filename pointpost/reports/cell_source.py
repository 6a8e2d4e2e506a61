"""The source of a `with` block that is about to run, and the names that it reads and sets."""

import ast
import dis
import linecache
import tokenize
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType

from pointpost.common.errors import InputError

READING = ("LOAD_NAME", "LOAD_GLOBAL", "DELETE_NAME")
WRITING = ("STORE_NAME", "STORE_GLOBAL", "DELETE_NAME")


@dataclass(frozen=True)
class Block:
    place: str  # the subject of an error's sentence
    source: str
    reads: list[str]  # before it sets them
    writes: list[str]
    imports: list[tuple[str, str]]  # the script's, as (the name bound, a statement of its own)


def read_block(frame: FrameType) -> Block:
    """The block whose `with` line the frame is running."""
    place = f"The cell at line {frame.f_lineno} of {frame.f_code.co_filename}"
    lines = linecache.getlines(frame.f_code.co_filename, frame.f_globals)
    if not lines:
        raise InputError(f"{place} shows its own source, so it must be in a file or a notebook.")
    script, inside_strings = _parsed(tuple(lines))
    for node in ast.walk(script):
        if isinstance(node, ast.With) and node.lineno == frame.f_lineno < node.body[0].lineno:
            break
    else:
        raise InputError(f"{place} must be a `with` line, with its code on the lines below.")
    if len(node.items) > 1:
        raise InputError(f"{place} shares its `with` line. Move the rest into the block.")

    indent, body = node.body[0].col_offset, []
    for number in range(node.lineno + 1, (node.end_lineno or 0) + 1):
        line = lines[number - 1]
        if number not in inside_strings:
            line = line[min(indent, len(line) - len(line.lstrip(" \t"))) :]
        body.append(line)
    source = "".join(body).strip("\n")
    try:
        code = compile(source, "cell", "exec", dont_inherit=True)
    except SyntaxError as error:
        raise InputError(f"{place} could not run in a notebook: {error.msg}.") from None
    return Block(place, source, *_reads_and_writes(code), _imports(script))


@lru_cache(maxsize=1)  # a script's cells come one after another
def _parsed(lines: tuple[str, ...]) -> tuple[ast.Module, set[int]]:
    """The script, and the lines that start inside a string, whose indentation is part of it."""
    script, inside = ast.parse("".join(lines)), set[int]()
    for token in tokenize.generate_tokens(iter(lines).__next__):
        inside.update(range(token.start[0] + 1, token.end[0] + 1))
    for node in ast.walk(script):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):  # a docstring
            inside -= set(range(node.lineno, (node.end_lineno or 0) + 1))
    return script, inside


def _reads_and_writes(code: CodeType) -> tuple[list[str], list[str]]:
    """Bytecode has the names in the order of their use, and leaves out those of inner scopes."""
    reads, writes = list[str](), list[str]()
    for step in dis.get_instructions(code):
        if step.opname in READING and step.argval not in writes:
            reads.append(step.argval)
        if step.opname in WRITING:
            writes.append(step.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):  # a function, which may be called after any of the writes
            reads += [name for name in _reads_and_writes(inner)[0] if name not in writes]
    return [name for name in dict.fromkeys(reads) if not name.startswith("__")], writes


def _imports(script: ast.Module) -> list[tuple[str, str]]:
    found = []
    for node in script.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                name = alias.asname or alias.name.split(".")[0]
                found.append((name, f"{start}import {ast.unparse(alias)}"))
    return found
