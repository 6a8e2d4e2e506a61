"""Every pair of lesson and estimator, driven by the two registries."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest

import pointpost as pp
from pointpost.core.fit import summarise
from pointpost.estimators import REGISTRY
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.targets import BRIEF

LESSONS = pp.lessons()
DECLARED = {name: pp.lesson(name) for name in LESSONS}
WITH_REFERENCE = [name for name, it in DECLARED.items() if it.mle and it.map]


CHAINS, MOVES = 1000, 60  # of Metropolis, and the accepted steps of each


@cache
def everything(name):
    estimators = [pp.estimator(e, **({"steps": 600} if e == "advi" else {})) for e in REGISTRY]
    return pp.compare(name, n=80 if DECLARED[name].unidentified else 400, estimators=estimators)


@pytest.mark.parametrize("name", LESSONS)
def test_exactly_the_known_pairs_do_not_apply(name):
    fits = everything(name).fits
    declined = {e for e, fit in fits.items() if fit.status == "not-applicable"}
    references = {e: entry.aims_at for e, entry in REGISTRY.items() if entry.is_reference}
    unsolved = {e for e, aim in references.items() if not getattr(DECLARED[name], aim)}
    assert declined == unsolved | ({"profile"} if DECLARED[name].unidentified else set())
    for fit in fits.values():
        assert fit.reason.endswith(".")
        if fit.status in ("not-applicable", "no-maximum"):
            assert np.isnan(fit.values).all()
        elif fit.status == "ok":
            assert np.isfinite(fit.estimate).all()
            assert (fit.draws is not None) == REGISTRY[fit.estimator].draws
    assert fits["marginal-map"].status == fits["nuts"].status == "ok"
    assert fits["map"].status == ("no-maximum" if DECLARED[name].latent else "ok")  # the funnel


@pytest.mark.parametrize("name", WITH_REFERENCE)
@pytest.mark.parametrize("mode", ["mle", "map"])
def test_pymc_and_the_textbook_find_the_same_mode(name, mode):
    ours, textbook = (everything(name).fits[e] for e in (mode, f"reference-{mode}"))
    assert ours.status == textbook.status == "ok"
    assert ours.estimate == pytest.approx(textbook.estimate, rel=1e-6, abs=0)
    assert ours.sd == pytest.approx(textbook.sd, rel=1e-3, nan_ok=True)
    assert ours.log_likelihood == pytest.approx(textbook.log_likelihood, abs=1e-5)


def by_metropolis(problem, draws):
    """An independent check on NUTS, with no gradient: many short chains from its own draws.

    They forget where they started, so if those draws were not of the posterior, these move away.
    """
    density, rng = problem.likelihood.of(prior=True, jacobian=True), np.random.default_rng(0)
    draws = draws.reshape(-1, draws.shape[-1])
    x = problem.unconstrained(draws[:: len(draws) // CHAINS])
    step = np.linalg.cholesky(np.atleast_2d(np.cov(x.T))) * 1.5 / np.sqrt(x.shape[1])
    heights, moves, visited = density.many(x)[0], 0, []
    while moves < MOVES * len(x):
        proposed = x + rng.standard_normal(x.shape) @ step.T
        new = density.many(proposed)[0]
        accepted = np.log(rng.random(len(x))) < new - heights
        x[accepted], heights[accepted] = proposed[accepted], new[accepted]
        moves += accepted.sum()
        visited.append(x.copy())
    x = np.concatenate(visited[: len(visited) // 2 : -10])  # from the chains' second half
    return summarise(problem.in_ascending_order(problem.expand(x)))


@pytest.mark.parametrize("name", LESSONS)
def test_every_posterior_called_ok_is_the_posterior(name):
    result = everything(name)
    fits, judged = result.fits, result.problem.layout.judged
    if DECLARED[name].posterior:
        mean, sd = fits["reference-posterior"].values[:2, judged]
    else:
        mean, sd = by_metropolis(result.problem, fits["nuts"].draws)[:2, judged]
    for e, slack in {"nuts": 0.12, "importance": 0.15, "advi": 0.4}.items():
        if fits[e].status == "ok":
            assert (np.abs(fits[e].estimate[judged] - mean) < slack * sd).all()
            assert fits[e].sd[judged] == pytest.approx(sd, rel=slack)


@pytest.mark.parametrize("name", ["bernoulli", "normal", "exponential", "ridge"])
def test_approximations_succeed_on_a_nearly_gaussian_posterior(name):
    fits = everything(name).fits
    assert {fits[e].status for e in ("laplace", "importance", "advi")} == {"ok"}


@pytest.mark.parametrize("name", WITH_REFERENCE)
def test_a_study_s_newton_alone_agrees_with_find_map_then_newton(name):
    result = everything(name)
    alone = Fitting(result.problem, BRIEF).fit(pp.estimator("map"))
    assert (alone.method, result.fits["map"].method) == ("Newton", "find_MAP, then Newton")
    assert alone.estimate == pytest.approx(result.fits["map"].estimate, rel=1e-6, abs=0)


@pytest.mark.parametrize("name", LESSONS)
def test_every_lesson_has_a_finding_and_a_page(name):
    result = everything(name)
    assert result.finding.answer in ("enough", "not-enough")
    assert {"posterior", "predictive", "trace"} <= set(result.figures)


@pytest.mark.parametrize("name", LESSONS)
def test_every_lesson_closes_on_its_truth(name):
    sizes = [30, 600] if DECLARED[name].unidentified else [50, 3000]
    study = pp.converge(name, sizes=sizes, replicates=4, estimators=["marginal-map"], jobs=1)
    errors = study.summary.groupby("n")["rmse"].mean()
    assert errors.iloc[1] < errors.iloc[0] * 0.6


ANOTHER_PROCESS = """
import sys
import pointpost as pp
from pointpost.engine.compile import kernel

def compiled_again(*_):
    sys.exit("The kernel was not found on disk.")

kernel._graph_function = compiled_again
for name in pp.lessons():
    print(pp.problem(name, n=23, seed=5).likelihood.route.any_size)
"""


def test_one_kernel_serves_every_data_set_and_is_kept_on_disk():
    for name in LESSONS:
        assert pp.problem(name).bound.compiler.is_fast
    printed = subprocess.check_output([sys.executable, "-c", ANOTHER_PROCESS], text=True)
    assert printed.split() == ["True"] * len(LESSONS)
