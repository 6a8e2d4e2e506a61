"""Tables on their way back to the user."""

import codecs
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pointpost.tables.rows import COUNT, Needs, Rows, Schema
from pointpost.tables.table import Text

FORMULA = "^([-=+@\t\r])"  # a spreadsheet runs a cell that starts with one of these


def to_frame(schema: Schema, rows: Rows, needs: Needs) -> pd.DataFrame:
    """The checked data with its labels and levels restored: the features, then the response."""
    columns: dict[str, Any] = {}
    start = 0
    for name in schema.features:
        levels = schema.levels.get(name)
        width = 1 if levels is None or needs.features == "group" else len(levels) - 1
        block = rows.x[:, start : start + width]
        start += width
        if levels is None:
            columns[name] = block[:, 0].astype(float if needs.trials is None else int)
        elif needs.features == "group":
            columns[name] = np.array(levels)[block[:, 0].astype(int)]
        else:
            columns[name] = np.array(levels)[(block @ np.arange(1, len(levels))).astype(int)]
    if schema.response is not None and schema.classes:
        columns[schema.response] = np.array(schema.classes)[rows.y.astype(int)]
    elif schema.response is not None:
        columns[schema.response] = rows.y.astype(int if needs.response == COUNT else float)
    return pd.DataFrame(columns)


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """`frame` without its index, as UTF-8 CSV in which no text can run as a formula."""
    names = _inert(pa.array([str(name) for name in frame.columns], pa.string())).to_pylist()
    table = pa.table([_cells(column) for _, column in frame.items()], names=names)
    sink = pa.BufferOutputStream()
    sink.write(codecs.BOM_UTF8)  # without it, Excel assumes the system's code page
    pyarrow.csv.write_csv(table, sink)
    return bytes(sink.getvalue())


def _cells(column: pd.Series) -> pa.Array:
    column = column.infer_objects()
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    return _inert(pa.array(column.astype("str"), pa.string(), from_pandas=True))


def _inert(text: Text) -> Text:
    """An apostrophe in front is how spreadsheets mark a cell as text."""
    return pc.replace_substring_regex(text, FORMULA, r"'\1", max_replacements=1)
