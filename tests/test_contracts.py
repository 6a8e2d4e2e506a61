"""Every pair of lesson and estimator, driven by the two registries."""

from functools import cache

import numpy as np
import pytest

import pointpost as pp
from pointpost.estimators import REGISTRY

LESSONS = pp.lessons()
NO_CONJUGATE = {"lasso", "logistic", "softmax", "network"} | {n for n in LESSONS if "mixture" in n}
NOT_APPLICABLE = {
    *((name, "reference-posterior") for name in NO_CONJUGATE),
    ("network", "reference-mle"),
    ("network", "reference-map"),
}
WITH_REFERENCE = [name for name in LESSONS if name != "network"]


@cache
def everything(name):
    estimators = [pp.estimator(e, **({"steps": 600} if e == "advi" else {})) for e in REGISTRY]
    return pp.compare(name, n=80 if name == "network" else 400, estimators=estimators)


@pytest.mark.parametrize("name", LESSONS)
def test_exactly_the_known_pairs_do_not_apply(name):
    fits = everything(name).fits
    declined = {(name, e) for e, fit in fits.items() if fit.status == "not-applicable"}
    assert declined == {pair for pair in NOT_APPLICABLE if pair[0] == name}
    for fit in fits.values():
        assert fit.reason.endswith(".")
        if fit.status in ("not-applicable", "no-maximum"):
            assert np.isnan(fit.values).all()
        elif fit.status == "ok":
            assert np.isfinite(fit.estimate).all()
            assert (fit.posterior is not None) == REGISTRY[fit.estimator].draws
    assert fits["map"].status == fits["nuts"].status == "ok"


@pytest.mark.parametrize("name", WITH_REFERENCE)
@pytest.mark.parametrize("mode", ["mle", "map"])
def test_pymc_and_the_textbook_find_the_same_mode(name, mode):
    ours, textbook = (everything(name).fits[e] for e in (mode, f"reference-{mode}"))
    assert ours.status == textbook.status == "ok"
    assert ours.estimate == pytest.approx(textbook.estimate, rel=1e-6, abs=0)
    assert ours.sd == pytest.approx(textbook.sd, rel=1e-3, nan_ok=True)
    assert ours.log_likelihood == pytest.approx(textbook.log_likelihood, abs=1e-5)


@pytest.mark.parametrize("name", LESSONS)
def test_every_posterior_called_ok_is_the_posterior(name):
    fits = everything(name).fits
    exact = fits["nuts" if name in NO_CONJUGATE else "reference-posterior"]
    judged = exact.layout.judged
    for e, slack in {"nuts": 0.12, "importance": 0.15, "advi": 0.4}.items():
        if fits[e].status == "ok":
            assert (np.abs(fits[e].estimate - exact.estimate) < slack * exact.sd)[judged].all()
            assert fits[e].sd[judged] == pytest.approx(exact.sd[judged], rel=slack)


@pytest.mark.parametrize("name", ["bernoulli", "normal", "exponential", "ridge"])
def test_approximations_succeed_on_a_nearly_gaussian_posterior(name):
    fits = everything(name).fits
    assert {fits[e].status for e in ("laplace", "importance", "advi")} == {"ok"}


@pytest.mark.parametrize("name", WITH_REFERENCE)
def test_a_study_s_newton_alone_agrees_with_find_map_then_newton(name):
    result = everything(name)
    alone = pp.estimator("map")(result.problem.take(slice(None)))
    assert (alone.method, result.fits["map"].method) == ("Newton", "find_MAP, then Newton")
    assert alone.estimate == pytest.approx(result.fits["map"].estimate, rel=1e-6, abs=0)


@pytest.mark.parametrize("name", LESSONS)
def test_every_lesson_has_a_finding_and_a_page(name):
    result = everything(name)
    assert result.finding.answer in ("enough", "not-enough")
    assert {"posterior", "predictive", "trace"} <= set(result.figures)


@pytest.mark.parametrize("name", LESSONS)
def test_every_lesson_closes_on_its_truth(name):
    sizes = [30, 600] if name == "network" else [50, 3000]
    study = pp.converge(name, sizes=sizes, replicates=4, estimators=["map"], jobs=1)
    errors = study.summary.groupby("n")["rmse"].mean()
    assert errors.iloc[1] < errors.iloc[0] * 0.6


@pytest.mark.parametrize("name", LESSONS)
def test_one_kernel_serves_every_data_set_and_can_be_kept_on_disk(name):
    one, other = (pp.problem(name, n=n, seed=n).graph for n in (20, 50))
    assert one._kernel == other._kernel
