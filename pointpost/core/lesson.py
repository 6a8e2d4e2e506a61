"""A lesson: a function that returns a PyMC model, with optional declarations.

The built-in lessons and a user's own are the same kind of thing. Labels, supports, the priors'
text, simulation, the rows' likelihoods and predictions all come from the model.
"""

import inspect
import textwrap
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

from pointpost.common.errors import InputError, unknown
from pointpost.core.records import Family
from pointpost.core.settings import Setting
from pointpost.tables.rows import Needs, Schema

type Hook = Callable[..., Any]  # of the data, and of whichever settings it names

ROLES = ("prior", "likelihood")  # of a Potential


@dataclass(frozen=True)
class Example:
    """What a lesson simulates when it is given no data."""

    schema: Schema = field(default=Schema("simulated data", "y"))
    # By variable, repeated to fill its shape.
    truth: Mapping[str, Any] | Hook = field(default_factory=dict)
    # For those left unset. A function takes no data, and may name `order`, the count of columns.
    settings: Mapping[str, Any] | Hook = field(default_factory=dict)
    rows: int = 30
    sizes: tuple[int, ...] = (10, 30, 100, 300, 1000)
    replicates: tuple[int, int] = (100, 20)  # of a study's modes, and of its posteriors


@dataclass(frozen=True, eq=False, repr=False)
class Lesson:
    """`build(data, **settings)` returns the model. A `pm.Model` may stand for it, with its data.

    Every `Hook` below is called like `build`, and takes only the settings that it needs.
    """

    build: Any
    name: str = "model"
    title: str = "Your model"
    family: Family = "own"  # which picture a report draws
    settings: Mapping[str, Any] = field(default_factory=dict)

    # The data. With `columns`, they are checked `Rows`, which the model reads through the
    # `pm.Data` named x and y. Without, they are a DataFrame.
    columns: Needs | Hook | None = None
    declared: Mapping[str, Setting] = field(default_factory=dict)
    check: Hook | None = None  # raises an InputError if a table does not suit the settings
    default_priors: Hook | None = None  # the values of unset settings, from the data's scale
    compress: Hook | None = None  # fewer, weighted rows with exactly the same likelihood
    example: Example | None = None
    reads: tuple[str, ...] = ()  # the only columns of a DataFrame that matter, if they are known
    one_design: bool = False  # whether some of its rows keep the whole table's centring and priors
    notes: tuple[str, ...] = ()  # on how a model that holds its own data has read them

    # The model's variables.
    potentials: Mapping[str, str] = field(default_factory=dict)  # "prior" or "likelihood"
    predict: str | None = None  # a Deterministic with an entry for each row
    evidence: str | None = None  # another: a new row's log density, if it says which draws fit
    exchangeable: tuple[str, ...] = ()  # first axes run over components; the first orders them
    latent: tuple[str, ...] | None = None  # to integrate out; by default found from the model
    unidentified: tuple[str, ...] = ()  # many of their values give the same predictions
    order: tuple[str, ...] = ()  # these lead the table
    inverses: Mapping[str, tuple[str, Hook]] = field(default_factory=dict)  # derived to free

    # The textbook's answers: see `solutions`.
    mle: Hook | None = None
    map: Hook | None = None
    posterior: Hook | None = None
    why_no_mle: Hook | None = None  # a Verdict, if a flaw in the data rules out a unique MLE
    exact_prediction: Hook | None = None  # of (data, new rows), under the exact posterior

    # The search.
    single_peaked: bool | Hook = False  # whether any verified maximum is the only one
    starts: Hook | None = None  # of (data, generator): points to search from
    restarts: int = 2  # how many of them

    def __post_init__(self) -> None:
        if not isinstance(self.potentials, Mapping):
            raise InputError('potentials must map names to "prior" or "likelihood".')
        for role in self.potentials.values():
            if role not in ROLES:
                raise unknown("role for a Potential", role, ROLES)

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.settings.items())
        return f"lesson({self.name!r}{settings})"

    @property
    def takes_data(self) -> bool:
        return not hasattr(self.build, "free_RVs") and bool(parameters_of(self.build))

    @property
    def likelihood_potentials(self) -> list[str]:
        return [name for name, role in self.potentials.items() if role == "likelihood"]

    def with_settings(self, given: Mapping[str, Any]) -> Self:
        """The lesson with `given` in place of its own settings, or of their defaults."""
        if self.columns is None:
            return replace(self, settings=self._with_own_settings(given))
        settings = {name: setting.default for name, setting in self.declared.items()}
        settings |= self.settings
        for name, value in given.items():
            if name not in self.declared:
                raise unknown(f"setting of {self.name} named", name, self.declared)
            settings[name] = self.declared[name].checked(name, value)
        return replace(self, settings=settings)

    def unless_set(self, defaults: Mapping[str, Any]) -> Self:
        """The lesson with `defaults` in place of the settings that are None."""
        unset = {name: value for name, value in defaults.items() if self.settings[name] is None}
        return self.with_settings(unset)

    def _with_own_settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A user's settings are the arguments of their function, after the data."""
        arguments = list(parameters_of(self.build).values())[1:] if self.takes_data else []
        named = [a for a in arguments if a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)]
        takes_any = any(argument.kind == argument.VAR_KEYWORD for argument in arguments)
        for name in given:
            if not takes_any and name not in [argument.name for argument in named]:
                known = [*(argument.name for argument in named), *DECLARATIONS]
                raise unknown(f"setting of {self.name} named", name, known)
        defaults = {a.name: a.default for a in named if a.default is not a.empty}
        return {**defaults, **self.settings, **given}


# What `pp.lesson` takes for a user's lesson, beside the settings of its function.
DECLARATIONS = ("potentials", "predict", "exchangeable", "latent", "mle", "map", "posterior")


def call(hook: Any, settings: Mapping[str, Any], *arguments: Any) -> Any:
    """`hook(*arguments)`, with the settings that it names. A plain value stands for itself."""
    if not callable(hook):
        return hook
    wanted = list(parameters_of(hook).values())[len(arguments) :]
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in wanted):
        return hook(*arguments, **settings)
    for parameter in wanted:
        required = parameter.default is parameter.empty
        if required and parameter.kind != parameter.VAR_POSITIONAL:
            if parameter.name not in settings:
                name = getattr(hook, "__name__", "The function")
                raise InputError(f"{name} needs the setting {parameter.name!r}.")
    return hook(*arguments, **{p.name: settings[p.name] for p in wanted if p.name in settings})


@lru_cache(maxsize=256)
def parameters_of(function: Hook) -> Mapping[str, inspect.Parameter]:
    """Its annotations are left as text, since they may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.STRING).parameters


def source_of(function: Any) -> str:
    """Empty for a model object, or for a function that was typed at the prompt."""
    try:
        return textwrap.dedent(inspect.getsource(function))
    except OSError, TypeError:
        return ""
