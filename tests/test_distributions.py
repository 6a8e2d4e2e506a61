"""The engine against PyMC, for every distribution that PyMC exports.

Each is a prior and a likelihood, with whole numbers, floats and arrays as its settings. The
kernel's graph is interpreted, since compiling them all takes minutes: set POINTPOST_COMPILE_ALL=1
for that. Every model's compiled value is also checked whenever it runs.
"""

import os
import warnings

import numpy as np
import pymc as pm
import pytensor
import pytest
from pytensor.compile.mode import Mode
from pytensor.gradient import NullTypeGradError

import pointpost as pp
from pointpost.core.row_tests import generic_point
from pointpost.engine.compile.hoist import hoist
from pointpost.engine.compile.interpreter import Program
from pointpost.engine.compile.kernel import value_and_gradient

COMPILED = bool(os.environ.get("POINTPOST_COMPILE_ALL"))
DRAWS = 300
EYE, NEIGHBOURS = np.eye(3, dtype=int), 1 - np.eye(3, dtype=int)
START = {"init_dist": pm.Normal.dist(0, 1), "steps": 3}
MV_START = {"init_dist": pm.MvNormal.dist(np.zeros(3), EYE), "steps": 2}


def share(s):
    return s / (1 + s)


def sds(s):
    return pm.Exponential.dist(s, shape=3)


# How to give each distribution one positive number s. Those in WHOLE take only one at a time.
SETTINGS = {
    "AsymmetricLaplace": lambda s: {"kappa": s, "mu": 1, "b": s},
    "Bernoulli": lambda s: {"p": share(s)},
    "BetaBinomial": lambda s: {"n": 9, "alpha": s, "beta": 3},
    "Binomial": lambda s: {"n": 9, "p": share(s)},
    "Censored": lambda s: {"dist": pm.Exponential.dist(s), "lower": None, "upper": 1},
    "ChiSquared": lambda s: {"nu": s},
    "CustomDist": lambda s: {"dist": lambda size: 1 + pm.Gamma.dist(3, 2, size=size)},
    "DiracDelta": lambda s: {"c": 2.0 * s},
    "DiscreteUniform": lambda s: {"lower": 1, "upper": 5},
    "DiscreteWeibull": lambda s: {"q": share(s), "beta": 2},
    "ExGaussian": lambda s: {"mu": 1, "sigma": 2, "nu": s},
    "Exponential": lambda s: {"lam": s},
    "Flat": lambda s: {},
    "Geometric": lambda s: {"p": share(s)},
    "Gumbel": lambda s: {"mu": 1, "beta": s},
    "HalfCauchy": lambda s: {"beta": s},
    "HalfFlat": lambda s: {},
    "HalfNormal": lambda s: {"tau": s},
    "HalfStudentT": lambda s: {"nu": 5, "lam": s},
    "HurdleGamma": lambda s: {"psi": share(s), "alpha": 2, "beta": s},
    "HurdleLogNormal": lambda s: {"psi": share(s), "mu": 0, "sigma": s},
    "HurdleNegativeBinomial": lambda s: {"psi": share(s), "mu": s, "alpha": 3},
    "HurdlePoisson": lambda s: {"psi": share(s), "mu": s},
    "HyperGeometric": lambda s: {"N": 20, "k": 8, "n": 5},
    "Interpolated": lambda s: {"x_points": np.arange(4.0), "pdf_points": np.array([1.0, 2, 2, 1])},
    "Kumaraswamy": lambda s: {"a": s, "b": 3},
    "Laplace": lambda s: {"mu": 1, "b": s},
    "Logistic": lambda s: {"mu": 1, "s": s},
    "NegativeBinomial": lambda s: {"mu": s, "alpha": 3},
    "OrderedLogistic": lambda s: {"eta": s, "cutpoints": np.array([1, 3])},
    "OrderedProbit": lambda s: {"eta": s, "cutpoints": np.array([1, 3]), "sigma": 2},
    "Pareto": lambda s: {"alpha": s, "m": 2},
    "Poisson": lambda s: {"mu": s},
    "Rice": lambda s: {"nu": 3, "sigma": s},
    "SkewNormal": lambda s: {"mu": 1, "tau": s, "alpha": 2},
    "SkewStudentT": lambda s: {"a": 3, "b": 4, "mu": 1, "sigma": s},
    "StudentT": lambda s: {"nu": s, "mu": 1, "lam": s},
    "Triangular": lambda s: {"lower": 0, "c": s, "upper": 9},
    "Truncated": lambda s: {"dist": pm.Exponential.dist(s), "lower": 1, "upper": 3},
    "TruncatedNormal": lambda s: {"mu": 1, "sigma": s, "lower": 0, "upper": 4},
    "Uniform": lambda s: {"lower": -1, "upper": 9 + s},
    "VonMises": lambda s: {"mu": 1, "kappa": s},
    "Wald": lambda s: {"mu": 2, "lam": s},
    "ZeroInflatedBinomial": lambda s: {"psi": share(s), "n": 9, "p": 0.4},
    "ZeroInflatedNegativeBinomial": lambda s: {"psi": share(s), "mu": s, "alpha": 3},
    "ZeroInflatedPoisson": lambda s: {"psi": share(s), "mu": s},
    **dict.fromkeys(["Normal", "LogNormal", "LogitNormal"], lambda s: {"mu": 1, "tau": s}),
    **dict.fromkeys(["Moyal"], lambda s: {"mu": 1, "sigma": s}),
    **dict.fromkeys(
        ["Beta", "Cauchy", "Gamma", "InverseGamma", "Weibull"], lambda s: {"alpha": 3, "beta": s}
    ),
}
WHOLE = {
    "AR": lambda s: {"rho": [0.5], "sigma": s, **START},
    "CAR": lambda s: {"mu": np.zeros(3), "W": NEIGHBOURS, "alpha": 0.5, "tau": s},
    "Categorical": lambda s: {"logit_p": s * np.array([0, 1, 1])},
    "Dirichlet": lambda s: {"a": s * np.array([1, 2, 3])},
    "DirichletMultinomial": lambda s: {"n": 9, "a": s * np.array([1, 2, 3])},
    "EulerMaruyama": lambda s: {
        "dt": 0.1,
        "sde_fn": lambda x, s: (-x, s),
        "sde_pars": (s,),
        **START,
    },
    "GARCH11": lambda s: {"omega": s, "alpha_1": 0.2, "beta_1": 0.3, "initial_vol": 1, "steps": 3},
    "GaussianRandomWalk": lambda s: {"mu": 1, "sigma": s, **START},
    "ICAR": lambda s: {"W": NEIGHBOURS, "sigma": s},
    "KroneckerNormal": lambda s: {"mu": np.zeros(9), "covs": [EYE, EYE + 1], "sigma": s},
    "LKJCholeskyCov": lambda s: {"n": 3, "eta": 2, "sd_dist": sds(s), "compute_corr": False},
    "LKJCorr": lambda s: {"n": 3, "eta": 2},
    "MatrixNormal": lambda s: {"mu": np.zeros((3, 3)), "rowcov": s * EYE, "colcov": EYE + 1},
    "Mixture": lambda s: {"w": [0.3, 0.7], "comp_dists": pm.Exponential.dist(s * np.array([1, 2]))},
    "Multinomial": lambda s: {"n": 9, "p": pm.math.stack([share(s), 1 - share(s)])},
    "MvGaussianRandomWalk": lambda s: {"mu": np.zeros(3), "cov": s * EYE + 1, **MV_START},
    "MvNormal": lambda s: {"mu": np.zeros(3), "tau": s * EYE + 1},
    "MvStudentT": lambda s: {"nu": 5, "mu": np.zeros(3), "scale": s * EYE + 1},
    "MvStudentTRandomWalk": lambda s: {"nu": 5, "mu": np.zeros(3), "scale": s * EYE, **MV_START},
    "NormalMixture": lambda s: {"w": [0.3, 0.7], "mu": [0, 4], "tau": s},
    "OrderedMultinomial": lambda s: {"eta": s, "cutpoints": np.array([1, 3]), "n": 9},
    "RandomWalk": lambda s: {"innovation_dist": pm.Laplace.dist(0, s), **START},
    "StickBreakingWeights": lambda s: {"alpha": s, "K": 3},
    "Wishart": lambda s: {"nu": 5, "V": s * EYE},
    "ZeroSumNormal": lambda s: {"sigma": s, "shape": 3},
}
NOT_WALKED = {
    *("Continuous", "Discrete", "Distribution", "SymbolicRandomVariable"),  # base classes
    *("DensityDist", "Lognormal", "WishartBartlett"),  # other names for those above
    "PolyaGamma",  # it needs a package of its own
    "Simulator",  # it has no density, and is refused
}
STARTS_AT_RANDOM = {"EulerMaruyama"}
CANNOT_DRAW = {"Flat", "HalfFlat", "ICAR"}
NOT_OBSERVED = {"LKJCholeskyCov", "LKJCorr", "Flat", "HalfFlat", "ICAR"}


def uncompiled():
    return pytensor.config.change_flags(mode=Mode("py", "fast_compile"), cxx="")


def model_of(name):
    """Priors with each kind of setting, and observations whose setting is a parameter."""
    settings, kind = (SETTINGS | WHOLE)[name], getattr(pm, name)
    fixed = [2, 2.5] if name in WHOLE else [2, 2.5, np.array([2, 3])]
    with pm.Model() as model:
        free = pm.LogNormal("s", 1, 0.1)
        for i, s in enumerate(fixed):
            kind(f"prior {i}", **settings(s))
        for i, s in enumerate([] if name in NOT_OBSERVED else [*fixed, free]):
            seen = pm.draw(kind.dist(**settings(3 if s is free else s)), random_seed=i)
            given = {key: value for key, value in settings(s).items() if key != "steps"}
            kind(f"seen {i}", **given, observed=seen)
    return model


def kernel_s_answer(bound, x):
    """The value and gradient of the posterior density, from the graph that is compiled."""
    if COMPILED:
        return bound.density().of(prior=True, jacobian=True)(x)
    terms, weights = bound.graph.terms, bound.graph.terms.weights()
    hoisted = hoist(terms.sums(weights), terms.values, [*bound.graph.sources, *weights])
    switches, outputs = value_and_gradient(hoisted.parameters, hoisted.outputs, checked=False)
    ones = [np.ones(shape) for shape in bound.compiler.term_shapes(bound.data)]
    program = Program([*switches, *hoisted.parameters, *hoisted.inputs], outputs)
    on = [np.array(1)] * len(switches)
    value, *slopes = program(*on, *bound.space.split(x), *hoisted.arrays([*bound.data, *ones]))
    return value, np.concatenate([np.ravel(slope) for slope in slopes])


def test_every_distribution_is_walked():
    assert set(pm.distributions.__all__) == {*SETTINGS, *WHOLE, *NOT_WALKED}


@pytest.mark.parametrize("name", sorted(SETTINGS | WHOLE))
def test_start_density_gradient_and_draws_are_pymc_s(name):
    with uncompiled(), warnings.catch_warnings(action="ignore"):
        model = model_of(name)
        bound = pp.problem(model, latent=[]).bound
        assert not bound.graph.verbatim

        start = np.concatenate([np.ravel(v) for v in model.initial_point().values()])
        if name not in STARTS_AT_RANDOM:
            assert bound.space.initial_point == pytest.approx(start, rel=1e-6)

        x = generic_point(bound)
        names = [value.name for value in model.value_vars]
        at = dict(zip(names, bound.compiler.arguments(bound.space, x), strict=True))
        density = model.compile_logp()
        assert sum(map(np.sum, bound.all_terms(x))) == pytest.approx(density(at), rel=1e-6)

        check_gradient(model, bound, x, at, density)
        if name not in CANNOT_DRAW:
            check_draws(model, bound)


def check_gradient(model, bound, x, at, density):
    """A discrete prior has no gradient, so it is tested as a likelihood alone."""
    if model.discrete_value_vars:
        model = pm.do(model, {rv: at[rv.name] for rv in model.free_RVs[1:]})
        bound, x, density = pp.problem(model, latent=[]).bound, x[:1], model.compile_logp()
        at = {"s_log__": x[0]}
    try:
        expected = model.compile_dlogp()(at)
    except NotImplementedError, NullTypeGradError:
        assert not bound.compiler.differentiable
        return
    value, gradient = kernel_s_answer(bound, x)
    assert value == pytest.approx(density(at), rel=1e-6)
    assert gradient == pytest.approx(expected, rel=1e-5, abs=1e-6)


def check_draws(model, bound):
    """By the mean and spread of arctan, which every distribution has."""
    rng, rvs = np.random.default_rng(0), [*model.free_RVs, *model.observed_RVs]
    ours = []
    for _ in range(DRAWS):
        point = bound.draw_prior(rng)
        ours.append([*point.values(), *bound.draw_observed(point, rng)])
    theirs = pm.draw(rvs, draws=DRAWS, random_seed=1)
    for one, other in zip(zip(*ours, strict=True), theirs, strict=True):
        one, other = np.arctan(np.array(one, float)), np.arctan(other.astype(float))
        for power in (1, 2):
            error = np.sqrt(((one**power).var(axis=0) + (other**power).var(axis=0)) / DRAWS)
            gap = np.abs((one**power).mean(axis=0) - (other**power).mean(axis=0))
            assert (gap <= 5 * error + 1e-9).all()
