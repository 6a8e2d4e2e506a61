"""Choosing columns, coding labels, reading new rows, and handing the data back."""

import io

import numpy as np
import pandas as pd
import pytest

from pointpost.common import limits
from pointpost.common.errors import InputError
from pointpost.tables import Reading, csv_bytes, encode, encode_rows, read_frame, select, to_frame
from pointpost.tables.rows import COUNT, NON_NEGATIVE, REAL, Needs

REGRESSION = Needs(REAL, "predictors")
MEASUREMENTS = Needs(None, "measurements")
COINS = Needs(COUNT, trials="tosses")
PAINT = pd.DataFrame(
    {"colour": ["red", "blue", "green", "red"], "coats": [1.0, 2, 3, 4], "y": [0.5, 1, 2, 3]}
)


@pytest.mark.parametrize(
    "data",
    [
        [1, 2.5],
        (1, 2.5),
        np.array([1, 2.5], "float32"),
        np.array([[1], [2.5]]),
        pd.Series([1, 2.5]),
        pd.Series([1, 2.5], dtype="Float64"),
        {"y": [1, 2.5]},
        [{"y": 1}, {"y": 2.5}],
        ["1", 2.5],
    ],
)
def test_every_container_gives_the_same_rows(data):
    schema, rows = select(data, Needs(REAL))
    assert (schema.response, rows.y.tolist(), rows.x.shape) == ("y", [1, 2.5], (2, 0))
    assert rows.y.dtype == float


def test_rows_do_not_share_memory_with_the_data():
    data = np.array([1.0, 2.0])
    assert not np.shares_memory(select(data, Needs(REAL))[1].y, data)


def test_names_match_loosely_but_an_exact_one_wins():
    data = pd.DataFrame({"Mass ": [1], "t": [2], "T": [3], 7: [4]})
    for wanted, value in [("mass", 1), ("t", 2), ("T", 3), (7, 4)]:
        assert select(data, Needs(REAL), response=wanted)[1].y == [value]


def test_without_a_response_the_columns_go_to_x():
    data = np.arange(6).reshape(2, 3)
    assert select(data, MEASUREMENTS)[1].x.tolist() == data.tolist()
    assert select(data, MEASUREMENTS, features=["x3", "x1"])[1].x.tolist() == [[2, 0], [5, 3]]
    assert select(data, MEASUREMENTS, response="x2")[0].columns == ("x2",)


def test_unused_columns_are_not_checked():
    data = {"y": [1, 2], "junk": [None, object()]}
    assert select(data, Needs(REAL), response="y")[1].y.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("kind", "values", "classes", "y"),
    [
        ("toss", [1, 1], (0, 1), [1, 1]),
        ("toss", [True, False], (False, True), [1, 0]),
        ("toss", ["yes", "No", "YES", " yes"], ("No", "yes"), [1, 0, 1, 1]),
        ("toss", ["H", "T"], ("T", "H"), [1, 0]),
        ("toss", ["T", "F"], ("F", "T"), [1, 0]),
        ("toss", ["Heads", "Heads"], ("tails", "Heads"), [1, 1]),
        ("toss", ["dog", "cat"], ("cat", "dog"), [1, 0]),
        ("binary", [1, -1], (-1, 1), [1, 0]),
        ("class", ["10", "9", "2"], (2, 9, 10), [2, 1, 0]),
        ("class", [3.0, 1.0], (1, 3), [1, 0]),
        ("class", ["Oak", "elm", "oak ", "Oak"], ("elm", "Oak"), [1, 0, 1, 1]),
    ],
)
def test_labels(kind, values, classes, y):
    schema, rows = select(values, Needs(kind))
    assert (repr(schema.classes), rows.y.tolist()) == (repr(classes), y)
    assert encode_rows(values, schema, Needs(kind)).y.tolist() == y


def test_text_predictors_become_indicators():
    schema, rows = select(PAINT, REGRESSION, response="y")
    assert schema.columns == ("colour=green", "colour=red", "coats")
    assert rows.x.tolist() == [[0, 1, 1], [0, 0, 2], [1, 0, 3], [0, 1, 4]]
    assert "base level is 'blue'" in schema.notes[0]
    pd.testing.assert_frame_equal(to_frame(schema, rows, REGRESSION), PAINT)


def test_declared_categories_are_levels_as_they_stand():
    data = pd.DataFrame({"gene": ["AA", "Aa", "AA"], "site": [1, 2, 1]}, dtype="category")
    schema, rows = select(data.assign(y=1.0), REGRESSION, response="y")
    assert schema.columns == ("gene=Aa", "site=2")
    x, _ = encode({"gene": ["Aa"], "site": [2.0]}, schema, REGRESSION)
    assert x.tolist() == [rows.x[1].tolist()] == [[1, 1]]


@pytest.mark.parametrize(
    ("data", "needs", "options", "message"),
    [
        (PAINT, REGRESSION, {}, "--response"),
        (PAINT, Needs(REAL), {"response": "y", "features": ["coats"]}, "no features"),
        (PAINT, REGRESSION, {"response": "y", "features": ["y"]}, "both the response"),
        (PAINT, REGRESSION, {"response": "y", "features": ["coats", "Coats"]}, "twice"),
        (PAINT, REGRESSION, {"response": "coat"}, "Did you mean 'coats'"),
        (PAINT, MEASUREMENTS, {}, "'colour'.*'red' is not a number"),
        ({"id": list("abcde"), "y": range(5)}, REGRESSION, {"response": "y"}, "'id'.*IDs"),
        ({"t": pd.date_range("2024", periods=2)}, MEASUREMENTS, {}, "'t'.*date"),
        ([1, -2.5], Needs(NON_NEGATIVE), {}, "index 1: -2.5 is not"),
        ([1, None], Needs(REAL), {}, "index 1: the value is missing"),
        (np.ma.array([1, 2], mask=[0, 1]), Needs(REAL), {}, "index 1: the value is missing"),
        (["a", np.nan, "b"], Needs("class"), {}, "index 1: the value is missing"),
        ([0, 1, 7], Needs("toss"), {}, "index 2: 7 is not 0 or 1"),
        (["yes", "no", "no", "yes", "maybe"], Needs("toss"), {}, "index 4: 'maybe'"),
        (["T", "T"], Needs("toss"), {}, "could mean 0 or 1"),
        ([1, 1], Needs("binary"), {}, "two classes"),
        (["oak", "Oak"], Needs("class"), {}, "two classes"),
        ([1, 2.5], Needs("class"), {}, "2.5 is a continuous"),
        (range(50), Needs("class"), {}, "continuous"),
        ({"heads": [3, 6], "tosses": [5, 5]}, COINS, {}, "index 1: 6 is more than the 5"),
        ({"heads": [3], "tosses": [5.5]}, COINS, {}, "'tosses'.*5.5"),
        (np.zeros((2, limits.COLUMNS + 1)), MEASUREMENTS, {}, "limit is 2,000"),
        (np.zeros((2, 2, 2)), MEASUREMENTS, {}, "1 or 2 dimensions"),
        ([], Needs(REAL), {}, "no rows"),
        (3.5, Needs(REAL), {}, "not float"),
        ([1], Needs(REAL), {"reading": Reading(sheet="a")}, "not a workbook"),
    ],
)
def test_refusals(data, needs, options, message):
    with pytest.raises(InputError, match=message):
        select(data, needs, **options)


@pytest.mark.parametrize("option", ["missing", "decimal", "encoding", "header", "totals"])
def test_unknown_options_are_refused(option):
    with pytest.raises(InputError, match=f"{option}.*'maybe'"):
        Reading(**{option: "maybe"})


def test_dropped_rows_are_counted_and_leave_no_level_behind():
    data = PAINT.assign(y=[1, 2, np.nan, 3])
    schema, rows = select(data, REGRESSION, response="y", reading=Reading(missing="drop"))
    assert (schema.dropped, rows.y.tolist()) == (1, [1, 2, 3])
    assert schema.levels == {"colour": ("blue", "red")}
    assert "Dropped 1 row of 4" in schema.notes[0]


def test_trials_as_a_column_or_a_number():
    data = pd.DataFrame({"tosses": [5, 6], "heads": [3, 6]})
    schema, rows = select(data, COINS)
    assert (schema.columns, rows.x.tolist()) == (("tosses",), [[5], [6]])
    pd.testing.assert_frame_equal(to_frame(schema, rows, COINS), data)
    schema, rows = select([3, 6], Needs(COUNT, trials=10))
    assert (schema.columns, rows.x.tolist()) == ((), [[10], [10]])


def test_new_rows_are_read_as_the_fitted_ones():
    schema, _ = select(PAINT, REGRESSION, response="y")
    new = pd.DataFrame({"extra": None, "Coats": [9], "colour": ["RED"]}, index=["door"])
    x, index = encode(new, schema, REGRESSION)
    assert (x.tolist(), list(index)) == ([[0, 1, 9]], ["door"])
    assert encode([["green", 2]], schema, REGRESSION)[0].tolist() == [[1, 0, 2]]
    for bad, message in [
        (new.drop(columns="colour"), "no column 'colour'"),
        (new.assign(colour="pink"), "door: 'pink' was not in the fitted data"),
        (new.assign(Coats=np.nan), "door: the value is missing"),
    ]:
        with pytest.raises(InputError, match=message):
            encode(bad, schema, REGRESSION, Reading(missing="drop"))


def test_read_frame_keeps_the_types_of_a_data_frame():
    data = pd.DataFrame(
        {
            "n": pd.array([1, None, 3], "Int64"),
            "code": pd.array(["01", "02", "03"], object),
            "group": pd.Categorical(list("aba")),
            "day": pd.date_range("2024", periods=3),
        },
        index=[7, 8, 9],
    )
    schema, frame = read_frame(data, Reading(missing="drop"))
    pd.testing.assert_frame_equal(frame, data.dropna().reset_index(drop=True))
    assert schema.dropped == 1
    assert list(read_frame(data, columns=["Group"])[1]) == ["group"]


def test_csv_keeps_text_as_text_and_every_digit():
    labels = ["=1+1", "+a", "-b", "@c", "\td", "\re", 'доза, "x"', None]
    numbers = np.random.default_rng(0).normal(size=8) * 10.0 ** np.arange(-140, 180, 40)
    written = csv_bytes(pd.DataFrame({"=name": labels, "x": numbers}))
    back = pd.read_csv(io.BytesIO(written))
    assert written.startswith(b"\xef\xbb\xbf")
    assert back["'=name"].tolist()[:-1] == [*("'" + label for label in labels[:6]), labels[6]]
    assert back["'=name"].isna().tolist()[-1]
    assert back["x"].tolist() == numbers.tolist()
