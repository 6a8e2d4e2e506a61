"""Every kind of `data` that a user may pass, as a `Table`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from pointpost.core.errors import InputError, unknown
from pointpost.tables.delimited import read_delimited
from pointpost.tables.grid import Grid
from pointpost.tables.layout import lay_out
from pointpost.tables.reading import Reading
from pointpost.tables.spelling import cell_text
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
            return _read_parquet(path)
        return lay_out(read_delimited(path, reading), reading)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except (OSError, CalamineError, pa.ArrowException) as error:
        raise InputError(f"{path.name} cannot be read: {error}") from None


def _refuse_sheet(source: str, reading: Reading) -> None:
    if reading.sheet is not None:
        raise InputError(f"Sheet {reading.sheet!r} was asked for, but {source} is not a workbook.")


def _read_parquet(path: Path) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
        return _from_frame(path.name, file.read().to_pandas())


def _read_sheet(path: Path, reading: Reading) -> Grid:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        name = _sheet_name(path.name, book, reading.sheet)
        grid = Grid(path.name if len(book.sheet_names) == 1 else f"{path.name} (sheet {name!r})")
        sheet = book.get_sheet_by_name(name)
        check_size(grid.source, sheet.height, sheet.width)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid.add_records(
        (number, [cell_text(getattr(cell, "value", cell), reading.decimal) for cell in row])
        for number, row in enumerate(rows, 1)
    )
    return grid


def _sheet_name(source: str, book: CalamineWorkbook, wanted: str | int | None) -> str:
    names = book.sheet_names
    if wanted is None:
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        in_use = [name for name in visible if book.get_sheet_by_name(name).start is not None]
        if not in_use:
            raise InputError(f"{source} is empty.")
        if len(in_use) > 1:
            raise InputError(
                f"{source} has several sheets: {listed(in_use)}. "
                f'Choose one, as in sheet="{in_use[0]}" or --sheet "{in_use[0]}".'
            )
        return in_use[0]
    for name in names:
        if folded(name) == folded(str(wanted)):
            return name
    if str(wanted).isdecimal() and int(wanted) < len(names):
        return names[int(wanted)]
    raise InputError(f"{source}: {unknown('sheet', wanted, names)}")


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
