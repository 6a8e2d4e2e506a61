"""Studies that grow by whole groups."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pointpost as pp
from pointpost.core.groups import groups_of

TRUTH = {"mu": 1, "tau": 2, "sigma": 1}
QUICK = {"estimators": "mle", "jobs": 1}
SIX_DIGITS = 1e-6  # of a fit that has a closed form


@pytest.fixture
def pupils():
    """Six schools, of two classes, of two pupils."""
    rng, row = np.random.default_rng(0), np.arange(24)
    y = 3 * rng.normal(size=6)[row // 4] + rng.normal(size=24)
    return pd.DataFrame({"school": np.array(list("abcdef"))[row // 4], "room": row // 2, "y": y})


def schools(data):
    codes, names = pd.factorize(data["school"])
    with pm.Model(coords={"school": names}) as model:
        effect = pm.Normal("effect", 0, pm.HalfNormal("tau", 3), dims="school")
        mean = pm.Normal("mu", 0, 5) + effect[codes]
        pm.Normal("y", mean, pm.HalfNormal("sigma", 3), observed=data["y"])
    return model


def estimates(study, parameter, n):
    rows = study.table.query("parameter == @parameter and n == @n")
    return rows["estimate"].to_numpy()


def test_effects_are_drawn_afresh_for_each_replicate(pupils):
    """With fixed effects, the spread of mu's estimates would be a quarter of this."""
    count, groups = 30, 20
    study = pp.converge(
        schools, pupils, truth=TRUTH, by="school", sizes=[groups], replicates=count, **QUICK
    )
    three_errors = 3 / np.sqrt(2 * (count - 1))
    exact = np.sqrt((2**2 + 1 / 4) / groups)
    assert estimates(study, "mu", groups).std(ddof=1) == pytest.approx(exact, rel=three_errors)
    assert set(study.table["parameter"]) == set(TRUTH)


def test_real_groups_are_taken_whole(pupils, tmp_path):
    study = pp.converge(schools, pupils, by="school", sizes=[5, 6], replicates=4, **QUICK)
    means = pupils.groupby("school")["y"].mean().to_numpy()
    without_one = (means.sum() - means) / 5
    assert estimates(study, "mu", 6) == pytest.approx(means.mean(), rel=SIX_DIGITS)
    assert np.abs(estimates(study, "mu", 5)[:, None] - without_one).min(axis=1).max() < SIX_DIGITS

    study.save(tmp_path)
    assert pp.load(tmp_path).record.run.by == "school"


@pytest.mark.parametrize("labels", ["str", "category", "int"])
def test_each_simulated_data_set_holds_the_smaller_ones(pupils, labels):
    school = pupils["room"] // 2 * 10 if labels == "int" else pupils["school"].astype(labels)
    base = pp.problem(schools, pupils.assign(school=school)[["school", "y"]], truth=TRUTH)
    few, many = groups_of(base, "school").simulate(base.true_parameters, [4, 15], 0)
    assert [part.data["school"].nunique() for part in (few, many)] == [4, 15]
    assert list(few.data["y"]) == list(many.data["y"][:16])


def test_a_repeated_group_gets_new_inner_groups_and_keeps_its_predictors(pupils):
    def rooms(data):
        codes, names = pd.factorize(data["room"])
        with pm.Model() as model:
            effect = pm.Normal("effect", 0, pm.HalfNormal("tau"), shape=len(names))
            pm.Normal("y", effect[codes] + pm.Normal("b") * data["roll"], observed=data["y"])
        return model

    data = pupils.assign(roll=np.repeat([10, 30, 20, 70, 50, 40], 4))
    twice = groups_of(pp.problem(rooms, data), "school").design(12).data
    assert twice["room"].nunique() == 24
    assert sorted(twice["roll"]) == sorted([*data["roll"]] * 2)


def test_the_lesson_grows_by_groups_with_profile_coverage_beside_walds():
    study = pp.converge(
        "random-effects", sizes=[8], replicates=20, estimators=["mle", "profile"], jobs=1
    )
    rows = study.table.query("parameter == 'mu'").assign(width=lambda t: t["upper"] - t["lower"])
    widths = rows.pivot(index="replicate", columns="estimator", values="width")
    assert (widths["profile"] > widths["mle"]).all()  # Wald's takes the spreads as known
    assert study.summary.query("estimator == 'profile'")["coverage"].between(0.7, 1).all()


def test_calibration_counts_groups(pupils):
    found = pp.calibrate(
        schools, pupils, by="school", n=30, replicates=10, estimators="laplace", jobs=1
    )
    assert set(found.table["n"]) == {30}
    assert set(found.summary["parameter"]) == set(TRUTH)
    assert found.summary["passed"].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "schol"}, "'schol'"),
        ({"by": ["school"]}, "name of one column"),
        ({"by": "school", "sizes": [7]}, "more than the 6 groups"),
        ({"by": "school", "sizes": [5_000_000], "truth": TRUTH}, "rows in 5,000,000 groups"),
    ],
)
def test_bad_requests_are_refused(pupils, options, message):
    with pytest.raises(pp.InputError, match=message):
        pp.converge(schools, pupils, **options, **QUICK)


def test_what_has_no_groups_to_grow_by_is_refused(pupils):
    with pytest.raises(pp.InputError, match="needs the data"):
        pp.converge(schools(pupils), by="school", **QUICK)
    with pytest.raises(pp.InputError, match="no groups"):
        pp.converge("normal", by="school", **QUICK)


def test_a_function_that_knows_only_the_tables_groups_is_refused(pupils):
    def six_schools(data):
        return schools(data.assign(school=["abcdef".index(label) for label in data["school"]]))

    with pytest.raises(pp.InputError, match="must find the groups"):
        pp.converge(six_schools, pupils, truth=TRUTH, by="school", sizes=[12], **QUICK)
