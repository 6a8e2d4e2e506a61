"""The target of a model with latent effects: a density of its other parameters alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pointpost.common.arrays import Array, Parameters
from pointpost.common.words import joined
from pointpost.core.fit import SOUND, Verdict
from pointpost.engine.compile.density import Frame
from pointpost.engine.compile.space import Space
from pointpost.engine.integrate import accuracy, effects, quadrature
from pointpost.engine.integrate.accuracy import Accuracy
from pointpost.engine.integrate.conditional import Conditional
from pointpost.engine.integrate.marginal import Marginal
from pointpost.engine.optimise.objective import Maximum
from pointpost.engine.optimise.search import Search
from pointpost.estimators.shared import searching
from pointpost.estimators.shared.targets import Target

OVERHEAD = 6e-5  # seconds of Python in one integral
AROUND_A_CALL = 5e-6
FINEST = 0.05  # seconds for one integral, that a finer rule may take. Any may have a few nodes.
FEW_CALLS = 60
CHECKING = 3.0  # seconds for the check by importance sampling
REVISIONS = 5  # of the rule, and then of the maximum
SIGN_PATTERNS = 3
AGREEING = 1e-3
FAINT_PRIORS = (1e-3, 1e-5)  # weights that free the effects, but keep confounded ones in place
STILL_MOVING = 0.2  # of the way so far: an effect that goes on by more has no bound in its rows
ROUNDED = 1e-6


@dataclass(frozen=True, eq=False)
class IntegratedTarget(Target):
    """If `profiled`, the effects are held at their mode, which gives a wide model's joint mode."""

    profiled: bool = False

    @property
    def name(self) -> str:
        return super().name if self.profiled else f"marginal {super().name}"

    @property
    def is_marginal(self) -> bool:
        return not self.profiled

    # The density.

    @cached_property
    def outer(self) -> Array:
        space, latent = self.joint_space, self.problem.latent
        spans = [
            np.arange(s.start, s.stop) for name, s in space.slices.items() if name not in latent
        ]
        return np.concatenate(spans)

    @cached_property
    def density(self) -> Marginal:  # type: ignore[override]
        joint = self.problem.likelihood.of(
            prior=self.prior, jacobian=self.jacobian, effects=None if self.profiled else True
        )
        conditional = Conditional(joint, self.problem.blocks, self.outer)
        return Marginal(conditional, self.joint_space.start, self.profiled)

    @cached_property
    def space(self) -> Space:
        joint, outer = self.joint_space, self.outer
        names = [name for name in joint.shapes if name not in self.problem.latent]

        def is_finite(theta: Array) -> bool:
            x = joint.start.copy()
            x[outer] = theta
            values = self.problem.working_model[0].natural(x[None], names).values()
            return all(np.isfinite(value).all() for value in values)

        kinks = {i: joint.l1_kinks[j] for i, j in enumerate(outer.tolist()) if j in joint.l1_kinks}
        shapes, kinds = {n: joint.shapes[n] for n in names}, {n: joint.kinds[n] for n in names}
        return Space(shapes, kinds, joint.initial_point[outer], is_finite, kinks)

    @property
    def cost(self) -> float:
        return OVERHEAD + self.density.nominal_calls * self._call

    @property
    def completing_cost(self) -> float:
        return self.cost

    @property
    def weighing_cost(self) -> float:
        if self.density.conditional.is_gaussian:
            return self.cost
        return self.cost + effects.CANDIDATES[1] * self._call

    # Its maxima.

    @cached_property
    def search(self) -> Search:
        return self._searched[0]

    @cached_property
    def pilot(self) -> None:
        """A sample of the rows would break the groups up."""

    def judge_integral(self, judged: Verdict) -> Verdict:
        found, names = self._searched[1], joined(self.problem.latent)
        if self.profiled or not self.maxima.top.is_attained:
            return judged
        if found is None:
            return replace(judged, reason=f"{judged.reason} The integral over {names} is exact.")
        if found.is_enough or judged.status not in SOUND:
            return replace(
                judged, reason=f"{judged.reason} The integral over {names} is by {found.method}."
            )
        off = f"{found.error:.2g} standard errors" if np.isfinite(found.error) else "any amount"
        reason = f"The integral over {names}, by {found.method}, may move this estimate by {off}."
        return Verdict("not-converged", f"{reason} Use the posterior.")

    @cached_property
    def _searched(self) -> tuple[Search, Accuracy | None]:
        """By Laplace's approximation first. A posterior's mode needs no more: weights mend it."""
        marginal, search = self.density, searching.alone(self)
        conditional, top = marginal.conditional, search.result().top
        if self.profiled or self.jacobian or top.cause == "undefined":
            return search, None
        if conditional.is_gaussian:
            at = marginal.solve(top.x)
            if at is None or conditional.is_linear(top.x, at.u, at.gaussian.columns.sum(axis=0)):
                return search, None
            conditional.is_gaussian = top.cause != "peak"  # at an edge, rounding is to blame
            if conditional.is_gaussian:
                return search, None
            marginal.use(None)
            search = searching.alone(self)
            top = search.result().top
        if not conditional.blocks.are_independent:
            if top.status not in SOUND:
                return search, Accuracy(accuracy.LAPLACE, np.inf, accuracy.CROSSED)
            return search, accuracy.by_importance(
                marginal, top.x, top.factor, CHECKING / self._call
            )

        if top.status not in SOUND:  # the approximation may be to blame
            marginal.use(
                quadrature.rule(conditional.width, quadrature.ladder(conditional.width)[0])
            )
            search = searching.alone(self)
        for left in reversed(range(REVISIONS)):
            top, before = search.result().top, marginal.rule
            found = accuracy.finer_rule(
                marginal, top.x, top.factor, max(FEW_CALLS, FINEST / self._call)
            )
            if marginal.rule is before:
                break
            search.revise()
            if not left:
                found = replace(found, error=np.inf)
        return search, found

    @property
    def _call(self) -> float:
        return self.problem.gradient_cost + AROUND_A_CALL

    # Points.

    def unconstrained(self, point: Parameters) -> Array:
        return np.asarray(super().unconstrained(point)[self.outer])

    def coordinates(self, flat: Array) -> Array:
        return np.asarray(super().coordinates(flat)[:, self.outer])

    def joint_points(self, x: Array, near: Array) -> Array:
        conditional, at = self.density.conditional, self.density.solve(near)
        u = conditional.start(self.joint_space.start)[0] if at is None else at.u
        return conditional.points(x, np.broadcast_to(u, (len(x), len(u))))

    def log_likelihoods(self, x: Array) -> Array:
        if self.profiled:
            return super().log_likelihoods(
                np.concatenate([self.joint_points(p[None], p) for p in x])
            )
        values = self.density.many(x)[0]
        if self.prior:  # the effects' own prior stays in
            priors = self.problem.likelihood.of(likelihood=False, prior=True, effects=False)
            values = values - priors.many(self.joint_points(x, x[-1]))[0]
        return values

    def effect_errors(self, top: Maximum, shown: Array) -> Array:
        """Given θ. Every block moves at once, so an entry that mixes blocks is left without."""
        conditional, at = self.density.conditional, self.density.solve(top.x)
        if at is None:
            return np.full(self.problem.layout.size, np.nan)
        rng, columns = np.random.default_rng(0), at.gaussian.columns
        patterns = (
            SIGN_PATTERNS if (self.problem.layout.derived & self.problem.layout.latent).any() else 1
        )
        signs = np.ones((patterns, *columns.shape))
        flips = rng.choice([-1, 1], (patterns - 1, conditional.width, conditional.count))
        signs[1:, : conditional.width, : conditional.blocks.members.size] = flips.repeat(
            conditional.width, axis=2
        )
        moves = (AGREEING * signs * columns).reshape(-1, len(at.u))
        values = self._effects(conditional.points(shown, at.u + np.concatenate([moves, -moves])))
        changes = np.subtract(*np.split(values, 2)).reshape(patterns, len(columns), -1)
        slopes = changes / (2 * AGREEING)
        errors = np.linalg.norm(slopes, axis=1)
        variance = np.where(np.ptp(errors, axis=0) <= AGREEING * errors[0], errors[0], np.nan) ** 2
        if self.profiled:  # a joint mode's errors include θ's
            frame = self.frame(top.x, top.factor)
            moves = AGREEING * frame.dense[:, : top.factor.shape[1]].T
            values = self.problem.expand(frame.centre + np.concatenate([moves, -moves]))
            variance += ((np.subtract(*np.split(values, 2)) / (2 * AGREEING)) ** 2).sum(axis=0)
        return np.asarray(np.sqrt(variance))

    def _effects(self, x: Array) -> Array:
        """Vectors in the layout, in which only the latent variables are worked out."""
        layout = self.problem.layout
        names = [variable.name for variable in layout.variables if variable.latent]
        flat = np.zeros((len(x), layout.size))
        for name, values in self.problem.for_points.natural(x, names).items():
            flat[:, layout.slices[name]] = values.reshape(len(x), -1)
        return flat

    def unpooled(self, inside: Array | None = None) -> Array | None:
        """A vector in the layout, with the effects that each group's own rows would give.

        A spread of 0 holds the effects fast, so on the boundary θ is taken from `inside`.
        """
        top = self.maxima.top
        at = self.density.solve(top.x) if top.status == "ok" else None
        if top.status == "boundary" and inside is not None:
            at = self.density.solve(self.coordinates(inside[None])[0])
        if at is None:
            return None
        modes = [effects.unpooled(self.density, at, weight) for weight in (1, *FAINT_PRIORS)]
        found = [x for x in modes if x is not None]
        if len(found) < len(modes):
            return None
        pooled, free, freer = self.problem.expand(np.array(found))
        is_unbounded = np.abs(freer - free) > STILL_MOVING * np.abs(
            free - pooled
        ) + ROUNDED * np.abs(free)
        return np.where(is_unbounded, np.copysign(np.inf, freer - free), freer)

    # Draws.

    def completed(self, x: Array, rng: np.random.Generator) -> Array:
        joint = effects.from_gaussians(self.density, x, rng)[1]
        return np.where(np.isnan(joint), self.joint_points(x, self.maxima.top.x), joint)

    def weighed(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        return effects.weighed(self.density, x, rng)

    def frame(self, centre: Array, factor: Array) -> Frame:
        found = effects.frame(self.density, centre, factor)
        return found or Frame.diagonal(self.joint_points(centre[None], centre)[0], 1.0)
