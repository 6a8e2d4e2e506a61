"""Models that once fooled the engine, and a machine that fails it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from arviz_stats.base import array_stats
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Apply, Op
from scipy import sparse
from support import fit

import pointpost as pp
from pointpost.engine import diagnostics
from pointpost.engine.compile import interpreter, routes
from pointpost.engine.compile.digest import digest
from pointpost.studies import runs


def calls(rate):
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, rate), observed=[3, 0, 2, 5])
    return model


def test_a_whole_number_is_a_rate_like_any_other():
    assert fit(calls(2), None, "map").estimate == pytest.approx([11 / 6])
    assert pp.compare(calls(2), estimators="map").record.run.priors == ("rate ~ Gamma(2, 2)",)


def test_pymc_has_the_last_word_where_a_rule_of_ours_is_wrong(monkeypatch):
    right = interpreter._ufunc

    def wrong(node):
        return np.sqrt if isinstance(node.op.scalar_op, pytensor.scalar.GammaLn) else right(node)

    monkeypatch.setattr(interpreter, "_ufunc", wrong)
    problem = pp.problem(calls(2))
    assert problem.log_likelihood({"rate": 1}) == pytest.approx(-4 - np.log(6 * 2 * 120))
    assert not problem.bound.compiler.is_fast


def test_a_wrong_kernel_from_the_cache_is_not_used(monkeypatch):
    inputs = routes.FastRoute.inputs

    def doubled(route, data, weights):
        return inputs(route, data, [2 * weight for weight in weights])

    monkeypatch.setattr(routes.FastRoute, "inputs", doubled)
    assert fit(calls(2), None, "map").estimate == pytest.approx([11 / 6])


class BlackBox(Op):
    """A normal log-likelihood that keeps its data, and may fail on its n-th call."""

    def __init__(self, data, error=None, at_call=0):
        self.data, self.error, self.calls_left = np.array(data), error, at_call

    def make_node(self, mu):
        return Apply(self, [pt.as_tensor(mu)], [pt.dscalar(), pt.dscalar()])

    def perform(self, node, inputs, out):
        self.calls_left -= 1
        if self.error and self.calls_left == 0:
            raise self.error
        gaps = self.data - inputs[0]
        out[0][0], out[1][0] = np.asarray(-gaps @ gaps / 2), np.asarray(gaps.sum())

    def pullback(self, inputs, outputs, slopes):
        return [slopes[0] * outputs[1]]


def boxed(box):
    with pm.Model() as model:
        pm.Potential("fit", box(pm.Normal("mu", 0, 1e6))[0])
    return model


def test_an_op_s_own_data_decide_the_answer_and_the_folder():
    models = [boxed(BlackBox([centre - 1.0, centre + 1])) for centre in (7, 70)]
    assert [fit(model, None, "map").estimate[0] for model in models] == pytest.approx([7, 70])
    assert len({runs.identity(pp.problem(model)) for model in models}) == 2


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("estimator", ["map", "nuts"])
def test_an_error_inside_an_op_reaches_the_user(error, estimator):
    box = BlackBox([1.0, 2], error)
    problem = pp.problem(boxed(box))
    target = runs.Fitting(problem).target(pp.estimator(estimator).entry.target)
    if estimator == "nuts":
        target.maxima  # noqa: B018  (so that the error comes while nutpie runs)
    box.calls_left = 3 if estimator == "map" else 500
    with pytest.raises(error):
        pp.estimator(estimator).function(target, np.random.default_rng(0))


def test_the_digest_tells_apart_what_computes_differently():
    x = pt.dvector()
    plain = OpFromGraph([x], [x.sum()])
    own_gradient = OpFromGraph([x], [x.sum()], pullback=lambda i, o, g: [2 * g[0] + 0 * i[0]])
    assert digest([x], [plain(x)]) is not None
    assert digest([x], [own_gradient(x)]) is None
    assert digest([x], [BlackBox([1])(x[0])[0]]) is None
    fixed = [pt.dvector(), pt.vector(shape=(1,)), pt.vector(shape=(3,))]
    assert len({digest([v], [v.sum()]) for v in fixed}) == 3


def test_a_sparse_design_matrix():
    group = np.arange(12) % 3
    with pm.Model() as model:
        design = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(np.eye(3)[group]))
        mean = pytensor.sparse.structured_dot(design, pm.Normal("b", 0, 9, shape=3)[:, None])
        pm.Normal("y", mean[:, 0], 1, observed=np.arange(12.0))
    assert fit(model, None, "mle").estimate == pytest.approx([4.5, 5.5, 6.5])


def minibatch():
    y = pm.Minibatch(np.arange(100.0), batch_size=10)
    pm.Normal("y", pm.Normal("mu"), observed=y, total_size=100)


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        (minibatch, "Minibatch"),
        (lambda: pm.Normal("y", pm.Normal("b") * pm.Data("x", [1, 2]) ** -2), "negative whole"),
        (lambda: pm.Poisson("y", pm.HalfNormal("r"), observed=pm.Data("seen", [1.5, 2])), "1.5"),
        (lambda: [pm.Normal("w", shape=2), pm.Normal("w[0]")], r"labelled 'w\[0\]'"),
        (
            lambda: pm.Normal(
                "y",
                pm.Normal("b") * pm.Data("x", np.ones(4)),
                observed=pm.Data("z", np.ones((4, 1))),
            ),
            r"z \(4, 1\)",
        ),
    ],
)
def test_a_model_that_would_mislead_is_refused_by_name(variables, named):
    with pm.Model() as model:
        variables()
    with pytest.raises(pp.InputError, match=named):
        pp.problem(model)


def test_single_precision_is_refused_by_name():
    with pytensor.config.change_flags(floatX="float32"):
        model = calls(2)
        with pytest.raises(pp.InputError, match="float32"):
            pp.compare("normal")
    with pytest.raises(pp.InputError, match="float32"):
        pp.compare(model)


def test_a_scan_draws_afresh_for_every_replicate():
    def series(data):
        with pm.Model() as model:
            first = pm.Normal.dist(0, 1)
            pm.AR("y", pm.Normal("phi")[None], 1, init_dist=first, observed=data["y"].to_numpy())
        return model

    bound = pp.problem(series, pd.DataFrame({"y": np.arange(30.0)})).bound
    rng = np.random.default_rng(0)
    draws = np.array([bound.draw_observed({"phi": np.array(0.0)}, rng)[0] for _ in range(40)])
    assert np.abs(np.corrcoef(draws) - np.eye(40)).max() < 0.7
    assert abs(np.mean(draws[1:, :-1] * draws[:-1, 1:])) < 0.15  # nor shifted by one


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_an_indicator_gets_arviz_s_figures(share):
    chains = (np.random.default_rng(0).random((4, 1000)) < share) * 1.0
    with np.errstate(all="ignore"):
        ours = diagnostics.convergence(chains[..., None])
        assert ours["r_hat"] == pytest.approx(array_stats.rhat(chains), abs=2e-4)
    assert ours["ess"] == pytest.approx(array_stats.ess(chains), rel=0.05)


def test_weights_with_a_constant_tail_are_left_as_they_are():
    log_weights = np.minimum(np.random.default_rng(0).normal(size=1000), 0.5)
    weights, k_hat = diagnostics.pareto_smooth(log_weights)
    assert weights == pytest.approx(np.exp(log_weights) / np.exp(log_weights).sum())
    assert k_hat == 0


def test_a_lesson_leaves_the_enclosing_model_alone():
    with pm.Model() as mine:
        pm.Normal("y", observed=[1.0])
        assert fit(pp.lesson("bernoulli", alpha=7), [1, 0], "map").status == "ok"
        assert "theta" in pp.problem("bernoulli").model.named_vars
    assert list(mine.named_vars) == ["y"]


def test_calls_in_threads_agree_and_leave_the_settings_as_they_were():
    def settings():
        return pytensor.config.mode, pytensor.config.cxx, pytensor.config.numba__cache

    before = settings()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: fit(calls(2), None, "find-map").estimate[0], range(8)))
    assert settings() == before
    assert found == [found[0]] * 8


def test_a_cache_cut_short_or_unwritable_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {
        "PYTENSOR_FLAGS": f"base_compiledir={tmp_path / 'cache'}",
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "POINTPOST_CACHE": str(tmp_path / "file" / "cache"),
    }
    words = "converge exponential --estimators map --replicates 3 --sizes 5 --out out".split()  # noqa: SIM905
    command = [sys.executable, "-m", "pointpost", *words]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    first, cached = pp.load(tmp_path / "out").table, list(tmp_path.rglob("*.nb[ci]"))
    for file in cached:
        os.truncate(file, file.stat().st_size // 2)
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert len(cached) > 2
    pd.testing.assert_frame_equal(pp.load(tmp_path / "out").table, first)


def test_a_network_is_not_sampled_again_for_a_mode_that_it_does_not_use(monkeypatch):
    from pointpost.engine import nutpie_bridge

    sample, seeds = nutpie_bridge.sample, []

    def counted(*arguments, **options):
        seeds.append(options["seed"])
        return sample(*arguments, **options)

    monkeypatch.setattr(nutpie_bridge, "sample", counted)
    short = pp.estimator("nuts", draws=20, tune=20, chains=2)
    pp.compare("network", n=30, estimators=["map", "laplace", short])
    assert len(seeds) == len(set(seeds)) > 0
