"""A compiled density dressed as a PyMC model, so that PyMC's own fitting routines can use it.

They would otherwise compile the model again on every call, and read every row.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op

from pointpost.engine.compile.density import Density

# The graph is a handful of operations around one call to compiled code.
UNCOMPILED = Mode(linker="py", optimizer="merge")


class Compiled(Op):
    """The value and gradient of `density`, which is set before each use."""

    density: Density

    def __init__(self, size: int) -> None:
        self.size = size

    def make_node(self, x: Variable) -> Apply:
        return Apply(self, [x], [pt.dscalar(), x.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        values, slopes = self.density.many(inputs[0][None])
        outputs[0][0], outputs[1][0] = np.asarray(values[0]), slopes[0]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        return [cotangents[0] * outputs[1]]

    def model(self) -> pm.Model:
        """A model of one flat vector x, whose log density this is."""
        with pm.Model(model=None) as model:
            pm.Potential("density", self(pm.Flat("x", shape=self.size))[0])
        return model


def uncompiled() -> Any:
    """A context in which PyMC's helper functions run as Python."""
    return pytensor.config.change_flags(mode=UNCOMPILED, cxx="")
