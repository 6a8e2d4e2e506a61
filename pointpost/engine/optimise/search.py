"""The best of many searches, and the rival maxima that they met on the way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise import wide
from pointpost.engine.optimise.budget import Limited, Metered, Spent
from pointpost.engine.optimise.local import ascend, local_maximum
from pointpost.engine.optimise.newton import Ascent
from pointpost.engine.optimise.noise import last_sound, noisy_edge
from pointpost.engine.optimise.objective import Maximum, Objective

TIE = 1e-6  # maxima this close in log density are equally high
SAME_HEIGHT = 1e-4  # a limit's height is known no better than this
UNVERIFIED = 0.005  # an unfinished search must end this much higher, to count as higher
APART = 0.1  # standard errors between two maxima that are not the same one
CONTENDER = 1.0  # an unfinished ascent that ends this near the best is carried on
REVISED = 10.0  # an end this near the best may overtake it, once an integral is more exact
STRETCH, STRETCHES = 5, 6  # iterations of a scout's ascent, and how many times it may go on
HORIZON = 10  # it goes on if so many more stretches like its last would make it the highest

# One round of a wide search, and the shares of its budget.
POINTS = 10_000  # that it scores, if it can
SCORING, SCATTERED, FINISHING = 0.15, 0.45, 0.5
COORDINATE = 1e-7  # seconds to make one coordinate of a point
HOPS = 8  # ascents from around the best maximum, each time that it changes
ROUNDS = 8
EASY = 0.3  # a lone maximum that this share of the searches reach needs only one
PATIENCE = 3  # rounds without a gain, where there are rivals

# Of equally high ends, one that shows a flaw knows more than one that does not.
PRECEDENCE = ("no-maximum", "not-unique", "ok", "boundary", "not-converged")


@dataclass(frozen=True)
class Start:
    x: Array
    factor: Array | None = None
    led_by: str | None = None  # the estimator that it came from


@dataclass(frozen=True)
class Landscape:
    """A density, and what is known of it before any search."""

    f: Objective
    space: Space
    cost: float = 0.0  # seconds a gradient
    symmetric: bool = False  # renumbering components or units gives copies of every maximum
    is_spike: Callable[[Maximum], bool] = lambda _: False  # whether it rests on a few rows

    def same(self, one: Maximum, other: Maximum) -> bool:
        """Whether two ends are one maximum, or copies of one."""
        if one.cause == other.cause == "collapse" or one.value == other.value == -np.inf:
            return True
        if not abs(one.value - other.value) <= SAME_HEIGHT + 1e-12 * abs(one.value):
            return False
        if self.symmetric or one.status != "ok" or other.status != "ok" or not one.factor.size:
            return True
        gap = self.space.difference(one.x, other.x)
        return bool(np.abs(np.linalg.lstsq(one.factor, gap)[0]).max() < APART)


@dataclass(frozen=True)
class Maxima:
    """What the searches found."""

    top: Maximum
    others: list[Maximum] = field(default_factory=list)  # distinct ones, highest first
    spikes: list[Maximum] = field(default_factory=list)  # which were passed over
    reached: int = 1  # how many searches ended at the top
    tried: int = 1
    led_by: str | None = None  # the estimator from whose point the top was first reached
    is_cut_short: bool = False  # by the limit on the searches' time

    @property
    def rivals(self) -> list[Maximum]:
        """The other isolated maxima."""
        return [other for other in self.others if other.status == "ok"]

    @property
    def twins(self) -> list[Maximum]:
        return [rival for rival in self.rivals if rival.value > self.top.value - TIE]


@dataclass
class _End:
    maximum: Maximum
    is_spike: bool
    led_by: str | None
    count: int = 1


class Search:
    """Searches from one start after another. No single one may take more than about `seconds`.

    All of them together stop at `limit`.
    """

    def __init__(self, landscape: Landscape, seconds: float, limit: float = np.inf) -> None:
        self.landscape, self.space, self.limit = landscape, landscape.space, limit
        self.f = Metered(landscape.f, landscape.cost)
        self.iterations = self.f.iterations(seconds, landscape.space.size)
        self._ends: list[_End] = []
        self._abandoned = 0

    @property
    def is_spent(self) -> bool:
        return self.f.spent > self.limit

    def finish_from(self, start: Start) -> Maximum:
        """A whole search, whatever it takes to name its end."""
        f = self.f if self.limit == np.inf else Limited(self.f, self.limit, start.x)
        try:
            found = local_maximum(
                f, start.x, self.space, factor=start.factor, iterations=self.iterations
            )
        except Spent:
            assert isinstance(f, Limited)
            found = Maximum("unfinished", f.x, f.value, np.empty((self.space.size, 0)))
        self.add(found, start.led_by)
        return found

    def scout(self, starts: Iterable[Array], seconds: float) -> None:
        """A short ascent from each start while the time lasts. Only contenders are carried on."""
        until, unfinished = self.f.spent + seconds, list[Ascent]()
        for x in starts:
            if self.f.spent > until or self.is_spent:
                break
            if np.isfinite(self.f(x)[0]) and noisy_edge(self.f, x, self.space) is None:
                heights = [end.value for end in unfinished]
                heights += [end.maximum.value for end in self._ends if not end.is_spike]
                end = self._race(x, max(heights, default=-np.inf))
                if end.is_peak:
                    self._settle(end)
                else:
                    unfinished.append(end)
        until = max(until, self.f.spent) + FINISHING * seconds
        for end in sorted(unfinished, key=lambda end: -end.value):
            self._carry_on(end, affordable=self.f.spent <= min(until, self.limit))

    def widely(
        self, draws: Array, seconds: float, rng: np.random.Generator, rounds: int = ROUNDS
    ) -> None:
        """`draws` are of the prior. A round takes about `seconds`. A rugged density gets more."""
        count = int(min(POINTS, SCORING * seconds / (self.f.cost + COORDINATE * self.space.size)))
        best, idle = -np.inf, 0
        for _ in range(rounds if count >= wide.GROUP else 0):
            until = self.f.spent + seconds
            points = wide.scattered(self.space, draws, count, rng)
            self.scout(wide.promising(self.f, self.space, points, rng), SCATTERED * seconds)
            self._hop(wide.like_draws(self.space, draws, count, rng), until, rng)
            height = self._best().maximum.value
            best, idle = height, 0 if height > best + SAME_HEIGHT else idle + 1
            if idle >= self._patience() or self.is_spent:
                break

    def revise(self) -> None:
        """The density has changed a little, so climb again from each end that may now be best."""
        best = self._best()
        ends = [end for end in self._ends if end.maximum.value > best.maximum.value - REVISED]
        self._abandoned += sum(end.count for end in self._ends) - sum(end.count for end in ends)
        self._ends = []
        for end in ends:
            old = end.maximum
            factor = old.factor if old.cause == "peak" else None
            found = local_maximum(
                self.f, old.x, self.space, factor=factor, iterations=self.iterations
            )
            self.add(replace(found, trail=old.trail + found.trail), end.led_by, end.count)

    def add(self, found: Maximum, led_by: str | None = None, count: int = 1) -> None:
        is_spike = found.value > -np.inf and self.landscape.is_spike(found)
        for known in self._ends:
            if known.is_spike == is_spike and self.landscape.same(known.maximum, found):
                known.count += count
                if PRECEDENCE.index(found.status) < PRECEDENCE.index(known.maximum.status):
                    known.maximum = found
                return
        self._ends.append(_End(found, is_spike, led_by, count))

    def result(self) -> Maxima:
        best = self._best()
        top = replace(best.maximum, cause="collapse") if best.is_spike else best.maximum
        rest = [end for end in self._ends if end is not best and end.maximum.value > -np.inf]
        rest.sort(key=lambda end: -end.maximum.value)
        return Maxima(
            top,
            others=[end.maximum for end in rest if not end.is_spike],
            spikes=[end.maximum for end in rest if end.is_spike],
            reached=best.count,
            tried=sum(end.count for end in self._ends) + self._abandoned,
            led_by=best.led_by,
            is_cut_short=self.is_spent,
        )

    def _best(self) -> _End:
        """Any true maximum comes before a spike. Of twins, the one that was found first."""
        among = [end for end in self._ends if not end.is_spike]
        if all(end.maximum.status == "not-converged" for end in among):
            among = [end for end in self._ends if end.is_spike] or among
        unbounded = [end for end in among if end.maximum.cause == "collapse"]
        among = unbounded or among
        heights = [_merit(end.maximum) for end in among]
        least = max(heights) - TIE - 1e-12 * abs(max(heights))
        level = [end for end, height in zip(among, heights, strict=True) if height >= least]
        return min(level, key=lambda end: PRECEDENCE.index(end.maximum.status))

    def _patience(self) -> int:
        """How many rounds without a gain end the search. Each rival hints at another."""
        found = self.result()
        if any(found.top.value - rival.value > SAME_HEIGHT for rival in found.rivals):
            return PATIENCE
        is_plain = found.top.status in ("ok", "boundary") and found.reached > EASY * found.tried
        return 0 if is_plain else 1

    def _race(self, x: Array, best: float) -> Ascent:
        """Ascend for as long as there is any hope. Rounding error does not count as height."""
        end = ascend(self.f, x, self.space, [], iterations=STRETCH)
        gain, trail = np.inf, end.trail
        for _ in range(STRETCHES):
            is_hopeful = gain > SAME_HEIGHT and end.value + HORIZON * gain > best - CONTENDER
            if end.ending != "spent" or end.ridges or not is_hopeful or self.is_spent:
                break
            further = ascend(self.f, end.x, self.space, [], end.factor, STRETCH)
            end, gain, trail = further, further.value - end.value, trail + further.trail
        sound = last_sound(self.f, [x for _, x in trail], self.space)
        if sound is not None and sound is not trail[-1][1]:
            end = replace(end, ending="stalled", x=sound, value=self.f(sound)[0])
        return replace(end, trail=trail)

    def _settle(self, end: Ascent) -> None:
        """A verified peak, which has most often been seen before."""
        peak = Maximum("peak", end.x, end.value, end.factor)
        for known in self._ends:
            if known.maximum.status == "ok" and self.landscape.same(known.maximum, peak):
                known.count += 1
                return
        found = local_maximum(self.f, end.x, self.space, factor=end.factor)
        self.add(replace(found, trail=end.trail + found.trail))

    def _carry_on(self, end: Ascent, affordable: bool) -> None:
        best = self._best() if self._ends else None
        if best is None or best.maximum.cause == "undefined":
            self.finish_from(Start(end.trail[0][1]))
            return
        unfinished = Maximum("unfinished", end.x, end.value, end.factor, trail=end.trail)
        if self.landscape.is_spike(unfinished):
            self.add(replace(unfinished, cause="collapse"))
            return
        is_named = best.maximum.cause != "unfinished" and not best.is_spike
        gap = best.maximum.value - end.value
        if is_named and abs(gap) < SAME_HEIGHT:
            best.count += 1
        elif affordable and (gap < CONTENDER or best.is_spike):
            self.finish_from(Start(end.trail[0][1]))
        elif gap < 0:  # higher than the best, so it must not be forgotten
            self.add(unfinished)
        else:
            self._abandoned += 1

    def _hop(self, points: Array, until: float, rng: np.random.Generator) -> None:
        """From around the best maximum, for as long as that leads to a better one."""
        explored = None
        while self._ends and self._best() is not explored:
            explored = self._best()
            if explored.maximum.value == -np.inf:
                return
            nearby = wide.around(self.f, explored.maximum, points, len(points) // 3 + 1, rng)
            hops = wide.beyond_a_valley(self.f, explored.maximum, nearby)[:HOPS]
            crosses = wide.crossed(self.f, explored.maximum, points, rng)[:HOPS]
            self.scout(wide.in_turns(hops, crosses), until - self.f.spent)


def _merit(end: Maximum) -> float:
    return end.value - UNVERIFIED if end.cause == "unfinished" else end.value
