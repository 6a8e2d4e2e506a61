"""The course's pages in their order, and where their scripts are."""

from pathlib import Path

PARTS = {
    "Maximum likelihood": ("likelihood", "normal_mle", "mle_properties"),
    "Adding a prior": ("bayes_rule", "coin", "computing_posteriors", "which_point"),
    "Regression": ("regularisation", "overfitting"),
    "Hidden variables and EM": ("gaussian_mixture", "two_coins", "exponential_mixture"),
    "Classifiers": ("logistic", "network", "bayes_classifier"),
    "Is the MAP enough?": ("pooling", "when_the_mode_misleads", "growing_data"),
}
NAMES = tuple(name for names in PARTS.values() for name in names)


def scripts() -> Path:
    """The scripts' folder: inside the package once installed, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "experiments"
    return inside if inside.is_dir() else package.parent / "experiments"


def course_of(script: Path) -> tuple[str, ...]:
    """The names of the course that a script belongs to. A teacher's own `coin.py` is in none."""
    is_among_them = all(script.with_name(f"{name}.py").exists() for name in NAMES)
    return NAMES if script.stem in NAMES and is_among_them else ()
