"""Pages 17 and 18 of the course, checked against exact values."""

import numpy as np
from course_support import run
from pytest import approx  # noqa: PT013
from scipy import integrate, stats

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def spread_density(tau):
    """The eight schools' posterior of τ, up to a factor, by completing the square in μ."""
    precision = 1 / (tau**2 + ERRORS**2)
    total = precision.sum() + 1 / 100
    squares = precision @ EFFECTS**2 - (precision @ EFFECTS) ** 2 / total + tau**2 / 100
    return np.sqrt(precision.prod() / total) * np.exp(-squares / 2) * 1e9


def test_when_the_mode_misleads():
    facts, finding = run("when_the_mode_misleads")
    assert facts["nearest"] > 1.5
    assert facts["median"] == approx(stats.chi.median(20), abs=0.06)
    total = integrate.quad(spread_density, 0, 80)[0]
    mean = integrate.quad(lambda tau: tau * spread_density(tau), 0, 80)[0] / total
    assert facts["above"] == approx(integrate.quad(spread_density, 1, 80)[0] / total, abs=1e-4)
    assert facts["tau"] == approx(mean, abs=1e-3)
    assert facts["sampled"] == approx(mean, abs=0.3)
    assert facts["falls"]
    assert (facts["centred"], facts["marginal"]) == ("no-maximum", "boundary")
    assert facts["integrated"] == 0
    assert facts["other_mode"] > 2 * mean
    assert 1 / 8 < facts["best"] < 0.35
    assert facts["wider_mode"] == approx(facts["wider_mean"], rel=0.1)
    assert facts["verified"] == approx(30_000)
    assert abs(facts["stock"]) < 1
    assert "86.5% of the probability" in finding
    assert "a mean of 30,000" in finding


def test_growing_data():
    facts, finding = run("growing_data")
    assert facts["mismatch"] < 1e-10
    assert facts["gap_many"] < facts["gap_few"] / 5
    shifts = 1 / np.sqrt(2 + facts["shares"].index.to_numpy())
    assert list(facts["shares"]["estimate"]) == list(shifts <= 0.25)
    assert facts["shares"].loc[2, "uncertainty"] >= 0.9
    assert facts["from_n"] == 20
    assert (facts["error_power"], facts["gap_power"]) == approx((-0.5, -1), abs=0.08)
    assert facts["coverage"] == approx(0.95, abs=0.04)
    assert facts["covers_few"] == approx(stats.binom.pmf([3, 4], 5, 0.9).sum())
    assert facts["covers_many"] == approx(0.95, abs=0.005)
    assert facts["laplace_p"] < 1e-4 < facts["posterior_p"]
    assert facts["held"] == approx(0.95, abs=0.005)
    assert facts["stubborn_gap"] > 1
    assert "Across 4 models" in finding
