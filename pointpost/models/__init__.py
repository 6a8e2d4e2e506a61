"""The registry of lessons. Each is one file, imported only when it is used."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pointpost.common.errors import unknown

if TYPE_CHECKING:
    from pointpost.core.lesson import Lesson

# A name, and what the lesson is about. "coin-mixture" is the `LESSON` of `coin_mixture.py`.
REGISTRY = {
    "bernoulli": "a coin's chance of heads",
    "normal": "the mean and variance of measurements",
    "exponential": "the rate of waiting times",
    "poisson": "the rate of counts",
    "ridge": "linear regression with a Gaussian prior",
    "lasso": "linear regression with a Laplace prior",
    "logistic": "two classes and a linear boundary",
    "softmax": "many classes and linear boundaries",
    "network": "a classifier with one hidden layer",
    "mvnormal": "the mean and covariance of several columns",
    "gaussian-classifier": "one Gaussian a class",
    "gaussian-mixture": "Gaussian clusters, by EM",
    "coin-mixture": "several coins, picked unseen",
    "exponential-mixture": "waits at several rates",
    "random-effects": "measurements in groups, by EM",
}


def named(name: str, /, **settings: Any) -> Lesson:
    """The lesson called `name`, with checked settings."""
    if name not in REGISTRY:
        raise unknown("lesson", name, REGISTRY)
    lesson: Lesson = import_module(f"{__name__}.{name.replace('-', '_')}").LESSON
    return replace(lesson, name=name).with_settings(settings)
