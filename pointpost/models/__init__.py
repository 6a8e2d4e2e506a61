"""The registry of lessons. Each is one file, imported only when it is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pointpost.common.errors import unknown

if TYPE_CHECKING:
    from pointpost.core.lesson import Lesson

# name: ("module:class" within this package, what it is)
REGISTRY = {
    "bernoulli": ("bernoulli:Bernoulli", "a coin's chance of heads"),
    "normal": ("normal:Normal", "the mean and variance of measurements"),
    "exponential": ("exponential:Exponential", "the rate of waiting times"),
    "ridge": ("ridge:Ridge", "linear regression with a Gaussian prior"),
    "lasso": ("lasso:Lasso", "linear regression with a Laplace prior"),
    "logistic": ("logistic:Logistic", "two classes and a linear boundary"),
    "softmax": ("softmax:Softmax", "many classes and linear boundaries"),
    "network": ("network:Network", "a classifier with one hidden layer"),
    "mvnormal": ("mvnormal:MvNormal", "the mean and covariance of several columns"),
    "gaussian-classifier": ("gaussian_classifier:GaussianClassifier", "one Gaussian a class"),
    "gaussian-mixture": ("gaussian_mixture:GaussianMixture", "Gaussian clusters, by EM"),
    "coin-mixture": ("coin_mixture:CoinMixture", "several coins, picked unseen"),
    "exponential-mixture": ("exponential_mixture:ExponentialMixture", "waits at several rates"),
}


def named(name: str, /, **settings: Any) -> "Lesson":
    """The lesson called `name`, with checked settings."""
    if name not in REGISTRY:
        raise unknown("lesson", name, REGISTRY)
    module, title = REGISTRY[name][0].split(":")
    kind = getattr(import_module(f"{__name__}.{module}"), title)
    known = kind().settings
    for setting in settings:
        if setting not in known:
            raise unknown(f"setting of {name} named", setting, known)
    lesson: Lesson = kind(**settings)
    return lesson
