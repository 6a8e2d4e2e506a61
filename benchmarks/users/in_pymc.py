"""The models in PyMC. pointpost and nutpie are given the same ones."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt

ORDERED = pm.distributions.transforms.ordered


def hierarchy(data: pd.DataFrame) -> pm.Model:
    g, x = data["g"].to_numpy(), data["x"].to_numpy()
    with pm.Model() as model:
        b = pm.Normal("b", 0, 5, shape=2)
        u = pm.HalfNormal("tau", 2) * pm.Normal("z", shape=data["g"].nunique())
        pm.Normal("y", b[0] + b[1] * x + u[g], pm.HalfNormal("sigma", 2), observed=data["y"])
    return model


def survival(data: pd.DataFrame) -> pm.Model:
    x = data[["x", "treated"]].to_numpy()
    with pm.Model() as model:
        scale = pm.math.exp(pm.Normal("a", 0, 5) + x @ pm.Normal("b", 0, 2, shape=2))
        time = pm.Weibull.dist(pm.Gamma("k", 2, 1), scale)
        pm.Censored("y", time, lower=None, upper=data["end"].to_numpy(), observed=data["y"])
    return model


def ordinal(data: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        cuts = pm.Normal("cuts", 0, 3, shape=4, transform=ORDERED, initval=np.linspace(-2, 2, 4))
        score = data[["x", "w"]].to_numpy() @ pm.Normal("b", 0, 2, shape=2)
        pm.OrderedLogistic("y", score, cuts, observed=data["y"], compute_p=False)
    return model


def volatility(data: pd.DataFrame) -> pm.Model:
    y = data["y"].to_numpy()
    with pm.Model() as model:
        mu, omega = pm.Normal("mu", 0, 1), pm.HalfNormal("omega", 1)
        shock, memory = pm.Beta("shock", 2, 4), pm.Beta("memory", 3, 3)
        variance = pytensor.scan(
            lambda error, before, omega, shock, memory: omega + shock * error**2 + memory * before,
            sequences=[y[:-1] - mu],
            outputs_info=[pt.ones(())],
            non_sequences=[omega, shock, memory],
            return_updates=False,
        )
        pm.Normal("y", mu, pm.math.sqrt(variance), observed=y[1:])
    return model


def process(data: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        length, height = pm.Gamma("ell", 4, 4), pm.HalfNormal("eta", 2)
        gp = pm.gp.Marginal(cov_func=height**2 * pm.gp.cov.ExpQuad(1, length))
        noise = pm.HalfNormal("sigma", 1)
        gp.marginal_likelihood("y", data[["x"]].to_numpy(), data["y"].to_numpy(), noise)
    return model


def mixture(data: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        w = pm.Dirichlet("w", [2, 2])
        mu = pm.Normal("mu", 0, 5, shape=2, transform=ORDERED, initval=[-1, 1])
        pm.NormalMixture("y", w, mu, pm.Gamma("sigma", 3, 3, shape=2), observed=data["y"])
    return model


def binary(data: pd.DataFrame) -> pm.Model:
    g, x = data["g"].to_numpy(), data["x"].to_numpy()
    with pm.Model() as model:
        b = pm.Normal("b", 0, 5, shape=2)
        u = pm.HalfNormal("tau", 3) * pm.Normal("z", shape=data["g"].nunique())
        pm.Bernoulli("y", logit_p=b[0] + b[1] * x + u[g], observed=data["y"])
    return model


def counts(data: pd.DataFrame) -> pm.Model:
    g, x = data["g"].to_numpy(), data["x"].to_numpy()
    with pm.Model() as model:
        mean = pm.math.exp(pm.Normal("a", 0, 3, shape=4)[g] + pm.Normal("b", 0, 2) * x)
        pm.NegativeBinomial("y", mu=mean, alpha=pm.Gamma("k", 2, 0.5), observed=data["y"])
    return model


def robust(data: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 5) + data[["x", "w"]].to_numpy() @ pm.Normal("b", 0, 5, shape=2)
        nu, sigma = pm.Gamma("nu", 2, 0.1), pm.HalfNormal("sigma", 2)
        pm.StudentT("y", nu=nu, mu=mean, sigma=sigma, observed=data["y"])
    return model


def dose(data: pd.DataFrame) -> pm.Model:
    x = data["x"].to_numpy()
    with pm.Model() as model:
        base, most = pm.Normal("base", 0, 10), pm.Normal("most", 0, 20)
        mean = base + most * x / (pm.LogNormal("half", 2, 1.5) + x)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 3), observed=data["y"])
    return model


def zeros(data: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        mean = pm.math.exp(pm.Normal("a", 0, 3) + pm.Normal("b", 0, 2) * data["x"].to_numpy())
        pm.ZeroInflatedPoisson("y", pm.Beta("psi", 2, 2), mean, observed=data["y"])
    return model


def items(data: pd.DataFrame) -> pm.Model:
    g, h = data["g"].to_numpy(), data["h"].to_numpy()
    with pm.Model() as model:
        skill = pm.HalfNormal("tau", 2) * pm.Normal("z", shape=data["g"].nunique())
        ease = pm.Normal("ease", pm.Normal("a", 0, 3), pm.HalfNormal("omega", 2), shape=10)
        pm.Bernoulli("y", logit_p=skill[g] + ease[h], observed=data["y"])
    return model
