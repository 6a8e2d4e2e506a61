"""Every kind of `data` that a user may pass, as a `Table`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from pointpost.common.errors import InputError, unknown
from pointpost.tables.delimited import read_delimited
from pointpost.tables.grid import MARGIN, Grid
from pointpost.tables.layout import lay_out
from pointpost.tables.reading import Reading
from pointpost.tables.spelling import cell_text, is_word
from pointpost.tables.summaries import typed_summary_rows
from pointpost.tables.table import Table, by_name, check_size, default_names, folded, listed, tidy

# A file's first bytes say what it is more reliably than its name.
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_MAGIC = b"PAR1"
OTHER_FORMATS = {".json", ".jsonl", ".xml", ".html", ".htm", ".pdf", ".gz", ".zip"}
ROW_NUMBER_NAMES = ("", "Unnamed: 0", "...1")  # as written by R and pandas, or read back by them


def load(data: object, reading: Reading) -> Table:
    """The table in a file or in memory, without its row numbers."""
    if isinstance(data, str | os.PathLike):
        table = _from_file(Path(os.path.expanduser(data)), reading)
    else:
        _refuse_sheet("the data", reading)
        table = _from_memory(data)
    if not table.columns or not len(table.index):
        raise InputError(f"{table.source} has no rows of data.")
    check_size(table.source, len(table.index), 1)
    _drop_row_numbers(table)
    return table


def _from_file(path: Path, reading: Reading) -> Table:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file inside it.")
        with path.open("rb") as file:
            magic = file.read(len(PARQUET_MAGIC))
        if path.suffix.lower() in OTHER_FORMATS:
            raise InputError(f"{path.name} is not a CSV, TSV, Excel or Parquet file.")
        if magic in WORKBOOK_MAGIC:
            return lay_out(_read_sheet(path, reading), reading)
        _refuse_sheet(path.name, reading)
        if magic == PARQUET_MAGIC and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
            return _read_parquet(path, reading)
        return lay_out(read_delimited(path, reading), reading)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except (OSError, CalamineError, pa.ArrowException) as error:
        raise InputError(f"{path.name} cannot be read: {error}") from None


def _refuse_sheet(source: str, reading: Reading) -> None:
    if reading.sheet is not None:
        raise InputError(f"Sheet {reading.sheet!r} was asked for, but {source} is not a workbook.")


def _read_parquet(path: Path, reading: Reading) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
        frame: pd.DataFrame = file.read().to_pandas()
    table = _from_frame(path.name, frame)
    summaries = typed_summary_rows(table, reading)
    if summaries.any():
        table.columns = {name: cells[~summaries] for name, cells in table.columns.items()}
        table.index = table.index[~summaries]
    return table


def _read_sheet(path: Path, reading: Reading) -> Grid:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if reading.sheet is None:
            name = _only_sheet(path.name, book)
        else:
            name = _named_sheet(path.name, book.sheet_names, reading.sheet)
        grid = Grid(path.name)
        if len(book.sheet_names) > 1:
            grid.source += f" (sheet {name!r})"
            grid.notes.append(f"Of {len(book.sheet_names)} sheets, {name!r} was read.")
        sheet = _sheet(book, name)
        check_size(grid.source, sheet.height - MARGIN, sheet.width)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # An error such as #DIV/0! is kept by its name, or it would pass for an empty cell.
    grid.add_records(
        (number, [cell_text(getattr(cell, "value", cell), reading.decimal) for cell in row])
        for number, row in enumerate(rows, 1)
    )
    return grid


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _only_sheet(source: str, book: CalamineWorkbook) -> str:
    """The one visible sheet that holds a table."""
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(visible) == 1:
        return visible[0]
    tops = {name: _sheet(book, name).to_python(nrows=MARGIN) for name in visible}
    in_use = [name for name, rows in tops.items() if rows]
    tables = [name for name in in_use if not _is_prose(tops[name])] or in_use
    if not tables:
        raise InputError(f"{source} is empty.")
    if len(tables) > 1:
        raise InputError(
            f"{source} has several sheets: {listed(tables)}. "
            f'Choose one, as in sheet="{tables[0]}" or --sheet "{tables[0]}".'
        )
    return tables[0]


def _is_prose(rows: list[list[Any]]) -> bool:
    """Whether a sheet is one column of texts that all differ, as a page of remarks is."""
    cells = [row[0] for row in rows if row[0] != ""]
    words = {cell for cell in cells if isinstance(cell, str) and is_word(cell)}
    return len(rows[0]) == 1 and len(words) == len(cells)


def _named_sheet(source: str, names: list[str], wanted: str | int) -> str:
    """The sheet of that name or position. From a command line, a position arrives as text."""
    text = str(wanted)
    by_position = [names[int(text)]] if text.isdecimal() and int(text) < len(names) else []
    by_title = [name for name in names if folded(name) == folded(text)]
    found = by_position + by_title if isinstance(wanted, int) else by_title + by_position
    if not found:
        raise InputError(f"{source}: {unknown('sheet', wanted, names)}")
    return found[0]


def _from_memory(data: Any) -> Table:
    if isinstance(data, pd.DataFrame):
        return _from_frame("the DataFrame", data)
    if isinstance(data, pd.Series):
        table = _from_frame("the Series", data.to_frame("y" if data.name is None else data.name))
        table.named = data.name is not None
        return table
    if isinstance(data, Mapping):
        columns = {name: [cells] if np.isscalar(cells) else cells for name, cells in data.items()}
        try:
            return _from_frame("the data", pd.DataFrame(columns))
        except (ValueError, TypeError) as error:
            raise InputError(f"The columns must be lists of one length: {error}.") from None
    if not isinstance(data, list | tuple | range) and not hasattr(data, "__array__"):
        raise InputError(
            "data must be a path, a DataFrame, a dict of columns or an array, "
            f"not {type(data).__name__}."
        )
    return _from_array(data)


def _from_array(data: Any) -> Table:
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.array(None), data.data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("The rows of the data differ in length.") from None
    if array.dtype.kind == "U":
        array = np.asarray(data, dtype=object)  # NumPy would spell a NaN among labels as "nan"
    if array.dtype.names or (array.ndim == 1 and len(array) and isinstance(array[0], Mapping)):
        return _from_frame("the data", pd.DataFrame(data))
    if array.ndim not in (1, 2):
        raise InputError(f"The data must have 1 or 2 dimensions, not the shape {array.shape}.")
    columns = [array] if array.ndim == 1 else list(array.T)
    named = dict(zip(default_names(len(columns)), columns, strict=True))
    return Table("the data", named, pd.RangeIndex(len(array)), named=False)


def _from_frame(source: str, frame: pd.DataFrame) -> Table:
    names = [tidy(" ".join(map(str, n)) if isinstance(n, tuple) else str(n)) for n in frame.columns]
    columns, repeated = by_name(names, [column for _, column in frame.items()])
    return Table(source, columns, frame.index, repeated=repeated)


def _drop_row_numbers(table: Table) -> None:
    """Set aside a nameless first column of row numbers or row names."""
    name = next(iter(table.columns))
    if name not in ROW_NUMBER_NAMES:
        return
    cells = table.columns[name]
    labels = cells.astype(str) if isinstance(cells, pd.Series) else cells.to_pandas()
    fractions = labels.str.fullmatch(r"-?\d*[.,]\d+").any()
    if len(table.columns) > 1 and labels.is_unique and not fractions:
        del table.columns[name]
        table.notes.append("Skipped the first column, which only numbers or names the rows.")
    elif not name:
        table.columns = {key or "column 1": column for key, column in table.columns.items()}
