"""Random tables, written in random dialects, are read back exactly."""

import csv
import io

import numpy as np
import pandas as pd
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pointpost.common.errors import InputError
from pointpost.tables import Reading, csv_bytes, read_frame

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)
NAMES = ["dose", "größe", "mass (kg)", "a,b", "p;q", 'the "x"', "prix €", "y"]
LABELS = ["red", "grün", "light blue", "a, b", "c;d", '5" nail', "None"]
CELLS = {
    "int": st.integers(-(10**15), 10**15),
    "float": st.floats(allow_nan=False, allow_infinity=False),
    "text": st.sampled_from(LABELS),
}


@st.composite
def frames(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True))
    kinds = [draw(st.sampled_from(["int", "float"]))]
    kinds += [draw(st.sampled_from(list(CELLS))) for _ in names[1:]]
    size = draw(st.integers(2, 8))
    columns = [draw(st.lists(CELLS[kind], min_size=size, max_size=size)) for kind in kinds]
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)))
    return pd.concat([frame] * draw(st.sampled_from([1, 1, 110])), ignore_index=True)


DIALECTS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "title": st.sampled_from([[], [["Results of May"], []], [["Site", "Oslo"], []]]),
        "row_numbers": st.booleans(),
        "blank_lines": st.integers(0, 2),
    }
)


def written(frame, dialect):
    def spell(cell):
        return repr(cell).replace(".", dialect["decimal"]) if isinstance(cell, float) else cell

    rows = [list(frame), *([spell(cell) for cell in row] for row in frame.itertuples(index=False))]
    if dialect["row_numbers"]:
        rows = [[number or "", *row] for number, row in enumerate(rows)]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=dialect["separator"],
        lineterminator=dialect["newline"],
        quoting=dialect["quoting"],
    ).writerows(dialect["title"] + rows + [[]] * dialect["blank_lines"])
    return text.getvalue().encode(dialect["encoding"])


@SEEDED
@given(frames(), DIALECTS)
def test_every_dialect_reads_back(tmp_path_factory, frame, dialect):
    # A lone column "a,b" of numbers such as 1,5 cannot be told from two columns.
    assume(dialect["decimal"] == "." or list(frame) not in (["a,b"], ["p;q"]))
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(written(frame, dialect))
    try:
        _, back = read_frame(path)
    except InputError as error:
        if "--decimal" not in str(error):
            raise
        _, back = read_frame(path, Reading(decimal=dialect["decimal"]))
    pd.testing.assert_frame_equal(back, frame, check_exact=True)


@SEEDED
@given(frames())
def test_our_own_csv_reads_back(tmp_path_factory, frame):
    path = tmp_path_factory.getbasetemp() / "own.csv"
    path.write_bytes(csv_bytes(frame))
    pd.testing.assert_frame_equal(read_frame(path)[1], frame, check_exact=True, check_dtype=False)


@settings(SEEDED, max_examples=400)
@given(st.binary(max_size=40) | st.text('01.,;"\n\n -a#\t', max_size=40).map(str.encode))
def test_any_bytes_give_a_complete_table_or_an_input_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content)
    try:
        _, frame = read_frame(path)
    except InputError as error:
        message = str(error)
    else:
        assert frame.size
        assert frame.notna().all(axis=None)
        return
    assert "any.csv" in message


def test_long_decimals_are_rounded_correctly(tmp_path):
    rng = np.random.default_rng(0)
    texts = [f"{a}.{b}{c}" for a, b, c in rng.integers(10**8, 10**18, (500, 3))]
    (tmp_path / "long.csv").write_text("\n".join(["y", *texts]))
    assert read_frame(tmp_path / "long.csv")[1]["y"].tolist() == [float(text) for text in texts]
