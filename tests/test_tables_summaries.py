"""Summary rows are left out or named, and data that only looks like them is kept."""

import csv
import statistics

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pointpost.common.errors import InputError
from pointpost.tables import Reading, read_frame, select
from pointpost.tables.rows import REAL, Needs

SALES = [41, 57, 63, 38, 72, 55, 49, 66, 58, 44, 70, 61]
NORTH = [["North", value] for value in SALES[:6]]
SOUTH = [["South", value] for value in SALES[6:]]
ROWS = NORTH + SOUTH
SHOPS = [[f"Shop {number}", value] for number, value in enumerate(SALES)]
STATES = [["AL", 9], ["CA", 12], ["NY", 10], ["OH", 11]]
WIDE = [[region, 2020 + at, at % 4 + 1.25, value] for at, (region, value) in enumerate(ROWS)]
FORMATS = ["csv", "german", "xlsx"]


def german(cell):
    if isinstance(cell, int | float):
        return f"{cell:,}".translate(str.maketrans(",.", ".,"))
    return cell


def save(folder, rows, form="csv"):
    """The rows under a header whose last name is y."""
    rows = [[*"abcdefg"[: len(rows[0]) - 1], "y"], *rows]
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(folder / "sales.xlsx")
        return folder / "sales.xlsx"
    with (folder / "sales.csv").open("w", newline="", encoding="utf-8") as file:
        if form == "german":
            csv.writer(file, delimiter=";").writerows([map(german, row) for row in rows])
        else:
            csv.writer(file).writerows(rows)
    return folder / "sales.csv"


def read(data, **options):
    schema, rows = select(data, Needs(REAL), response="y", reading=Reading(**options))
    return rows.y.tolist(), " ".join(schema.notes)


def grouped(north, south, *footer):
    return [*NORTH, [north, 326], *SOUTH, [south, 348], *footer]


LEFT_OUT = {
    "total": [*ROWS, ["Total", 674]],
    "decorated": [*SHOPS, ["** GRAND TOTAL (n=12):", 674]],
    "above a count": [*ROWS, ["Total", 674], ["Count", 12]],
    "below a count": [*SHOPS, ["N", 12], ["Sum", 674]],
    "set apart": [*ROWS, [None, None], ["Total", 674]],
    "above a remark": [*ROWS, ["Total", 674], ["Checked by Ann", None]],
    "on top": [["Total", 674], *SHOPS],
    "statistics": [*ROWS, ["Mean", 56.17], ["SD", 11.2], ["Min", 38], ["Max", 72], ["SE", 3.2]],
    "three decimals": [*ROWS, ["Average", 56.167], ["Median", 57.5]],
    "lone maximum": [*ROWS, ["Max", 72]],
    "population SD": [*SHOPS, ["SD", round(statistics.pstdev(SALES), 2)]],
    "no label": [*ROWS, [None, 674]],
    "no label among names": [*SHOPS, [None, 674]],
    "no label above a count": [*ROWS, [None, 674], ["Count", 12]],
    "Polish": [*SHOPS, ["Razem", 674]],
    "Swahili": [*ROWS, ["Jumla", 674]],
    "subtotals": grouped("North Total", "South Total", ["Grand Total", 674]),
    "one word for all": grouped("Total", "Total", ["Total", 674]),
    "blank subtotals": grouped(None, None, [None, 674]),
    "blank subtotals and a total": grouped(None, None, ["Total", 674]),
    "subtotals and a blank total": grouped("Subtotal", "Subtotal", [None, 674]),
    "Swahili subtotals": grouped("Jumla N", "Jumla S", ["Jumla kuu", 674]),
    "one subtotal": [*NORTH, *SOUTH, ["Both halves", 348]],
    "short groups": [*NORTH[:1], ["Subtotal", 41], *ROWS[1:], ["Subtotal", 633]],
    "group means": [*NORTH, ["Mean", 54.3], *SOUTH, ["Mean", 58]],
    "a rare label above": [*ROWS[:11], ["East", 61], [None, 674]],
    "SD above a total": [*SHOPS[:11], ["SD", 61], ["Total", 674]],
    "SD above its namesake": [*SHOPS[:11], ["SD", 61], ["Mean", 56.2], ["SD", 11.2]],
    "some columns blank": [*WIDE, [None, None, None, 674]],
    "an average beside the sum": [*WIDE, ["Total", None, 2.75, 674]],
    "label in the second column": [*WIDE, [None, "Jumla", 33, 674]],
    "label among numbers": [*([at, value] for at, value in enumerate(SALES)), ["Jumla", 674]],
    "a group's name and a blank": [
        *(["North", "ab"[at % 2], value] for at, value in enumerate(SALES[:6])),
        ["North", None, 326],
        *(["South", "ab"[at % 2], value] for at, value in enumerate(SALES[6:])),
        ["South", None, 348],
    ],
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("case", LEFT_OUT)
def test_summaries_are_left_out_with_a_note(case, form, tmp_path):
    values, notes = read(save(tmp_path, LEFT_OUT[case], form))
    assert values == SALES
    assert "totals or other summaries" in notes


# The rows, and the line to be named.
IN_DOUBT = {
    "stale": ([*ROWS, ["Total", 613]], 14),
    "off by one": ([*ROWS, ["Total", 675]], 14),
    "stale mean": ([*SHOPS, ["Mean", 50.5]], 14),
    "stale subtotal": ([*NORTH, ["North Total", 300], *SOUTH, ["South Total", 348]], 8),
    "stale subtotals": ([*NORTH, ["Subtotal", 300], *SOUTH, ["Subtotal", 301]], 8),
    "among names": ([*SHOPS, ["World", 674]], 14),
    "amid names": ([*SHOPS[:6], ["Europe", 326], *SHOPS[6:], ["Asia", 348]], 8),
    "one column": ([[value] for value in [*SALES, 674]], 14),
    "numbers alone": ([[1, 10], [2, 20], [3, 30], [4, 40], [5, 50], [15, 150]], 7),
    "a gap for a key": ([*([at, value] for at, value in enumerate(SALES)), [None, 674]], 14),
    "below a total": ([*ROWS, ["Total", 674], ["VAT", 155]], 15),
    "a count above a total": ([*ROWS, ["Idadi", 12], ["Jumla", 674]], 14),
    "one unknown word for all": (grouped("Jumla", "Jumla"), 8),
    "totals of small counts": ([["a", 1], ["a", 0], ["a", 1], ["Total", 2]] * 2, 5),
    "a rating that agrees": ([["Poor", 1], ["Good", 3], ["Average", 2]], 4),
    "SD that agrees": ([*STATES, ["SD", 1]], 6),
    "Max who ties": ([["Ann", 10], ["Ben", 7], ["Eva", 9], ["Max", 10]], 5),
    "ones": ([*(["ab"[at % 2], int(at % 3 > 0)] for at in range(12)), [None, 8]], 14),
    "short groups": ([*ROWS[:3], [None, 161], *ROWS[3:], [None, 513]], 5),
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("case", IN_DOUBT)
def test_a_row_in_doubt_is_named_and_can_be_kept(case, form, tmp_path):
    rows, line = IN_DOUBT[case]
    path = save(tmp_path, rows, form)
    place = "row" if form == "xlsx" else "line"
    with pytest.raises(InputError, match=f'{place} {line}: .*total.*remove it.*totals="keep"'):
        read(path)
    assert read(path, totals="keep")[0] == [row[-1] for row in rows]


DATA = {
    "South Dakota": [*STATES, ["SD", 100]],
    "South Dakota amid states": [*STATES, ["SD", 1], ["TX", 12]],
    "Sweden": [["DE", 8], ["FR", 6], ["SE", 10]],
    "north": [["E", 8], ["S", 6], ["W", 5], ["N", 10]],
    "Max": [["Ann", 10], ["Ben", 7], ["Max", 8]],
    "a rating": [["Poor", 1], ["Average", 2], ["Good", 3]],
    "ratings": [["Good", 4], ["Average", 3], ["Poor", 2], ["Average", 2], ["Average", 5]],
    "films": [["Alien", 8], ["Total Recall", 7], ["Mean Girls", 6], ["Up", 9]],
    "surgery": [["Total", 4], ["Partial", 3], ["Total", 3], ["Partial", 5], ["Total", 9]],
    "rated successes": [["Good", 1], ["Poor", 1], ["Average", 1], ["Good", 0], ["Average", 0]],
    "a panel of states": [["AL", 0], ["NY", 1], ["SD", 1], ["AL", 1], ["NY", 0], ["SD", 1]],
    "seasons": [["Win", 3], ["Spr", 5], ["Sum", 9], ["Aut", 4]],
    "a sum under a group's label": [*NORTH, ["North", 326]],
    "a sum of four": [*NORTH[:4], ["East", 199]],
    "doubling doses": [[2**power] for power in range(10)],
    "a repeated design": [[dose] for dose in [1, 2, 3, 4, 5, 15] * 20 + [1]],
    "zeros": [*(["a", 0] for _ in range(9)), [None, 0]],
    "a single one": [*(["a", int(at == 2)] for at in range(9)), ["b", 1]],
    "small counts": [[f"plot {at}", count] for at, count in enumerate([1, 0, 2, 0, 1, 4])],
    "hundreds": [[count] for count in [100, 0, 200, 0, 100, 400]],
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("case", DATA)
def test_data_is_kept(case, form, tmp_path):
    values, notes = read(save(tmp_path, DATA[case], form))
    assert values == [row[-1] for row in DATA[case]]
    assert "summaries" not in notes


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("label", ["Total", "Jumla", None])
@pytest.mark.parametrize("seed", range(5))
def test_a_total_of_unrounded_values_with_gaps(seed, label, form, tmp_path):
    exact = np.random.default_rng(seed).uniform(100, 3000, 30)
    rows = [["ab"[at % 2], round(value, 2)] for at, value in enumerate(exact.tolist())]
    footer = [["a", "NA"], ["b", None], [label, round(float(exact.sum()), 2)]]
    values, _ = read(save(tmp_path, rows + footer, form), missing="drop")
    assert values == [value for _, value in rows]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('a,y\nx,700\nx,534\nTotal,"1,234"\n', [700, 534]),
        ("a;y\nx;700\nx;534\nSumme;1.234\n", [700, 534]),
        ("a;y\nx;700\nx;534,5\nTotal;1 234,5\n", [700, 534.5]),
        ("a,y\nx,1.5e-7\nx,2e-7\nTotal,3.5e-7\n", [1.5e-7, 2e-7]),
        ("a,y\nx,5\nTotal,5\n", [5]),
        (",y\n,5\n,7\nTotal,12\n", [5, 7]),
        (",y\n0,5\n1,7\nTotal,12\n", [5, 7]),
        ("a,y\nx,5\nx,7\nTotal,12,checked\n", [5, 7]),
        ("a,y\nx,1e308\nx,1e308\nz,3\n", [1e308, 1e308, 3]),
    ],
)
def test_totals_as_they_are_typed(text, values, tmp_path):
    (tmp_path / "sales.csv").write_text(text)
    assert read(tmp_path / "sales.csv")[0] == values


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("count", [2, 3, 40, 500])
@pytest.mark.parametrize(
    ("label", "statistic"),
    [
        ("Sum", sum),
        ("Mean", statistics.mean),
        ("Median", statistics.median),
        ("SD", statistics.stdev),
        ("Variance", statistics.variance),
        ("Count", len),
        ("Min", min),
        ("Max", max),
    ],
)
def test_each_statistic_of_any_number_of_rows(label, statistic, count, form, tmp_path):
    values = np.random.default_rng(count).normal(50, 9, count).round(1).tolist()
    rows = [[f"plot {at}", value] for at, value in enumerate(values)]
    assert read(save(tmp_path, [*rows, [label, round(statistic(values), 2)]], form))[0] == values


def test_a_precise_deviation_among_states_is_left_out(tmp_path):
    assert read(save(tmp_path, [*STATES, ["SD", 1.29]]))[0] == [9, 12, 10, 11]


def test_a_parquet_file_is_checked_and_a_data_frame_is_not(tmp_path):
    frame = pd.DataFrame([*ROWS, [None, 674]], columns=["region", "y"])
    frame.to_parquet(tmp_path / "sales.parquet")
    assert read(tmp_path / "sales.parquet")[0] == SALES
    assert read(frame)[0] == [*SALES, 674]


@pytest.mark.parametrize("label", ["", "Subtotal", "{} Total", "Jumla {}"])
def test_thousands_of_subtotals(label, tmp_path):
    blocks = np.random.default_rng(0).integers(100, 999, (5000, 8)).tolist()
    rows = []
    for at, block in enumerate(blocks):
        rows += [*([f"g{at}", value] for value in block), [label.format(f"g{at}"), sum(block)]]
    path = save(tmp_path, [*rows, ["Grand total", int(np.sum(blocks))]])
    assert read(path)[0] == np.ravel(blocks).tolist()


VALUES = {
    "ones": lambda rng, size: rng.integers(0, 2, size),
    "sparse counts": lambda rng, size: rng.poisson(0.5, size),
    "counts": lambda rng, size: rng.poisson(3, size),
    "skewed counts": lambda rng, size: rng.negative_binomial(0.5, 0.1, size),
    "ratings": lambda rng, size: rng.integers(1, 6, size),
    "signed": lambda rng, size: rng.integers(-9, 10, size),
    "normal": lambda rng, size: rng.normal(size=size).round(2),
    "incomes": lambda rng, size: rng.lognormal(3, 1, size).round(),
}
LABELS = {
    "none": lambda rng, size: [[]] * size,
    "names": lambda rng, size: [[f"unit {at}"] for at in range(size)],
    "groups": lambda rng, size: rng.choice(["a", "b", "c"], (size, 1)).tolist(),
    "rare": lambda rng, size: rng.choice(["a", "b", ""], (size, 1), p=[0.8, 0.1, 0.1]).tolist(),
}


def random_rows(rng, values, labels):
    size, width = rng.choice([6, 7, 8, 12, 20, 50, 200]), rng.choice([1, 1, 2, 4])
    numbers = VALUES[values](rng, (size, width)).tolist()
    return [label + row for label, row in zip(LABELS[labels](rng, size), numbers, strict=True)]


def test_random_tables_lose_no_row_and_are_seldom_questioned(tmp_path):
    rng = np.random.default_rng(0)
    tables = [random_rows(rng, v, name) for v in VALUES for name in LABELS for _ in range(30)]
    questioned = 0
    for rows in tables:
        try:
            assert len(read_frame(save(tmp_path, rows), columns="y")[1]) == len(rows)
        except InputError:
            questioned += 1
    assert questioned <= len(tables) / 300
