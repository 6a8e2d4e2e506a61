"""The models in NumPyro. Each takes its table's columns as arrays."""

from typing import Any

import jax
import jax.numpy as jnp
from numpyro import distributions as dist
from numpyro import factor, sample


def normals(name: str, sd: float, count: int) -> Any:
    return sample(name, dist.Normal(0, sd).expand([count]))


def ascending(name: str, sd: float, count: int) -> Any:
    values = sample(name, dist.ImproperUniform(dist.constraints.ordered_vector, (), (count,)))
    factor(f"prior of {name}", dist.Normal(0, sd).log_prob(values).sum())
    return values


def hierarchy(g: Any, x: Any, y: Any) -> None:
    b, u = normals("b", 5, 2), sample("tau", dist.HalfNormal(2)) * normals("z", 1, g.max() + 1)
    sample("y", dist.Normal(b[0] + b[1] * x + u[g], sample("sigma", dist.HalfNormal(2))), obs=y)


def survival(x: Any, treated: Any, end: Any, y: Any) -> None:
    b, k = normals("b", 2, 2), sample("k", dist.Gamma(2, 1))
    scaled = k * (jnp.log(y) - sample("a", dist.Normal(0, 5)) - b[0] * x - b[1] * treated)
    factor("y", ((y < end) * (jnp.log(k) + scaled) - jnp.exp(scaled)).sum())


def ordinal(x: Any, w: Any, y: Any) -> None:
    b = normals("b", 2, 2)
    sample("y", dist.OrderedLogistic(b[0] * x + b[1] * w, ascending("cuts", 3, 4)), obs=y)


def volatility(y: Any) -> None:
    mu, omega = sample("mu", dist.Normal(0, 1)), sample("omega", dist.HalfNormal(1))
    shock, memory = sample("shock", dist.Beta(2, 4)), sample("memory", dist.Beta(3, 3))

    def step(before: Any, error: Any) -> tuple[Any, Any]:
        variance = omega + shock * error**2 + memory * before
        return variance, variance

    variance = jax.lax.scan(step, 1.0, y[:-1] - mu)[1]
    sample("y", dist.Normal(mu, jnp.sqrt(variance)), obs=y[1:])


def process(x: Any, y: Any) -> None:
    length, height = sample("ell", dist.Gamma(4, 4)), sample("eta", dist.HalfNormal(2))
    noise = sample("sigma", dist.HalfNormal(1)) ** 2 + 1e-6
    cov = height**2 * jnp.exp(-((x[:, None] - x) ** 2) / (2 * length**2)) + noise * jnp.eye(len(x))
    sample("y", dist.MultivariateNormal(0 * x, cov), obs=y)


def mixture(y: Any) -> None:
    w = sample("w", dist.Dirichlet(jnp.array([2.0, 2.0])))
    parts = dist.Normal(ascending("mu", 5, 2), sample("sigma", dist.Gamma(3, 3).expand([2])))
    sample("y", dist.MixtureSameFamily(dist.Categorical(w), parts), obs=y)


def binary(g: Any, x: Any, y: Any) -> None:
    b, u = normals("b", 5, 2), sample("tau", dist.HalfNormal(3)) * normals("z", 1, g.max() + 1)
    sample("y", dist.Bernoulli(logits=b[0] + b[1] * x + u[g]), obs=y)


def counts(g: Any, x: Any, y: Any) -> None:
    mean = jnp.exp(normals("a", 3, 4)[g] + sample("b", dist.Normal(0, 2)) * x)
    sample("y", dist.NegativeBinomial2(mean, sample("k", dist.Gamma(2, 0.5))), obs=y)


def robust(x: Any, w: Any, y: Any) -> None:
    a, b = sample("a", dist.Normal(0, 5)), normals("b", 5, 2)
    nu, sigma = sample("nu", dist.Gamma(2, 0.1)), sample("sigma", dist.HalfNormal(2))
    sample("y", dist.StudentT(nu, a + b[0] * x + b[1] * w, sigma), obs=y)


def dose(x: Any, y: Any) -> None:
    base, most = sample("base", dist.Normal(0, 10)), sample("most", dist.Normal(0, 20))
    mean = base + most * x / (sample("half", dist.LogNormal(2, 1.5)) + x)
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfNormal(3))), obs=y)


def zeros(x: Any, y: Any) -> None:
    mean = jnp.exp(sample("a", dist.Normal(0, 3)) + sample("b", dist.Normal(0, 2)) * x)
    sample("y", dist.ZeroInflatedPoisson(1 - sample("psi", dist.Beta(2, 2)), mean), obs=y)


def items(g: Any, h: Any, y: Any) -> None:
    skill = sample("tau", dist.HalfNormal(2)) * normals("z", 1, g.max() + 1)
    level, spread = sample("a", dist.Normal(0, 3)), sample("omega", dist.HalfNormal(2))
    ease = sample("ease", dist.Normal(level, spread).expand([h.max() + 1]))
    sample("y", dist.Bernoulli(logits=skill[g] + ease[h]), obs=y)
