"""Everything that is derived from one PyMC model, whatever numbers its data hold.

The model itself is never changed.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Variable as Node
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.graph.traversal import ancestors

from pointpost.engine.compile import structure
from pointpost.engine.compile.conditions import ConditionGraphs
from pointpost.engine.compile.interpreter import Program, held_by
from pointpost.engine.compile.terms import Terms, total

# These only map a distribution's own support to the real line.
SUPPORT_TRANSFORMS = ("log", "logodds", "simplex", "precision")


class ModelGraph:
    """Programs of the model's `sources`, which hold its data, and of its free variables.

    `likelihood` names the Potentials that belong to the likelihood. The others count as prior.
    `verbatim` is for a model on which the interpreter's shortcuts disagree with PyMC.
    `terms` may have discrete variables summed out, which then no longer count as free.
    """

    def __init__(
        self,
        model: pm.Model,
        likelihood: Collection[str] = (),
        verbatim: bool = False,
        terms: Terms | None = None,
    ) -> None:
        self.model, self.verbatim = model, verbatim
        self.likelihood_potentials = [p for p in model.potentials if p.name in likelihood]
        self.terms = terms or Terms.of(model, likelihood)
        self.free = self.terms.free
        self.names = [rv.name for rv in self.free]
        self.summed = [each.rv for each in self.terms.summed]
        initial_point = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            return_transformed=True,
        )
        self.initial_point = [initial_point[model.free_RVs.index(rv)] for rv in self.free]

        observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        lengths = [len(values) for values in self.program(observed, inputs=[])() if values.ndim]
        everything = [*observed, *model.basic_RVs, *model.deterministics, *self.terms.all]
        holders = structure.data_holders(
            [*everything, *self.initial_point], max(lengths, default=0)
        )
        self._holders = len(holders)
        self.sources = list(dict.fromkeys([*holders, *observed]))
        self.observed = [self.sources.index(node) for node in observed]
        self._complete = self.program(self.sources, inputs=holders)
        self._natural: dict[tuple[str, ...], Program] = {}

    def program(
        self, outputs: Sequence[Node], *more: Node, inputs: Sequence[Node] | None = None
    ) -> Program:
        """`outputs` as a function of the sources, or of `inputs`, and of `more`."""
        first = self.sources if inputs is None else inputs
        return Program([*first, *more], outputs, self.verbatim)

    def own_data(self) -> list[Any]:
        """The values that the sources have in the model now."""
        holders = self.sources[: self._holders]
        return self._complete(*(held_by(node, widen=not self.verbatim) for node in holders))

    def completed(self, data: Sequence[Any]) -> list[Any]:
        """`data` with the observed values worked out again from the `pm.Data` behind them."""
        return self._complete(*data[: self._holders])

    def data_behind(self, node: Node) -> list[str]:
        """The names of the `pm.Data` that `node` reads."""
        return [v.name for v in ancestors([node]) if isinstance(v, SharedVariable) and v.name]

    @cached_property
    def constrained(self) -> bool:
        """Whether a transform may rule out values that a distribution draws, as `ordered` does."""
        transforms = self.model.rvs_to_transforms
        return any(t is not None and t.name not in SUPPORT_TRANSFORMS for t in transforms.values())

    @cached_property
    def upper_level(self) -> list[str]:
        """The free variables that reach the data only through other free variables."""
        model = self.model
        direct = structure.parents(self.free, [*model.observed_RVs, *self.likelihood_potentials])
        above = structure.parents(self.free, [i for rv in self.free for i in rv.owner.inputs])
        return [name for name in above if name not in direct]

    @cached_property
    def improper(self) -> list[str]:
        """The free variables with a flat prior."""
        return structure.of_kind(self.model, pm.Flat, pm.HalfFlat)

    @cached_property
    def start(self) -> Program:
        """() -> the initial point, unconstrained."""
        return self.program(self.initial_point)

    @cached_property
    def kink_places(self) -> tuple[list[str], Program]:
        centres = structure.laplace_centres(self.model, self.free)
        return list(centres), self.program(list(centres.values()))

    @cached_property
    def conditions(self) -> ConditionGraphs:
        return ConditionGraphs(self)

    @cached_property
    def each_term(self) -> Program:
        """(unconstrained values) -> `terms.all`."""
        return self.program(self.terms.all, *self.terms.values)

    @cached_property
    def likelihood_terms(self) -> Program:
        """(unconstrained values) -> `terms.likelihood`."""
        return self.program(self.terms.likelihood, *self.terms.values)

    @cached_property
    def log_prior(self) -> Program:
        """(unconstrained values) -> the sum of each prior, and of the penalties."""
        sums = [*(prior.sum() for prior in self.terms.priors), total(self.terms.penalties)]
        return self.program(sums, *self.terms.values)

    @cached_property
    def deterministics(self) -> list[str]:
        """All but those that hold a gap in a discrete response, which is simply left out."""
        dropped = [rv for rv in self.model.free_RVs if rv not in [*self.free, *self.summed]]
        return [d.name for d in self.model.deterministics if not structure.parents(dropped, [d])]

    def classes_behind(self, names: Sequence[str]) -> list[Node]:
        """The summed variables, if any of the named variables depends on one."""
        if self.summed and structure.parents(self.summed, [self.model[name] for name in names]):
            return self.summed
        return []

    @cached_property
    def class_odds(self) -> list[Program]:
        """For each summed variable: (stacks of values, and of the later ones) -> `log_joint`."""
        later = [self.model.rvs_to_values[rv] for rv in self.summed]
        return [
            self.batched([each.log_joint], [*self.terms.values, *later[i + 1 :]])
            for i, each in enumerate(self.terms.summed)
        ]

    def natural(self, names: Sequence[str]) -> Program:
        """(stacks of unconstrained values, and of any `classes_behind`) -> the named variables."""
        key = tuple(names)
        if key not in self._natural:
            classes = [self.model.rvs_to_values[rv] for rv in self.classes_behind(names)]
            nodes = self.model.replace_rvs_by_values([self.model[name] for name in names])
            self._natural[key] = self.batched(nodes, [*self.terms.values, *classes])
        return self._natural[key]

    def derived(self, names: Sequence[str]) -> Program:
        """(stacks of free variables, and of any `classes_behind`) -> the named Deterministics."""
        key = ("", *names)
        if key not in self._natural:
            inputs, nodes = self.of_free_variables(
                [self.model[name] for name in names], *self.classes_behind(names)
            )
            self._natural[key] = self.batched(nodes, inputs)
        return self._natural[key]

    @cached_property
    def forward(self) -> Program:
        """(stacks of free variables) -> stacks of unconstrained values."""
        inputs, nodes = self._to_unconstrained
        return self.batched(nodes, inputs)

    @cached_property
    def pullback(self) -> Program:
        """(free variables, a gradient in the unconstrained values) -> that in the free ones."""
        inputs, nodes = self._to_unconstrained
        slopes = [node.type() for node in nodes]
        inner = total([slope * node for slope, node in zip(slopes, nodes, strict=True)])
        return self.program(pt.grad(inner, inputs), *inputs, *slopes)

    @cached_property
    def prior(self) -> Program:
        """() -> a draw of the free variables."""
        return self.program(self.free)

    @cached_property
    def proper_prior(self) -> Program:
        """(the variables with a flat prior) -> a draw of all the free variables."""
        return self.program(self.free, *(self.model[name] for name in self.improper))

    @cached_property
    def predictive(self) -> Program:
        """(free variables) -> a draw of the observed ones."""
        return self.program(self.model.observed_RVs, *self.free)

    def effects(self, names: Sequence[str]) -> Program:
        """(the other free variables) -> a draw of the named ones."""
        key = ("drawn", *names)
        if key not in self._natural:
            others = [rv for rv in self.free if rv.name not in names]
            self._natural[key] = self.program([self.model[name] for name in names], *others)
        return self._natural[key]

    def of_free_variables(
        self, nodes: Sequence[Node], *more: Node
    ) -> tuple[list[Node], list[Node]]:
        """New inputs for the free variables and `more`, and `nodes` given those and the data."""
        model = self.model
        inputs = [rv.type() for rv in [*self.free, *more]]
        given = dict(zip([*self.free, *more], inputs, strict=True))
        given |= {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        return inputs, graph_replace(list(nodes), given, strict=False)

    def batched(self, outputs: Sequence[Node], inputs: Sequence[Node]) -> Program:
        """A program whose `inputs` and `outputs` all have one more axis in front."""
        stacks = [pt.tensor(dtype=v.type.dtype, shape=(None, *v.type.shape)) for v in inputs]
        results = vectorize_graph(list(outputs), dict(zip(inputs, stacks, strict=True)))
        pairs = zip(results, outputs, strict=True)
        return self.program([pt.atleast_Nd(r, n=o.type.ndim + 1) for r, o in pairs], *stacks)

    @cached_property
    def _to_unconstrained(self) -> tuple[list[Node], list[Node]]:
        nodes = []
        for rv in self.free:
            transform = self.model.rvs_to_transforms.get(rv)
            nodes.append(rv if transform is None else transform.forward(rv, *rv.owner.inputs))
        return self.of_free_variables(nodes)
