"""A lesson made by a user: a PyMC model, or a function from a DataFrame to one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import signature
from typing import TYPE_CHECKING, Any

from pointpost.common.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

type Formula = Callable[[pd.DataFrame], Mapping[str, float]]


@dataclass(frozen=True)
class OwnLesson:
    """`potentials` says of each Potential whether it is "prior" or "likelihood".

    `mle` and `map` are optional reference solutions, from a DataFrame to labelled values.
    """

    build: Any
    name: str
    potentials: Mapping[str, str] = field(default_factory=dict)
    mle: Formula | None = None
    map: Formula | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.potentials, Mapping):
            raise InputError('potentials must map names to "prior" or "likelihood".')
        for role in self.potentials.values():
            if role not in ("prior", "likelihood"):
                raise unknown("role for a Potential", role, ("prior", "likelihood"))

    @property
    def takes_data(self) -> bool:
        return not hasattr(self.build, "free_RVs") and bool(signature(self.build).parameters)

    @property
    def likelihood_potentials(self) -> list[str]:
        return [name for name, role in self.potentials.items() if role == "likelihood"]

    def model(self, frame: "pd.DataFrame | None") -> "pm.Model":
        """The user's model, for `frame` if the lesson is a function."""
        import pymc as pm
        from pytensor.tensor import TensorType

        model = self.build
        if not isinstance(model, pm.Model):
            try:
                model = self.build() if frame is None else self.build(frame.copy())
            except KeyError as error:
                if frame is None or error.args[0] in frame:
                    raise
                raise unknown("column", error.args[0], map(str, frame)) from error
        if not isinstance(model, pm.Model):
            raise InputError(f"{self.name} must return a pm.Model, not {type(model).__name__}.")
        if not model.free_RVs:
            raise InputError(f"{self.name} has no free variable to estimate.")
        if not all(isinstance(rv.type, TensorType) for rv in model.basic_RVs):
            raise InputError(
                "Variables from pymc.dims are not supported. Use pm.Normal and the like."
            )
        known = [potential.name for potential in model.potentials]
        for name in self.potentials:
            if name not in known:
                raise unknown("Potential", name, known)
        return model
