"""From a user's data to the rows that a lesson needs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.tables import coding
from pointpost.tables.columns import Kind, complete, is_categorical, typed
from pointpost.tables.reading import DEFAULT, Reading
from pointpost.tables.rows import COUNT, Label, Needs, Rows, Schema, Support
from pointpost.tables.sources import load
from pointpost.tables.table import Table, check_size, first, folded, listed, shown

type Names = str | Iterable[object] | None

EXACT_INTEGERS = 2**53  # floats hold every whole number below this


def select(
    data: object,
    needs: Needs,
    *,
    response: object = None,
    features: Names = None,
    reading: Reading = DEFAULT,
) -> tuple[Schema, Rows]:
    """Read `data`, and check the columns that `needs` asks for."""
    table = load(data, reading)
    target, chosen = _choose(table, needs, response, features)
    kinds: dict[str, Kind] = {name: _feature_kind(table, name, needs) for name in chosen}
    if target is not None:
        kinds[target] = "numbers" if isinstance(needs.response, Support) else "either"
    check_size(table.source, len(table.index), len(chosen), used=True)
    table = complete(typed(table, kinds, reading), table, reading.missing)
    pa.default_memory_pool().release_unused()  # a large file's text, before `x` takes its place

    classes: tuple[Label, ...] = ()
    if target is not None and isinstance(needs.response, str):
        classes = coding.classes(table, target, needs.response)
    if needs.features == "group":
        levels = {n: tuple(map(str, coding.labels_of(table, n))) for n in chosen}
    else:
        levels = {n: coding.levels(table, n) for n in chosen if is_categorical(table.columns[n])}
    columns: list[str] = []
    for name in chosen:
        is_indicated = name in levels and needs.features != "group"
        columns += [f"{name}={level}" for level in levels[name][1:]] if is_indicated else [name]
    if len(set(columns)) < len(columns):
        clash = next(name for name in columns if columns.count(name) > 1)
        raise table.error(clash, "an indicator column has this name too. Rename one of them.")
    notes = tuple(table.notes)
    schema = Schema(
        table.source, target, classes, tuple(chosen), levels, tuple(columns), notes, table.dropped
    )
    return schema, _rows(table, schema, needs)


def encode(
    new_data: object, schema: Schema, needs: Needs, reading: Reading = DEFAULT
) -> tuple[Array, pd.Index]:
    """`x` for new rows, read as the fitted rows were, and their index."""
    table = _like_fitted(new_data, replace(schema, response=None), reading)
    from_file = not table.has_nulls
    return _x(table, schema, needs), pd.RangeIndex(len(table.index)) if from_file else table.index


def encode_rows(new_data: object, schema: Schema, needs: Needs, reading: Reading = DEFAULT) -> Rows:
    """New rows with their response, read as the fitted rows were."""
    return _rows(_like_fitted(new_data, schema, reading), schema, needs)


def read_frame(
    data: object, reading: Reading = DEFAULT, columns: Names = None
) -> tuple[Schema, pd.DataFrame]:
    """The cleaned table, with numbers as numbers and text as text.

    Columns that come with a type, as a DataFrame's do, keep it.
    """
    raw = load(data, reading)
    names = _find_all(raw, raw.columns if columns is None else columns)
    check_size(raw.source, len(raw.index), len(names), used=True)
    own = {name: raw.columns[name] for name in names if isinstance(raw.columns[name], pd.Series)}
    table = typed(raw, {name: "verbatim" for name in names if name not in own}, reading)
    table.columns = {n: own[n].array if n in own else table.columns[n] for n in names}
    gappy = [name for name in names if name not in own and pd.isna(table.columns[name]).any()]
    table = complete(table, raw, reading.missing)
    frame = pd.DataFrame(table.columns)
    for name, column in table.columns.items():
        if name in own:
            frame[name] = frame[name].astype(own[name].dtype)
        elif is_categorical(column):
            frame[name] = frame[name].astype(str)
        if frame[name].dtype.kind == "f":
            values = coding.numbers(table, name)  # refuses an infinity
            if name in gappy and (values % 1 == 0).all() and abs(values).max() < EXACT_INTEGERS:
                frame[name] = values.astype(np.int64)  # only their gaps had made them floats
    schema = Schema(table.source, features=tuple(names), columns=tuple(names))
    return replace(schema, notes=tuple(table.notes), dropped=table.dropped), frame


def read_like(data: object, fitted: pd.DataFrame, reading: Reading = DEFAULT) -> pd.DataFrame:
    """Those columns of `data` that `fitted` has too, under its names and of its kinds."""
    raw = load(data, reading)
    own = {folded(name): name for name in raw.columns}
    found = {str(name): own[folded(str(name))] for name in fitted if folded(str(name)) in own}
    found |= {name: name for name in found if name in raw.columns}
    if not found:
        raise InputError(f"{raw.source} has none of the columns {listed(list(fitted))}.")
    schema, frame = read_frame(data, replace(reading, missing="refuse"), list(found.values()))
    frame = frame.set_axis(list(found), axis="columns")
    for name in found:
        is_number = [pd.api.types.is_numeric_dtype(each[name]) for each in (fitted, frame)]
        if is_number[0] and not is_number[1]:
            raise InputError(f"{schema.source}, column {name!r}: the fitted rows had numbers.")
        if is_categorical(fitted[name]):
            if (unseen := ~frame[name].isin(fitted[name].cat.categories)).any():
                label = shown(frame[name][unseen].iloc[0])
                raise InputError(f"{schema.source}, column {name!r}: {label} was not fitted.")
            frame[name] = frame[name].astype(fitted[name].dtype)
    return frame


def _find_all(table: Table, wanted: str | Iterable[object]) -> list[str]:
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [wanted]
    names = [table.find(name) for name in wanted]
    if len(set(names)) < len(names):
        raise table.error(max(names, key=names.count), "it was chosen twice.")
    return names


def _choose(
    table: Table, needs: Needs, response: object, features: Names
) -> tuple[str | None, list[str]]:
    """The response column and the columns behind `x`."""
    if features is not None and needs.features is None:
        raise InputError("This model takes no features. Leave out features= or --features.")
    target = None if response is None else table.find(response)
    chosen = None if features is None else _find_all(table, features)
    if isinstance(needs.trials, str):
        chosen = [table.find(needs.trials)]
    if target is not None and needs.response is None:
        if chosen is not None:
            raise InputError("This model has no response. Name all of its columns as features.")
        return None, [target]
    if target is None and needs.response is not None:
        left = [name for name in table.columns if name not in (chosen or ())]
        if len(left) != 1:
            raise InputError(
                f"{table.source} has the columns {listed(list(table.columns))}. "
                "Say which is the response, with response= or --response."
            )
        target = table.find(left[0])
    if chosen is None:
        others = [name for name in table.columns if name != target]
        chosen = _find_all(table, others) if needs.features else []
    if target is not None and target in chosen:
        role = "the number of trials" if needs.trials else "a feature"
        raise table.error(target, f"it cannot be both the response and {role}.")
    if needs.features == "measurements" and not chosen:
        raise InputError(f"{table.source}: the model needs at least one column of measurements.")
    if needs.features == "group" and len(chosen) != 1:
        raise InputError(
            f"{table.source} has the columns {listed(list(table.columns))}. "
            "Say which one holds the group, with features= or --features."
        )
    return target, chosen


def _feature_kind(table: Table, name: str, needs: Needs) -> Kind:
    if needs.features == "group":
        return "labels"
    if needs.features != "predictors":
        return "numbers"
    return "labels" if is_categorical(table.columns[name]) else "predictor"


def _like_fitted(data: object, schema: Schema, reading: Reading) -> Table:
    """The columns that `schema` names, under those names."""
    table = load(data, reading)
    kinds: dict[str, Kind] = {
        name: "labels" if name in schema.levels else "numbers" for name in schema.features
    }
    if schema.response is not None:
        kinds[schema.response] = "either" if schema.classes else "numbers"
        if any(isinstance(label, str) for label in schema.classes):
            kinds[schema.response] = "labels"
    in_order = not table.named and len(table.columns) == len(kinds)
    found = list(table.columns) if in_order else [table.find(name) for name in kinds]
    table.columns = {name: table.columns[own] for name, own in zip(kinds, found, strict=True)}
    # Predictions are matched to the rows that were given, so none may be dropped.
    return complete(typed(table, kinds, reading), table, reading.missing, can_drop=False)


def _x(table: Table, schema: Schema, needs: Needs) -> Array:
    count = len(table.index)
    if isinstance(needs.trials, str):
        return np.array(coding.numbers(table, schema.features[0], COUNT)[:, None])
    if needs.trials is not None:
        return np.full((count, 1), float(needs.trials))
    if needs.features == "group":
        [(name, known)] = schema.levels.items()
        return coding.codes(table, name, known)[:, None].astype(float)
    check_size(table.source, count, len(schema.columns), used=True)
    x = np.empty((count, len(schema.columns)))
    start = 0
    for name in schema.features:
        if name in schema.levels:
            known = schema.levels[name]
            block = coding.codes(table, name, known)[:, None] == np.arange(1, len(known))
        else:
            block = coding.numbers(table, name)[:, None]
        x[:, start : start + block.shape[1]] = block
        start += block.shape[1]
    return x


def _rows(table: Table, schema: Schema, needs: Needs) -> Rows:
    x, name = _x(table, schema, needs), schema.response
    if name is None:
        return Rows(np.zeros(len(x)), x)
    if isinstance(needs.response, Support):
        y = coding.numbers(table, name, needs.response).copy()  # never a view of the user's data
    else:
        y = coding.codes(table, name, schema.classes).astype(float)
    if needs.trials is not None and (above := y > x[:, 0]).any():
        row = first(above)
        raise table.error(name, f"{shown(y[row])} is more than the {shown(x[row, 0])} trials.", row)
    return Rows(y, x)
