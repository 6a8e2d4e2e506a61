"""A dozen models of the kinds that practitioners write, with simulated data.

Each is written three times, with the same priors and the same names: in `in_pymc`, in
`in_numpyro`, and in the folder `stan`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    about: str
    rows: tuple[int, int]  # of the small table, and of the large one
    held_out: bool = False  # whether it was first timed after all tuning


KINDS = {
    "hierarchy": Kind("Varying intercepts", (300, 5_000)),
    "survival": Kind("Censored Weibull times", (200, 5_000)),
    "ordinal": Kind("Ordered logistic", (200, 5_000)),
    "volatility": Kind("GARCH, as a scan", (200, 1_000)),
    "process": Kind("Gaussian process", (30, 100)),
    "mixture": Kind("Two normal clusters", (200, 5_000)),
    "binary": Kind("Logistic, 20 rows a group", (1_000, 20_000)),
    "counts": Kind("Negative binomial, two factors", (200, 5_000)),
    "robust": Kind("Student-t regression", (100, 5_000)),
    "dose": Kind("Dose and response", (60, 3_000), held_out=True),
    "zeros": Kind("Zero-inflated Poisson", (200, 5_000), held_out=True),
    "items": Kind("People crossed with 10 items", (500, 3_000), held_out=True),
}
