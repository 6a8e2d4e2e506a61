"""Each rule of the search, on a function of one or two variables."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special

from pointpost.engine.compile.space import Space
from pointpost.engine.optimise import noise, profiles, ridges
from pointpost.engine.optimise.curvature import first_factor
from pointpost.engine.optimise.local import local_maximum, maximise_rest
from pointpost.engine.optimise.newton import newton
from pointpost.engine.optimise.search import Landscape, Search, Start

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@dataclass
class Function:
    """Its gradient is by a complex step, which is exact, unless `slopes` gives it."""

    formula: object
    slopes: object = None

    def many(self, points):
        values = np.real(self.formula(*points.T)) + np.zeros(len(points))
        if self.slopes:
            return values, np.column_stack(np.broadcast_arrays(*self.slopes(*points.T))) * 1.0
        steps = 1e-100j * np.eye(points.shape[1])
        slopes = [np.imag(self.formula(*(points + step).T)) * 1e100 for step in steps]
        return values, np.column_stack(slopes)

    def __call__(self, x):
        values, gradients = self.many(x[None])
        return values[0] if np.isfinite(values[0] + gradients.sum()) else -np.inf, gradients[0]


@dataclass
class Conditions:
    """The slacks are `offsets + normals @ x`."""

    has_kinks: bool = False
    normals: tuple = ()
    offsets: tuple = ()

    def slacks(self, x):
        return np.array(self.offsets) + np.reshape(self.normals, (-1, len(x))) @ x

    def slack_gradient(self, x, weights):
        return weights @ np.reshape(self.normals, (-1, len(x)))


def space(*kinds, **more):
    """A "bounded" coordinate is the logarithm of a positive parameter."""
    logs = np.array(kinds) == "bounded"
    shapes = {f"x{i}": () for i in range(len(kinds))}

    def is_finite(x):
        return np.isfinite(np.exp(x[logs])).all()

    return Space(
        shapes, dict(zip(shapes, kinds, strict=True)), np.zeros(len(kinds)), is_finite, **more
    )


def climb(f, start, *kinds, **more):
    return local_maximum(f, np.array(start, dtype=float), space(*kinds, **more))


def size(x):
    """|x|, in a form that a complex step can follow."""
    return x * np.sign(np.real(x))


@pytest.mark.parametrize("seed", range(10))
def test_a_peak_in_any_units_has_its_covariance(seed):
    rng = np.random.default_rng(seed)
    units, rho = 10.0 ** rng.uniform(-8, 8, 2), rng.uniform(-0.999, 0.999)
    centre = units * rng.normal(0, 30, 2)

    def gaussian(x, y):
        u, v = (x - centre[0]) / units[0], (y - centre[1]) / units[1]
        return -(u * u - 2 * rho * u * v + v * v) / (2 - 2 * rho**2)

    found = climb(Function(gaussian), [0, 0], "real", "real")
    assert found.cause == "peak"
    assert found.x / units == pytest.approx(centre / units, abs=1e-6)
    covariance = found.factor @ found.factor.T / np.outer(units, units)
    assert covariance == pytest.approx(np.array([[1, rho], [rho, 1]]), abs=1e-5)


def test_a_saddle_is_left():
    found = climb(Function(lambda x, y: -((x * x - 1) ** 2) - y * y), [0, 0], "real", "real")
    assert (found.cause, abs(found.x[0])) == ("peak", pytest.approx(1))


@pytest.mark.parametrize("narrowness", [1e4, 1e8, 1e10])
def test_a_narrow_curved_valley_is_no_ridge(narrowness):
    f = Function(lambda x, y: -narrowness * (y - x * x) ** 2 - (x - 1) ** 2 / 2)
    found = climb(f, [1.2, 1.44], "real", "real")
    assert (found.cause, found.x) == ("peak", pytest.approx([1, 1], abs=1e-3))
    assert np.linalg.norm(found.factor, axis=1) == pytest.approx([1, 2], rel=0.05)


@pytest.mark.parametrize(
    "formula", [lambda x, y: -((x + 2 * y - 3) ** 2), lambda x, y: -((x * y - 3) ** 2)]
)
def test_a_straight_or_curved_ridge_shows_a_modest_point(formula):
    f = Function(formula)
    found = climb(f, [1, 0.5], "real", "real")
    assert (found.cause, found.value) == ("ridge", pytest.approx(0, abs=1e-9))
    assert np.abs(found.x).max() < 10
    assert (ridges.share_in_ridges(f, found.x) > 0.5).all()


def test_a_variable_with_no_effect_is_a_ridge():
    found = climb(Function(lambda x, y: -((x - 1) ** 2) + 0 * y), [0, 5], "real", "real")
    assert (found.cause, list(found.direction), found.x[1]) == ("ridge", [0, 1], 5)


def test_an_edge_is_reached_exactly_and_keeps_the_other_standard_error():
    found = climb(
        Function(lambda s, y: -3 * np.exp(s) - 2 * (y - 1) ** 2), [0, 0], "bounded", "real"
    )
    assert (found.cause, np.exp(found.exact[0]), found.x[1]) == ("edge", 0, pytest.approx(1))
    assert np.linalg.norm(found.factor, axis=1) == pytest.approx([0, 0.5])


def test_a_peak_near_an_edge_is_not_overshot():
    found = climb(Function(lambda s: -50 * (np.exp(s) - 1e-3) ** 2), [0], "bounded")
    assert (found.cause, np.exp(found.x[0])) == ("peak", pytest.approx(1e-3, rel=1e-3))


@pytest.mark.parametrize(
    ("formula", "kind"),
    [(lambda x: -np.log1p(np.exp(-x)), "real"), (lambda s: -np.exp(-s), "bounded")],
)
def test_a_limit_at_infinity(formula, kind):
    found = climb(Function(formula), [0], kind)
    assert (found.cause, found.direction[0] > 0) == ("infinity", True)


def test_a_spread_that_shrinks_onto_one_point_collapses():
    f = Function(lambda mu, s: -s - ((3 - mu) * np.exp(-s)) ** 2 / 2)
    assert climb(f, [0, 0], "real", "bounded").cause == "collapse"


def test_a_pole_at_an_edge_is_unbounded():
    assert climb(Function(lambda s: -0.5 * s - np.exp(s)), [0], "bounded").cause == "collapse"


def test_rounding_error_is_not_taken_for_height():
    """A Student-t's density at 0 tends to the normal's, and is noise long before it overflows."""

    def formula(s):
        nu = np.exp(s)
        return 50 * (special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - np.log(nu / 2) / 2)

    def slopes(s):
        nu = np.exp(s)
        return [25 * (nu * (special.digamma((nu + 1) / 2) - special.digamma(nu / 2)) - 1)]

    f, logs = Function(formula, slopes), space("bounded")
    assert noise.noisy_edge(f, np.array([10.0]), logs) is None
    assert all(noise.noisy_edge(f, np.array([s]), logs) is not None for s in (25.0, 37.0, 300.0))
    for start in (0, 36):
        found = climb(f, [start], "bounded")
        assert (found.cause, found.value) == ("infinity", pytest.approx(0, abs=1e-3))


@pytest.mark.parametrize(("points", "cause"), [([1, 2, 7], "kink"), ([1, 2, 3, 7], "ridge")])
def test_a_median_is_a_kink_or_a_flat_top(points, cause):
    f = Function(lambda x, y: -sum(size(x - point) for point in points) - (y - x) ** 2)
    found = climb(f, [-4, 0], "real", "real", conditions=Conditions(has_kinks=True))
    assert (found.cause, found.value) == (cause, pytest.approx(-np.abs(np.array(points) - 2).sum()))


def test_a_flat_top_between_two_kinks_is_a_ridge_from_every_start():
    f = Function(lambda x, y: -sum(size(x - point) for point in [1, 2, 3, 7]) - (y - x) ** 2)
    starts = np.random.default_rng(0).normal(0, 5, (40, 2))
    ends = [climb(f, x, "real", "real", conditions=Conditions(has_kinks=True)) for x in starts]
    assert {end.cause for end in ends} == {"ridge"}


def test_a_maximum_just_before_a_leap():
    f = Function(lambda x: -((x - 3) ** 2) - 100 * (np.real(x) > 1))
    found = climb(f, [0], "real", conditions=Conditions(has_kinks=True))
    assert (found.cause, found.x[0]) == ("jump", pytest.approx(1))


def test_a_laplace_prior_holds_a_weight_at_exactly_zero():
    f = Function(lambda x, y: -((x - 0.4) ** 2) - (y - 3) ** 2 - size(x) - size(y))
    found = climb(f, [1, 1], "real", "real", l1_kinks={0: 0.0, 1: 0.0})
    assert (found.status, found.x[0], found.x[1]) == ("ok", 0, pytest.approx(2.5))


def test_both_ends_of_a_support():
    def formula(low, high):
        return np.where(
            (np.real(low) <= 2) & (np.real(high) >= 5), -4 * np.log(high - low), -np.inf
        )

    ends = Conditions(normals=((-1, 0), (0, 1)), offsets=(2, -5))
    found = climb(Function(formula), [0, 9], "real", "real", conditions=ends)
    assert (found.cause, found.x) == ("support", pytest.approx([2, 5]))


def test_a_pole_at_the_limit_of_a_support():
    f = Function(lambda x: np.where(np.real(x) < 2, -0.4 * np.log(2 - x), -np.inf))
    limit = Conditions(normals=((-1,),), offsets=(2,))
    assert climb(f, [0], "real", conditions=limit).cause == "collapse"


def test_a_start_with_no_gradient_is_undefined():
    assert climb(Function(lambda x: -x, lambda x: [np.nan * x]), [0], "real").cause == "undefined"


def test_a_search_out_of_steps_is_unfinished():
    f = Function(lambda x, y: -1e6 * (y - x * x) ** 2 - (x - 5) ** 2)
    found = local_maximum(f, np.array([-5.0, 0]), space("real", "real"), iterations=2)
    assert found.status == "not-converged"


@pytest.mark.parametrize(
    ("along", "shape"),
    [
        (lambda s: -((s - 3) ** 2), "peak"),
        (lambda s: -np.exp(-s), "limit"),
        (lambda s: 0.3 * s, "unbounded"),
        (lambda s: 0 * s, "flat"),
    ],
)
def test_the_shape_of_a_profile(along, shape):
    f, direction = Function(lambda s, y: along(s) - (y - s) ** 2), np.array([1.0, 0])
    rest = maximise_rest(f, space("bounded", "real"), [direction])
    assert profiles.follow(f, rest, np.zeros(2), direction, 0.5, log_scale=True).shape == shape


def test_a_funnel_is_seen_from_a_local_hill():
    f = Function(lambda s, u: -s - (u * np.exp(-s)) ** 2 / 2 - (u - 20) ** 2 / 2)
    hill = newton(f, x := np.array([3.0, 20]), first_factor(f, x))
    down = np.array([-1.0, 0])
    rest = maximise_rest(f, space("bounded", "real"), [down])
    assert hill.is_peak
    assert profiles.rises_without_limit(rest, hill.x, down) is not None
    assert profiles.rises_without_limit(rest, hill.x, -down) is None


def widely(f, *kinds, seed=0, **known):
    search = Search(Landscape(f, space(*kinds), **known), seconds=10)
    search.finish_from(Start(np.full(len(kinds), 0.1)))
    search.widely(np.empty((0, len(kinds))), 0.2, np.random.default_rng(seed))
    return search.result()


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_search_finds_a_far_maximum_and_keeps_the_near_one(seed):
    far = np.random.default_rng(seed).choice([-1, 1]) * 10 ** (seed / 2 + 1)
    found = widely(
        Function(lambda x: -2 * np.log(1 + x * x) - 3 * np.log(1 + (x - far) ** 2)),
        "real",
        seed=seed,
    )
    assert found.top.x[0] == pytest.approx(far, abs=0.1)
    assert [round(rival.x[0]) for rival in found.rivals] == [0]
    assert 0 < found.reached < found.tried


def test_twins_are_found_and_copies_are_not():
    f = Function(lambda x: -((x * x - 4) ** 2))
    found = widely(f, "real")
    assert [found.top.x[0], *(twin.x[0] for twin in found.twins)] == pytest.approx([2, -2])
    assert not widely(f, "real", symmetric=True).others


def test_an_angle_has_no_twin_one_turn_on():
    assert not widely(Function(lambda x: 5 * np.cos(x - 3)), "circle").others


def test_a_spike_gives_way_to_a_lower_maximum():
    f = Function(lambda x: -np.log(1 + x * x) - 2 * np.log(1 + (x - 30) ** 2))
    found = widely(f, "real", is_spike=lambda end: end.x[0] > 20)
    assert (round(found.top.x[0]), len(found.spikes)) == (0, 1)
    assert widely(f, "real", is_spike=lambda _: True).top.status == "no-maximum"
