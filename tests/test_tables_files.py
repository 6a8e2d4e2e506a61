"""Files as people save them give the clean file's rows, or a message that names the cause."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pointpost.common import limits
from pointpost.common.errors import InputError
from pointpost.tables import Reading, delimited, read_frame, select
from pointpost.tables.rows import REAL, Needs

REGRESSION = Needs(REAL, "predictors")
DOSE, EFFECT = [1.5, 2.5, -3.5, 4.5], [2.25, 4.5, 6.25, 1009.5]
BODY = "".join(f"{x},{y}\n" for x, y in zip(DOSE, EFFECT, strict=True))
CLEAN = "dose,effect\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def numbered(header, start, separator=","):
    rows = enumerate(BODY.splitlines(), start)
    return (header + "".join(f'\n"{i}",{row}' for i, row in rows)).replace(",", separator)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="trial.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "trial.xlsx")
        return tmp_path / "trial.xlsx"

    return save


# Each form, and words from the note that it must leave. None: it must leave no note.
FORMS = {
    "clean": (CLEAN, None),
    "excel-utf8": (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), None),
    "utf16-tabs": (CLEAN.replace(",", "\t").encode("utf-16"), None),
    "old-mac": (CLEAN.replace("\n", "\r"), None),
    "aligned": (CLEAN.replace(",", "    ").replace("\n", " \n"), None),
    "spaces": (CLEAN.replace("effect", '"Effect" ').replace(",", " , "), None),
    "decimal-commas": (GERMAN, "decimal commas"),
    "thousands-points": (GERMAN.replace("1009", "1.009"), "thousands"),
    "thousands-spaces": (GERMAN.replace("1009", "1\xa0009").encode("cp1252"), "thousands"),
    "thousands-commas": (CLEAN.replace("1009.5", '"1,009.5"'), "thousands"),
    "minus": (CLEAN.replace("-", "−"), "minus"),
    "sep-line": (("sep=;\n" + GERMAN).encode("utf-8-sig"), "separator"),
    "title": ("Trial results\n" + CLEAN, "'Trial results'"),
    "title-with-comma": ("Trial, week 2\n\n" + GERMAN, "'Trial, week 2'"),
    "details": ("Site,Oslo\nUnit,mg\n\n" + CLEAN, "2 lines above"),
    "comments": ("# made by a logger, version 2\n# and checked\n" + CLEAN, "2 lines above"),
    "empty-rows": (CLEAN.replace("25\n", "25\n\n") + ",\n", "3 empty lines"),
    "empty-column": (CLEAN.replace("\n", ",\n"), "1 empty column"),
    "total": (CLEAN + "Total,1022.5\n", "'Total 1022.5'"),
    "footer": (CLEAN + "\nSource: the lab\nChecked twice\n", "2 lines below"),
    "numpy-savetxt": ("# " + CLEAN.replace(",", " "), "empty column"),
    "pandas-index": (numbered(",dose,effect", 0), "first column"),
    "r-write-csv": (numbered('"","dose","effect"', 1), "first column"),
    "r-write-table": (numbered('"dose","effect"', 1, " "), "first column"),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_give_the_clean_rows(form, saved):
    content, noted = FORMS[form]
    schema, rows = select(saved(content), REGRESSION, response="effect")
    assert (schema.columns, rows.x[:, 0].tolist(), rows.y.tolist()) == (("dose",), DOSE, EFFECT)
    assert noted in " ".join(schema.notes) if noted else not schema.notes


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("effect\n1.5\n2\n", [1.5, 2]),
        ("1.5\n2\n", [1.5, 2]),
        ("0\n1\n0\n", [0, 1, 0]),
        ("body length\n1,5\n2,5\n", [1.5, 2.5]),
        ("1,5\n2\n", [1.5, 2]),
        ("length\n1.234\n2.345\n", [1.234, 2.345]),
        ("length\n1,234.5\n2\n", [1234.5, 2]),
        ("Lengths\n\nlength\n1\n2\n\n\n", [1, 2]),
        ("Exported: today\n# by the scale\nmass\n1\n2\n", [1, 2]),
        (",0\n0,1.5\n1,2.5\n", [1.5, 2.5]),
    ],
)
def test_one_column(text, values, saved):
    assert select(saved(text), Needs(REAL))[1].y.tolist() == values


@pytest.mark.parametrize("text", ["H\nT\nH\n", "toss\nH\nT\nH\n", "y\nyes\nno\nyes\n"])
def test_a_column_of_labels_keeps_its_first_value(text, saved):
    assert select(saved(text), Needs("toss"))[1].y.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("text", "flag", "reading", "values"),
    [
        ('y\n"1,234"\n"2,345"\n', "--decimal ,", Reading(decimal=","), [[1.234], [2.345]]),
        ("y\n1,234\n2,345\n", "--decimal .", Reading(decimal="."), [[1234], [2345]]),
        ("x;y\n1;1.234\n2;2.345\n", "--decimal ,", Reading(decimal=","), [[1, 1234], [2, 2345]]),
        ("1,5\n2,5\n", "--decimal ,", Reading(decimal=","), [[1.5], [2.5]]),
        ("1,5\n2,5\n", "--decimal .", Reading(decimal="."), [[1, 5], [2, 5]]),
        ("length, cm\n1,5\n2,5\n", "--decimal ,", Reading(decimal=","), [[1.5], [2.5]]),
        ("0\n1.5\n", "--no-header", Reading(header=False), [[0], [1.5]]),
        ("2020,2021\n1.5,2\n", "--header", Reading(header=True), [[1.5, 2]]),
        ("city,2020\nOslo,7\n", "--header", Reading(header=True), [["Oslo", 7]]),
    ],
)
def test_an_ambiguous_file_asks_for_the_option_that_settles_it(text, flag, reading, values, saved):
    with pytest.raises(InputError) as error:
        read_frame(saved(text))
    assert flag in str(error.value)
    assert read_frame(saved(text), reading)[1].to_numpy().tolist() == values


def test_another_column_can_show_the_decimal_mark(saved):
    assert read_frame(saved("x;y\n0,5;1.234\n2;2.345\n"))[1]["y"].tolist() == [1234, 2345]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("x,y\n1,2\n\n2,about 4\n3,7\n", ["'y'", "line 4", "'about 4'"]),
        ("x,y\nlow,2\n2,4\n3,7\n", ["'x'", "line 2", "'low'"]),
        ("x,y\n5%,2\n6%,4\n5%,7\n", ["'x'", "line 2", "'5%'"]),
        ("x,y\n1,2\ninf,4\n", ["'x'", "line 3", "inf"]),
        ("x,y\n1,2\n2,NA\n", ["'y'", "line 3", "'NA'", "--missing drop"]),
        ("x,y\n1,2\n2\n3,4\n", ["'y'", "line 3", "missing"]),
        ("x,y\nred,1\nblue,2\n\nred,\n", ["'y'", "line 5", "missing"]),
        ("y\n1\n\n2\n", ["'y'", "line 3", "missing"]),
        ("y\nabout 4\n2\n3\n", ["'y'", "line 2", "'about 4'"]),
        ("x,y\nmg,cm\n1,2\n3,4\n", ["line 2", "units"]),
        ('x,y\n"a\nb",1\nc,oops\nc,2\nc,3\n', ["line 4", "'oops'"]),
        ("x;y\n1;2,5\n2;3.5\n3;4,5\n", ["line 3", "'3.5'", "decimal mark"]),
        ("x,y\n1,2\n2,3,5\n3,4\n", ["line 3", "'5'", "2 columns"]),
        ('x,y\n1,2\n"2,3\n3,4\n', ["line 3", "quotation mark"]),
        ("x,y\n2024-01-02,1\n2024-01-03,2\n", ["'x'", "date", "--features"]),
        ("x,y,y\n1,2,3\n", ["several columns", "'y'"]),
        ("x,z\n1,2\n", ["'y'", "x, z"]),
        ("x,y\n", ["no rows"]),
        ("", ["empty"]),
        (" \n,\n", ["empty"]),
        (bytes(range(256)) * 4, ["not a CSV"]),
        (b"PK\x03\x04 damaged", ["cannot be read"]),
        ("x,y\n1,2\n".encode("utf-16-le"), ["--encoding"]),
    ],
)
def test_a_bad_file_is_refused_by_cause(content, named, saved):
    with pytest.raises(InputError) as error:
        select(saved(content), REGRESSION, response="y")
    assert [part for part in ["trial.csv", *named] if part not in str(error.value)] == []


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_frame(tmp_path)
    with pytest.raises(InputError, match=r"no file .*absent\.csv"):
        read_frame(tmp_path / "absent.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["café", "año", "Öl", "µg", "°", "größe €", "São João"])
def test_short_western_files_keep_their_letters(name, encoding, saved):
    assert list(read_frame(saved(f"{name}\n1\n2\n".encode(encoding)))[1]) == [name]


def test_another_code_page_is_noted_and_can_be_named(saved):
    path = saved("доза\n1\n2\n".encode("cp1251"))
    assert "--encoding" in read_frame(path)[0].notes[0]
    assert list(read_frame(path, Reading(encoding="cp1251"))[1]) == ["доза"]
    with pytest.raises(InputError, match="not utf-8 text"):
        read_frame(path, Reading(encoding="utf-8"))


@pytest.mark.parametrize("name", ["crème", "français", "durée", "Größe"])
def test_a_mac_roman_file_is_named_for_its_encoding(name, saved):
    path = saved(f"{name}\r1\r2\r".encode("mac_roman"))
    with pytest.raises(InputError, match='encoding="mac_roman"') as error:
        read_frame(path, columns=name)
    assert "not a CSV" not in str(error.value)
    assert read_frame(path, Reading(encoding="mac_roman"))[1][name].tolist() == [1, 2]


def test_na_is_a_gap_among_labels_but_none_is_a_label(saved):
    path = saved("drug,y\nNone,1\nA,2\nNA,3\nA,4\n")
    with pytest.raises(InputError, match=r"line 4: 'NA'.*real label"):
        select(path, REGRESSION, response="y")
    schema, _ = select(path, REGRESSION, response="y", reading=Reading(missing="drop"))
    assert (schema.levels, schema.dropped) == ({"drug": ("A", "None")}, 1)


def test_read_frame_keeps_whole_numbers_whole_and_text_as_written(saved):
    path = saved("n,x,gene,day\n1,2.0,AA,2024-01-02\n,3.0,aa,2024-01-03\n3,4.0,Aa,2024-01-04\n")
    schema, frame = read_frame(path, Reading(missing="drop"))
    days = ["2024-01-02", "2024-01-04"]
    expected = pd.DataFrame({"n": [1, 3], "x": [2.0, 4.0], "gene": ["AA", "Aa"], "day": days})
    pd.testing.assert_frame_equal(frame, expected)
    assert "line 3" in schema.notes[0]


@pytest.mark.parametrize("oddity", ["", "\n", '7,"two\nlines"\n', '7, "a, b"\n', "7\n"])
def test_lines_are_counted_far_down_a_long_file(oddity, saved):
    above = "Title\n\ny,note\n" + "1.5,a\n" * 2 * delimited.HEAD + oddity
    line = above.count("\n") + 1
    with pytest.raises(InputError, match=f"line {line}: 'oops'"):
        select(saved(above + "oops,a\n2,a\n"), Needs(REAL), response="y")


def test_a_file_past_the_row_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 50)
    with pytest.raises(InputError, match="limit is 50"):
        read_frame(saved("y\n" + "1\n" * 1000))


def test_a_sheet_with_a_title_a_margin_and_a_total(workbook):
    data = [[None, x, y] for x, y in zip(DOSE, EFFECT, strict=True)]
    table = [["Trial"], [], [None, "dose", "effect"], *data, [None, "Total", 1022.5]]
    path = workbook(About=[["Measured in May"]], Data=table, Spare=[])
    schema, rows = select(path, REGRESSION, response="effect")
    assert (rows.x[:, 0].tolist(), rows.y.tolist()) == (DOSE, EFFECT)
    assert schema.source == "trial.xlsx (sheet 'Data')"


def test_several_sheets_need_a_choice(workbook):
    path = workbook(**{"2025": [["y"], [1]], "2026": [["y"], [1.234], ["2,5"]]})
    with pytest.raises(InputError, match=r"'2025', '2026'.*--sheet"):
        read_frame(path)
    with pytest.raises(InputError, match="no sheet '2030'"):
        read_frame(path, Reading(sheet="2030"))
    for sheet in ("2026", 2026, 1):
        assert read_frame(path, Reading(sheet, decimal=","))[1]["y"].tolist() == [1.234, 2.5]


def test_a_spreadsheet_error_is_not_a_gap(workbook):
    with pytest.raises(InputError, match="row 3: '#DIV/0!'"):
        read_frame(workbook(Data=[["y"], [1], ["#DIV/0!"], [2]]), Reading(missing="drop"))


def test_parquet_keeps_its_types(tmp_path):
    frame = pd.DataFrame({"n": np.array([1, 2], "int32"), "region": ["NA", "EU"]})
    frame.to_parquet(tmp_path / "sales.parquet")
    pd.testing.assert_frame_equal(read_frame(tmp_path / "sales.parquet")[1], frame)
