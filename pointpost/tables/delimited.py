"""Text files: the encoding, the separator, and then the cells."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pointpost.common.errors import InputError
from pointpost.tables.grid import Grid, Record
from pointpost.tables.reading import COMMA, ENCODING, POINT, Reading
from pointpost.tables.spelling import is_number, is_word
from pointpost.tables.table import shown

# A few accents cannot tell the Windows code pages apart, so the Western one stands for them all.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
ENCODING_SAMPLE = 2**24  # bytes; detection holds several copies of what it is given
HEAD = 200  # lines that show the separator, and hold any title
SEPARATORS = "\t;|,"  # a full tie goes to the first: commas are the likeliest inside a cell
ONE_COLUMN = "\x1f"  # a separator that no file uses
CONTROL = re.compile("[\x00-\x08\x0e-\x1a]")
BINARY_SHARE = 0.05  # of control characters; stray ones in real text are far rarer


def read_delimited(path: Path, reading: Reading) -> Grid:
    """The cells of a CSV, TSV or text file."""
    encoding = reading.encoding or _encoding(path)
    grid = Grid(path.name)
    if not reading.encoding and not encoding.startswith("utf"):
        grid.caveat = (
            f"The file is not UTF-8 and was read as {encoding}. "
            f"If letters look wrong, name its encoding, as in {ENCODING}."
        )
        grid.notes.append(grid.caveat)
    try:
        with path.open(encoding=encoding) as file:
            head = list(islice(file, HEAD))
            _refuse_binary(path, "".join(head))
            declared = re.match(r'\ufeff?"?sep=(.)"?\1*$', head[0]) if head else None
            grid.separator = declared[1] if declared else _separator(path.name, head, reading)
            file.seek(0)
            records = _records(path.name, file, grid.separator)
            if declared:
                file.readline()
                records = ((line + 1, cells) for line, cells in records)
                grid.notes.append("Line 1 names the separator and was skipped.")
            grid.add_records(islice(records, HEAD))
            if grid.height < HEAD or not _add_regular_rest(grid, path, encoding):
                grid.add_records(records)
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {encoding} text throughout. "
            f"Save it as CSV UTF-8, or name its encoding, as in {ENCODING}."
        ) from None
    return grid


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(ENCODING_SAMPLE)
    if len(sample) == ENCODING_SAMPLE:
        sample = sample[: sample.rfind(b"\n")]  # not in the middle of a character
    # Scores of how much the text looks like prose misjudge tables: they can prefer a garbled
    # reading of valid UTF-8. Scoring one character leaves the choice to which encodings fit.
    match = charset_normalizer.from_bytes(
        sample,
        cp_isolation=ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        _refuse_binary(path, sample.decode("ascii", "replace"))
        raise InputError(
            f"{path.name} is text in an encoding other than UTF-8 or Windows Western. "
            f"Save it as CSV UTF-8, or name its encoding, as in {ENCODING}."
        )
    return match.encoding


def _refuse_binary(path: Path, text: str) -> None:
    if len(CONTROL.findall(text)) > BINARY_SHARE * len(text):
        raise InputError(
            f"{path.name} is not a CSV, TSV, Excel or Parquet file. "
            'If it is text, name its encoding, as in encoding="utf-16-le" or --encoding utf-16-le.'
        )


def _separator(source: str, head: list[str], reading: Reading) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    lines = [line for line in head if line.strip() and not line.startswith(("#", "```"))]
    if _one_number_a_line(source, [line.strip("\ufeff \n") for line in lines], reading):
        return ONE_COLUMN
    cut = {each: [_cells(line, each) for line in lines] for each in SEPARATORS + " "}
    best = max(SEPARATORS, key=lambda each: (_agreeing(cut[each]), _in_numbers(cut[each])))
    agreeing, uncut = _agreeing(cut[best]), sum(len(row) == 1 for row in cut[best])
    if agreeing > 1 and (agreeing >= uncut or len(cut[best][-1]) > 1):
        return best
    # Spaces also occur inside labels, so they separate only where there are numbers to separate.
    spaced = cut[" "]
    with_numbers = sum(len(row) > 1 and any(map(is_number, row)) for row in spaced)
    if min(_agreeing(spaced), with_numbers + 1) > len(lines) / 2 and len(spaced[0]) > 1:
        return " "
    quoted = any(f'"{best}' in line for line in lines)
    return best if agreeing > uncut or quoted else ONE_COLUMN


def _cells(line: str, separator: str) -> list[str]:
    """The cells of one line; none if its quotation marks do not fit this separator."""
    try:
        return next(_records("", [line.strip(" \n")], separator))[1]
    except InputError:
        return []


def _agreeing(rows: list[list[str]]) -> int:
    """The most rows that have one length, other than a single cell."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _in_numbers(rows: list[list[str]]) -> int:
    """How many characters end up in cells that are numbers."""
    return sum(len(cell) for row in rows for cell in row if is_number(cell))


def _one_number_a_line(source: str, lines: list[str], reading: Reading) -> bool:
    """Whether the lines are one column of numbers such as 1,5, in spite of their commas."""
    start = next((at for at, line in enumerate(lines) if is_number(line)), len(lines))
    above, body = lines[:start], lines[start:]
    with_comma = [line for line in body if "," in line and is_number(line)]
    if not with_comma or any(is_word(line) and "," in line for line in body):
        return False
    if reading.decimal == ",":
        return not any(separator in line for line in lines for separator in "\t;|")
    if above and not any(separator in above[-1] for separator in SEPARATORS):
        return True
    if above and ", " not in above[-1]:  # "length, cm" may well be one name
        return False
    if len(with_comma) < len(body):
        return True
    if reading.decimal is None:
        raise InputError(
            f"{source}: {shown(with_comma[0])} could be two columns, or one number with a decimal "
            f"comma. Pass {POINT} for two columns, or {COMMA} for one."
        )
    return False


def _records(source: str, lines: Iterable[str], separator: str) -> Iterator[Record]:
    """Each row with the line that it starts on. A quoted cell may span lines."""
    padding = re.compile(f'(?<=") +(?={re.escape(separator)}|$)|^\ufeff|\0| +$')
    cleaned = (padding.sub("", line) if _is_padded(line) else line for line in lines)
    # Without `strict`, a quotation mark left open would swallow the rows below it.
    reader = csv.reader(cleaned, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line}: a quotation mark is misplaced or never closed ({error})."
        ) from None


def _is_padded(line: str) -> bool:
    """A quick test that spares most lines the regular expression."""
    return '" ' in line or "\0" in line or "\ufeff" in line or line.endswith((" ", " \n"))


def _add_regular_rest(grid: Grid, path: Path, encoding: str) -> bool:
    """Add the rows below the head with pyarrow, which is ten times as fast as `csv`.

    It knows no line numbers and no ragged rows, so it declines unless each line is one full row.
    """
    lines, width = grid.lines, int(grid.lengths.max())
    if grid.separator == " " or width == 0 or lines[-1] - lines[0] != len(lines) - 1:
        return False
    names = [str(position) for position in range(width)]
    line = int(lines[-1]) + 1
    trial = replace(grid, blocks=list(grid.blocks))
    try:
        with path.open("rb") as file:
            for batch in pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    skip_rows=line - 1, column_names=names, encoding=encoding, use_threads=False
                ),
                pyarrow.csv.ParseOptions(delimiter=grid.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ):
                if any(_needs_care(column) for column in batch.columns):
                    return False
                count = batch.num_rows
                trial.add_block(batch.columns, np.arange(line, line + count), np.full(count, width))
                line += count
    except pa.ArrowInvalid:
        return False
    grid.blocks, grid.height = trial.blocks, trial.height
    return True


def _needs_care(cells: pa.Array) -> bool:
    """Whether any cell holds a line break, a quotation mark or a NUL."""
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "")[0].as_py()
    return any(character in joined for character in '\n\r"\0')
