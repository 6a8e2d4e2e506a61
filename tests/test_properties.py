"""Seeded properties: what changes a fit, and what must not."""

import numpy as np
import pytest
from support import MAPS, MLES, fit, lesson, values

import pointpost as pp
from pointpost.core import simulation
from pointpost.core.lesson import call
from pointpost.core.points import several
from pointpost.tables.rows import COUNT

LESSONS = {name: lesson(name) for name in pp.lessons()}
IDENTIFIED = [name for name, it in LESSONS.items() if not it.unidentified]
MIXTURES = [name for name, it in LESSONS.items() if it.exchangeable]
NEEDS = {name: call(it.columns, it.settings) for name, it in LESSONS.items()}
IN_UNITS = [name for name in IDENTIFIED if NEEDS[name].response not in ("toss", COUNT)]
SEEDS = range(3)


def nearest_that_applies(name, estimator):
    """A hierarchy has no joint MAP."""
    return "marginal-map" if LESSONS[name].latent and estimator in MAPS else estimator


def table(name, seed, n=200):
    problem = pp.problem(name, n=n, seed=seed)
    return problem.data, problem.schema


@pytest.mark.parametrize("name", IDENTIFIED)
@pytest.mark.parametrize("estimator", ["mle", "reference-map"])
def test_row_order_changes_nothing(name, estimator):
    estimator = nearest_that_applies(name, estimator)
    for seed in SEEDS:
        data, schema = table(name, seed)
        one, other = (
            fit(lesson(name), rows, estimator, response=schema.response)
            for rows in (data, data.sample(frac=1, random_state=seed))
        )
        assert one.status == other.status == "ok"
        assert other.estimate == pytest.approx(one.estimate, rel=1e-6)


@pytest.mark.parametrize("name", IN_UNITS)
@pytest.mark.parametrize("estimator", MLES + MAPS)
def test_units_change_only_the_jacobian_and_no_z_score(name, estimator):
    estimator = nearest_that_applies(name, estimator)
    for seed in SEEDS:
        data, schema = table(name, seed)
        numbers = [c for c in data if c != schema.response or not schema.classes]
        numbers = [c for c in numbers if c not in schema.levels]
        units = 10.0 ** np.random.default_rng(seed).integers(-9, 10, len(numbers))
        rescaled = data.assign(**(data[numbers] * units))
        one, other = (fit(name, d, estimator, response=schema.response) for d in (data, rescaled))
        modelled = [c == schema.response or NEEDS[name].features == "measurements" for c in numbers]
        jacobian = len(data) * np.log(units[modelled]).sum()
        assert one.status == other.status == "ok"
        assert other.log_likelihood + jacobian == pytest.approx(one.log_likelihood, abs=1e-4)
        scores = [np.nan_to_num(found.estimate / found.sd) for found in (one, other)]
        assert scores[1] == pytest.approx(scores[0], rel=2e-3, abs=1e-5)


@pytest.mark.parametrize("name", [name for name, it in LESSONS.items() if it.compress])
def test_compressed_rows_have_the_same_likelihood_everywhere(name):
    for seed in SEEDS:
        problem = pp.problem(name, n=700, seed=seed)
        problem = problem.take(np.random.default_rng(seed).integers(40, size=700))  # many repeats
        x = problem.bound.inside(
            several(simulation.draw_prior(problem.bound, problem.rng("point")))
        )
        assert len(problem.compressed) <= 40
        whole = sum(map(np.sum, problem.bound.likelihood_terms(x[0])))
        assert problem.uncompiled_log_likelihood(x[0]) == pytest.approx(whole, rel=1e-12)


@pytest.mark.parametrize("name", ["logistic", "softmax", "gaussian-classifier"])
@pytest.mark.parametrize("estimator", MLES)
def test_renaming_classes_renames_the_predictions(name, estimator):
    data, schema = table(name, 0)
    names = dict(zip(schema.classes, "zyx", strict=False))  # the base class changes too
    one, other = (
        pp.compare(name, rows, response="y", estimators=[estimator]).predict(data[["x1", "x2"]])
        for rows in (data, data.assign(y=data["y"].map(names)))
    )
    assert other[list(names.values())].to_numpy() == pytest.approx(one.to_numpy(), abs=1e-7)


@pytest.mark.parametrize("name", MIXTURES)
@pytest.mark.parametrize("prior", [False, True])
def test_em_never_lowers_its_objective_and_its_bound_stays_between(name, prior):
    for seed in range(8):
        em = pp.estimator("reference-map" if prior else "reference-mle", method="em", steps=40)
        history = pp.compare(name, n=60, seed=seed, estimators={"em": em}).fits["em"].history
        height = history["log_posterior" if prior else "log_likelihood"].to_numpy()
        bound = (history["lower_bound"] + height - history["log_likelihood"]).to_numpy()
        assert len(height) == 41
        assert (np.diff(height) > -1e-9).all()
        assert (bound[1:] <= height[1:] + 1e-9).all()
        assert (bound[1:] >= height[:-1] - 1e-9).all()


@pytest.mark.parametrize("name", ["ridge", "lasso", "logistic", "softmax", "mvnormal"])
def test_both_routes_give_one_verdict_on_few_coarse_rows(name):
    seen = set()
    for n in (2, 3, 5, 8, 15):
        for seed in range(6):
            data, schema = table(name, seed, n)
            if schema.classes and data["y"].nunique() < 2:
                continue
            data = data.round() if seed % 2 else data
            fits = pp.compare(name, data, response=schema.response, estimators=MLES).fits
            assert fits["mle"].status == fits["reference-mle"].status
            seen.add(fits["mle"].status)
    assert {"ok", "no-maximum"} <= seen


@pytest.mark.parametrize("name", ["ridge", "logistic"])
def test_collinear_columns_give_a_modest_point_at_the_top_of_the_ridge(name):
    for seed in range(40):
        rng, n = np.random.default_rng(seed), [30, 500][seed % 2]
        a, b, y = rng.integers(1, 9, n), rng.normal(size=n), rng.integers(2, size=n)
        data = {"a": a, "b": b, "c": 3 * a + seed % 3 * b + seed % 5, "y": y}
        ours, textbook = pp.compare(name, data, response="y", estimators=MLES).fits.values()
        assert ours.status == textbook.status == "not-unique"
        assert ours.log_likelihood == pytest.approx(textbook.log_likelihood, abs=1e-7)
        assert np.abs(ours.estimate).max() < 100


def test_a_level_with_one_outcome_never_has_an_mle():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        n, others = rng.choice([20, 60, 400]), rng.choice([0, 1, 8])
        data = {f"x{j}": rng.normal(size=n) for j in range(others)} | {"level": np.arange(n) < 4}
        data["y"] = data["level"] | (np.arange(n) % 3 == seed % 3)
        for found in pp.compare("logistic", data, response="y", estimators=MLES).fits.values():
            assert found.status == "no-maximum"


@pytest.mark.parametrize("estimator", MAPS)
def test_the_lasso_meets_its_optimality_conditions_with_more_columns_than_rows(estimator):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(12, 30))
        y = x[:, :3] @ [3, -2, 1] + rng.normal(size=12)
        data = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y}
        lasso = pp.lesson("lasso", sigma=1, prior_scale=0.5, intercept=False)
        found = fit(lasso, data, estimator, response="y")
        w = values(found, *(f"w[x{j}]" for j in range(30)))
        pull = (y - x @ w) @ x
        assert found.status == "ok"
        assert 0 < np.count_nonzero(w) <= 12
        assert pull[w != 0] == pytest.approx(2 * np.sign(w[w != 0]), rel=1e-7)
        assert (np.abs(pull[w == 0]) <= 2).all()
