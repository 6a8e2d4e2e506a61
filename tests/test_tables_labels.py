"""Text that must not pass for labels, and labels that must not be merged."""

import pandas as pd
import pytest

from pointpost.common.errors import InputError
from pointpost.tables import encode, encode_rows, select
from pointpost.tables.rows import REAL, Needs

REGRESSION = Needs(REAL, "predictors")


@pytest.fixture(params=["frame", "csv", "xlsx"])
def fit(request, tmp_path):
    def fitted(cells):
        data = pd.DataFrame({"x": cells * 2, "y": 1.5})
        path = tmp_path / f"data.{request.param}"
        if request.param == "csv":
            data.to_csv(path, index=False)
        if request.param == "xlsx":
            data.to_excel(path, index=False)
        return select(path if path.exists() else data, REGRESSION, response="y")

    return fitted


PATTERNS = (
    "{} zł|{}zł|{},50 zł|1 2{},00\xa0zł|USD {}|USD{}|{} USD|{}EUR|R$ {}|US${}|₹{}|{} ₽|Rs. {}|kr {}"
    "|CHF {}.-|XOF {}.00|{}円|€{}k|{}k €|{} kg|{}kg|{}.5g|-{} °C|{} m²|{} mg/dL|{} km/h|{}k|{}GB"
    "|{} years|{} bushels|{} sq ft|{} кг|{}.5x|{} per cent|~{} ml|{} A"
)


@pytest.mark.parametrize("pattern", PATTERNS.split("|"))
def test_numbers_with_a_unit_are_refused(pattern, fit):
    with pytest.raises(InputError, match=r"column 'x', .* is not a number"):
        fit([pattern.format(number) for number in (30, 45, 60)])


@pytest.mark.parametrize(
    "cells", [["500 g", "1 kg"], ["1 night", "2 nights"], ["30 kg"], ["EUR 5", "GBP 7", "NA"]]
)
def test_mixed_units_are_refused(cells, fit):
    with pytest.raises(InputError, match="Remove the unit"):
        fit(cells)


@pytest.mark.parametrize(
    "labels",
    [
        "Group 1|Group 2",
        "A1|A2|B1",
        "Q3|Q4",
        "R1|R2",
        "1980s|1990s",
        "rs1042|rs7412",
        "1st|2nd|3rd",
        "4th|5th|6th",
        "4th grade|5th grade",
        "1. Klasse|2. Klasse",
        "Week 3|Week 4",
        "Type 1|Type 2",
        "DAY 1|DAY 2",
        "v1.2|v1.3",
        "1a|1b|2a",
        "3G|4G|5G",
        "2WD|4WD",
        "1 Poor|2 Fair|3 Good",
        "18-24 years|25-34 years",
        "10 mg|5 mg|Placebo",
        "AA|Aa|aa",
        "Bb|bb",
        "A/A|A/a|a/a",
        "AABB|AaBb|aabb",
    ],
)
def test_labels_stay_as_they_are(labels, fit):
    schema, rows = fit(labels.split("|"))
    assert schema.levels["x"] == tuple(labels.split("|"))
    assert rows.x.sum(axis=0).tolist() == [2] * labels.count("|")


def test_a_category_column_asks_for_levels():
    data = pd.DataFrame({"x": pd.Categorical(["5 mg", "10 mg"]), "y": 1.5})
    schema, _ = select(data, REGRESSION, response="y")
    assert encode({"x": ["5 mg", "10 mg"]}, schema, REGRESSION)[0].tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ("Red|red|RED|Red|blue", ("blue", "Red")),
        ("yes|No|YES| yes|no.|No|maybe", ("maybe", "No", "yes")),
        ("Y|y|Y|N|n|N", ("N", "Y")),
        ("M|m|M|F", ("F", "M")),
        ("off|OFF|off|low", ("low", "off")),
        ("Group A|group a|Group A|Group B", ("Group A", "Group B")),
        ("McDonald|Mcdonald|McDonald|Lee", ("Lee", "McDonald")),
        ("AA|AA.| Aa|AA", ("AA", "Aa")),
        ("AL|ＡＬ|AL|CA", ("AL", "CA")),
        ("A|A.|A|B", ("A", "B")),
    ],
)
def test_slips_are_merged(cells, levels, fit):
    assert fit(cells.split("|"))[0].levels["x"] == levels


@pytest.mark.parametrize(
    "cells", ["A|a", "T|t", "Bb|bb|wild", "type Aa|type aa", "AbC|abc", "mM|mm|x"]
)
def test_codes_that_differ_in_case_are_refused(cells, fit):
    one, other, *_ = cells.split("|")
    with pytest.raises(InputError, match=f"'{one}', '{other}' differ only in case.*category"):
        fit(cells.split("|"))


def test_new_rows_keep_their_case():
    schema, _ = select({"x": ["AA", "Aa"], "y": [1, 2]}, REGRESSION, response="y")
    assert encode({"x": ["Aa", "AA", "Aa."]}, schema, REGRESSION)[0].tolist() == [[1], [0], [1]]
    with pytest.raises(InputError, match="'aa' was not in the fitted data"):
        encode({"x": ["AA", "aa"]}, schema, REGRESSION)


def test_new_responses_keep_the_case_of_declared_classes():
    schema, _ = select(pd.Series(["A", "a"], dtype="category"), Needs("class"))
    assert encode_rows(["a", "A", "a"], schema, Needs("class")).y.tolist() == [1, 0, 1]
