"""How NUTS's chains are laid out: their coordinates, their length, and what they will cost."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile.cost import MULTIPLY_ADD
from pointpost.engine.compile.density import Frame
from pointpost.estimators.shared import budget
from pointpost.estimators.shared.gaussian import Modes
from pointpost.estimators.shared.targets import Target

MOST_CHAINS = 12  # one for each mode, up to so many
DRAWS_A_COORDINATE = 20  # with so many, a run's covariance is trusted by half
WIDE = 200  # coordinates, from which a dense frame may cost more than it saves
DEEPEST = 10  # doublings of a trajectory, as in nutpie and Stan
STEP, STEP_A_COORDINATE = 1e-6, 1e-8  # seconds of nutpie's own, in each leapfrog step


@dataclass(frozen=True)
class Run:
    """Each of `frames` whitens its share of the chains, which set out near its centre."""

    frames: list[Frame]
    chains: int
    draws: int
    tune: int
    target_accept: float
    is_gaussian: bool = False  # whether the sampler may take the posterior for nearly N(0, I)
    depth: int = DEEPEST

    def seconds(self, target: Target, steps: float) -> float:
        """Of one core, if a draw takes so many leapfrog steps."""
        one_step = _step_seconds(target, self.frames[0])
        entries = self.chains * self.draws * target.problem.layout.size
        return self.chains * (self.tune + self.draws) * steps * one_step + entries * budget.AN_ENTRY

    def within(self, target: Target, seconds: float) -> Run:
        """With trajectories cut short where they would take longer than that."""
        steps = seconds / (self.seconds(target, 1) - self.seconds(target, 0))
        return replace(self, depth=int(np.clip(math.log2(steps + 1), 1, DEEPEST)))


def whitened_frames(target: Target, modes: Modes) -> list[Frame]:
    return [target.frame(mode.centre, mode.factor) for mode in modes.weighty[:MOST_CHAINS]]


def plain_frames(target: Target, modes: Modes | None, chains: int) -> list[Frame]:
    """PyMC's own coordinates, which nutpie scales for itself."""
    centres = [mode.centre for mode in modes.weighty] if modes else []
    if len(centres) < 2 and target.problem.latent:
        return [Frame.diagonal(target.joint_space.start, 1.0)]
    if len(centres) < 2:
        centres = (target.pilot or target).starts[:chains]
    joint = [target.joint_points(centre[None], centre)[0] for centre in centres[:MOST_CHAINS]]
    return [Frame.diagonal(centre, 1.0) for centre in joint]


def cheaper_diagonal(target: Target, frame: Frame) -> Frame | None:
    """Scales alone, if the correlations that they leave cost fewer steps than undoing them does.

    A trajectory's steps grow with the ratio of the widest direction to the narrowest.
    """
    if frame.sparse is not None or len(frame.centre) < WIDE:
        return None
    diagonal = Frame.diagonal(frame.centre, frame.sd)
    saving = _step_seconds(target, frame) / _step_seconds(target, diagonal)
    if saving > 2 and saving > 2 * np.linalg.cond(frame.dense / frame.sd[:, None]):
        return diagonal
    return None


def rewhitened(frame: Frame, x: Array) -> Frame:
    """The frame refitted to a first run's draws, which know the posterior better than its mode."""
    within = (x - x.mean(axis=1, keepdims=True)).reshape(-1, x.shape[-1])
    spread = within.std(axis=0)
    if not (spread > 0).all():
        return frame
    # Work in the better of two bases: the old frame, or each coordinate on its own scale.
    bases = [frame.dense, np.diag(spread)]
    covariances = [np.atleast_2d(np.cov(np.linalg.solve(basis, within.T))) for basis in bases]
    basis, covariance = min(
        zip(bases, covariances, strict=True), key=lambda pair: np.linalg.cond(pair[1])
    )
    trust = 1 / (1 + DRAWS_A_COORDINATE * x.shape[-1] / len(within))
    shrunk = trust * covariance + (1 - trust) * np.diag(covariance.diagonal())
    return Frame(np.median(x[0], axis=0), basis @ np.linalg.cholesky(shrunk))


def _step_seconds(target: Target, frame: Frame) -> float:
    own = STEP + STEP_A_COORDINATE * len(frame.centre) + 2 * MULTIPLY_ADD * frame.dense.size
    return target.problem.gradient_cost + own
