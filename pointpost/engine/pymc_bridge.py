"""Running PyMC's own fitting routines on a compiled density.

They get a stand-in model around it. They would otherwise compile the real one again on every
call, and read every row.
"""

import warnings
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op

from pointpost.common.arrays import Array
from pointpost.engine.compile.density import Density
from pointpost.engine.compile.interpreter import in_python

ADVI_RATE = 0.05  # in the density's own units
UNIT_RHO = np.log(np.expm1(1))  # PyMC's sd is softplus(rho)


class Compiled(Op):
    """The value and gradient of `density`, which is set before each use."""

    density: Density
    failure: BaseException | None = None

    def __init__(self, size: int) -> None:
        self.size = size

    def make_node(self, x: Variable) -> Apply:
        return Apply(self, [x], [pt.dscalar(), x.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        try:
            values, slopes = self.density.many(inputs[0][None])
        except BaseException as error:  # `pm.find_MAP` would print it, and return an answer
            self.failure = error
            raise StopIteration from None
        outputs[0][0], outputs[1][0] = np.asarray(values[0]), slopes[0]

    def raise_failure(self) -> None:
        failure, self.failure = self.failure, None
        if failure is not None:
            raise failure from None

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        return [cotangents[0] * outputs[1]]

    def model(self) -> pm.Model:
        """A model of one flat vector x, whose log density this is."""
        with pm.Model(model=None) as model:
            pm.Potential("density", self(pm.Flat("x", shape=self.size))[0])
        return model


def find_map(density: Density, start: Array) -> Array | None:
    """Where `pm.find_MAP` ends from `start`, without jitter. None if it refuses to begin."""
    op = Compiled(density.size)
    op.density = density
    with in_python(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its own opinion of its answer is not relied on
        try:
            point = pm.find_MAP(
                model=op.model(),
                initvals={"x": start},
                jitter=False,
                progressbar=False,
                return_inferencedata=False,
            )
        except pm.exceptions.SamplingError:
            return None
        finally:
            op.raise_failure()
    return np.asarray(point["x"])


def mean_field(density: Density, steps: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """ADVI's means and sds. Its second half is averaged, to cancel the noise of single draws."""
    op, step, initial, (mu, rho) = _advi(density.size)
    op.density = density
    for shared, value in initial.items():
        fresh = isinstance(value, np.random.Generator)
        shared.set_value(rng.spawn(1)[0] if fresh else value)
    rho.set_value(np.full(density.size, UNIT_RHO))
    kept = []
    for i in range(steps):
        try:
            step()
        finally:
            op.raise_failure()
        if 2 * i >= steps - 1:
            kept.append([mu.get_value(), rho.get_value()])
    mean, spread = np.mean(kept or [[mu.get_value(), rho.get_value()]], axis=0)
    return mean, np.logaddexp(0, spread)


@cache
def _advi(size: int) -> tuple[Compiled, Any, dict[Any, Any], Any]:
    op = Compiled(size)
    with op.model(), in_python():
        inference = pm.ADVI()
        step = inference.objective.step_function(
            obj_optimizer=pm.adam(learning_rate=ADVI_RATE),
            score=True,  # without an output, every step would reuse one random draw
            total_grad_norm_constraint=10.0 * size**0.5,
            compile_kwargs={"mode": pytensor.compile.mode.Mode("py", "fast_compile")},
        )
    return op, step, {s: s.get_value() for s in step.get_shared()}, inference.approx.params
