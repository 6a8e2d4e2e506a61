"""Studies against sampling theory, and calibration."""

import numpy as np
import pandas as pd
import pytest

import pointpost as pp


def test_the_variance_mle_is_short_by_one_part_in_n():
    study = pp.converge("normal", sizes=[4, 16], replicates=1500, estimators=["mle"], jobs=1)
    rows = study.summary.query("parameter == 'variance'")
    n = rows["n"].to_numpy()
    assert (np.abs(rows["bias"] + 4 / n) < 4 * rows["bias_mcse"]).all()
    assert rows["bias_mcse"].to_numpy() == pytest.approx(
        4 * np.sqrt(2 * (n - 1) / 1500) / n, rel=0.1
    )
    assert rows["rmse"].to_numpy() == pytest.approx(4 * np.sqrt(2 * n - 1) / n, rel=0.06)


def test_a_boundary_fit_counts_as_a_fit_and_as_a_miss():
    study = pp.converge("bernoulli", sizes=[1], replicates=20, estimators=["mle"])
    row = study.summary.iloc[0]
    assert (row["fits"], row["failed"], row["coverage"]) == (20, 0, 0)
    assert row["coverage_mcse"] > 0


def test_failed_fits_are_counted_and_every_estimator_sees_the_same_prefixes():
    study = pp.converge(
        "logistic", sizes=[5, 300], replicates=30, estimators=["mle", "reference-mle"]
    )
    failed = study.summary.query("parameter == 'intercept'")["failed"].to_numpy()
    assert failed[0] == failed[2] > 10
    assert failed[1] == failed[3] == 0
    coin = pp.converge("bernoulli", sizes=[9, 10], replicates=30, estimators=["mle"]).table
    heads = (coin["estimate"] * coin["n"]).round().to_numpy().reshape(2, 30)
    assert set(heads[1] - heads[0]) == {0, 1}


def test_real_data_has_no_truth_and_ends_at_the_full_fit():
    data = np.random.default_rng(0).exponential(size=50)
    study = pp.converge("exponential", data, sizes=[5, 50], replicates=6, estimators=["mle"])
    assert study.summary[["bias", "coverage"]].isna().all(axis=None)
    assert study.table.query("n == 50")["estimate"].to_numpy() == pytest.approx(1 / data.mean())
    assert study.table.query("n == 5")["estimate"].nunique() == 6


def test_components_are_matched_to_a_truth_given_in_any_order():
    truth = {"rate[0]": 5, "rate[1]": 0.2, "weight[0]": 0.3}
    study = pp.converge(
        "exponential-mixture", truth=truth, sizes=[2000], replicates=8, estimators=["reference-mle"]
    )
    truths = study.table.groupby("parameter", sort=False)["truth"].first().to_numpy()
    assert (study.summary["rmse"].to_numpy() < 0.15 * truths).all()


def test_calibration_passes_right_posteriors_and_fails_a_poor_one():
    lesson = pp.lesson("exponential", alpha=0.3, beta=1)
    quick = pp.calibrate(
        lesson, n=1, replicates=1500, estimators=["reference-posterior", "laplace"], jobs=1
    )
    assert list(quick.summary["passed"]) == [True, False]
    sampled = pp.calibrate("normal", n=10, replicates=100, estimators=["nuts"], jobs=1)
    assert sampled.summary["passed"].all()


def test_loo_matches_the_exact_leave_one_out_score():
    loo = pp.compare("bernoulli", [1] * 14 + [0] * 6).record.loo
    assert loo["elpd"] == pytest.approx(14 * np.log(15 / 23) + 6 * np.log(7 / 23), abs=0.15)


def test_power_scaling_tells_a_strong_prior_from_a_weak_one():
    tosses = pd.Series([1] * 40 + [0] * 10)
    weak, strong = (
        pp.compare(pp.lesson("bernoulli", alpha=1.1, beta=beta), tosses).record.sensitivity.iloc[0]
        for beta in (1.1, 40)
    )
    assert weak["prior"] < 0.05 < strong["prior"]
    assert strong["diagnosis"] == "the prior and the data both matter"
