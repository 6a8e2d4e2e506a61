"""Covariance matrices in PyMC, without decomposing any at run time.

The sampler's coordinates give a triangular U with cov⁻¹ = U Uᵀ, and every density here needs
only U. A rewrite cancels the round trip from U to cov and back, so that models can speak of cov.
The model must have a coordinate named "column".
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.gradient import Lop
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.rewriting.basic import register_canonicalize

from pointpost.models.shared import gaussians
from pointpost.models.shared.distributions import log_mixture

FEW_COLUMNS = 4  # up to here, sums of products are quicker than a call to BLAS


class _MatrixMap(Op):
    """A function of each matrix in a stack: `numeric` computes it, `symbolic` differentiates."""

    __props__ = ()
    numeric: Any
    symbolic: Any

    def make_node(self, matrices: Any) -> Apply:
        matrices = pt.as_tensor(matrices)
        return Apply(self, [matrices], [matrices.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = self.numeric(inputs[0])

    def infer_shape(self, node: Apply, shapes: Any) -> Any:
        return shapes

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return [Lop(self.symbolic(inputs[0]), inputs[0], cotangents[0])]


class PrecisionRoot(_MatrixMap):
    numeric = staticmethod(gaussians.precision_root)
    symbolic = staticmethod(lambda cov: pt.linalg.cholesky(pt.linalg.inv(cov), on_error="nan"))


class FromPrecisionRoot(_MatrixMap):
    numeric = staticmethod(gaussians.from_precision_root)
    symbolic = staticmethod(lambda root: pt.linalg.inv(root @ root.mT))


from_precision_root = FromPrecisionRoot()
_vectorize_node.register(_MatrixMap)(lambda op, node, matrices: op.make_node(matrices).outputs)


def precision_root(cov: Any) -> Any:
    """Axes that PyMC put in front of cov are put back after, so that the round trip is seen."""
    made_by = cov.owner and cov.owner.op
    if isinstance(made_by, DimShuffle) and made_by.is_left_expand_dims:
        return made_by(precision_root(cov.owner.inputs[0]))
    return PrecisionRoot()(cov)


@register_canonicalize
@node_rewriter([PrecisionRoot])
def _cancel_round_trip(_: Any, node: Apply) -> Any:
    source = node.inputs[0].owner
    return [source.inputs[0]] if source and source.op == from_precision_root else None


class PrecisionTransform(Transform):
    """U = (I + below) diag(exp v): each column regressed on the later ones, with precision e²ᵛ."""

    name, ndim_supp, symmetric = "precision", 2, True

    def __init__(self, order: int) -> None:
        self.order, self.lower = order, np.tril_indices(order, -1)

    def backward(self, value: Any, *inputs: Any) -> Any:
        place = np.zeros((self.order, self.order), dtype=int)
        place[self.lower] = self.order + np.arange(len(self.lower[0]))
        place, eye = pt.constant(place), pt.constant(np.eye(self.order))
        scales = value[..., pt.constant(np.arange(self.order))]
        return from_precision_root(
            (value[..., place] * (place > 0) + eye) * pt.exp(scales)[..., None, :]
        )

    def forward(self, value: Any, *inputs: Any) -> Any:
        root = precision_root(value)
        diagonal = (root * np.eye(self.order)).sum(axis=-1)
        unit = root / diagonal[..., None, :]
        return pt.concatenate([pt.log(diagonal), unit[..., *self.lower]], axis=-1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        powers = np.concatenate([-2.0 * np.arange(1, self.order + 1), 0.0 * self.lower[0]])
        return (value * powers).sum(axis=-1) + pt.constant(self.order * np.log(2))


def inverse_wishart(name: str, nu: Any, scale: Any, *, dims: tuple[str, ...]) -> Any:
    """The textbook prior of a covariance, so that the MAP is a mode in cov itself."""
    order = _order()

    def logp(cov: Any, nu: Any, scale: Any) -> Any:
        root = precision_root(cov)
        halves = (nu[..., None] - np.arange(order, dtype=float)) / 2
        constant = -nu * (_log_determinant(precision_root(scale), order) + order * np.log(2) / 2)
        constant -= pt.gammaln(halves).sum(axis=-1) + order * (order - 1) * np.log(np.pi) / 4
        trace = (scale[..., None] * root[..., None, :] * root[..., None, :, :]).sum(
            axis=(-3, -2, -1)
        )
        return constant + (nu + order + 1) * _log_determinant(root, order) - trace / 2

    def random(nu: Any, scale: Any, rng: np.random.Generator, size: Any) -> Any:
        return gaussians.draw_inverse_wishart(
            nu, np.broadcast_to(scale, (*(size or ()), order, order)), rng
        )

    def start(rv: Any, size: Any, nu: Any, scale: Any) -> Any:
        return pt.full(rv.shape, scale)

    return pm.CustomDist(
        name,
        nu,
        scale,
        logp=logp,
        random=random,
        support_point=start,
        signature="(),(d,d)->(d,d)",
        default_transform=PrecisionTransform(order),
        class_name="InverseWishart",
        dims=dims,
    )


def conjugate_normal(name: str, m0: Any, cov: Any, kappa: Any, *, dims: tuple[str, ...]) -> Any:
    """Normal(m0, cov / kappa). `cov` is one matrix, or one for each mean."""
    order = _order()

    def logp(mu: Any, m0: Any, cov: Any, kappa: Any) -> Any:
        root = precision_root(cov)
        z = ((mu - m0)[..., None] * root).sum(axis=-2)
        constant = order * pt.log(kappa / (2 * np.pi)) / 2
        return constant + _log_determinant(root, order) - kappa * (z**2).sum(axis=-1) / 2

    def random(m0: Any, cov: Any, kappa: Any, rng: np.random.Generator, size: Any) -> Any:
        means = np.broadcast_to(m0, (*(size or ()), order))
        return gaussians.draw_normal(means, cov / kappa[..., None, None], rng)

    def start(rv: Any, size: Any, m0: Any, *_: Any) -> Any:
        return pt.full(rv.shape, m0)

    return pm.CustomDist(
        name,
        m0,
        cov,
        kappa,
        logp=logp,
        random=random,
        support_point=start,
        signature="(d),(d,d),()->(d)",
        class_name="ConjugateNormal",
        dims=dims,
    )


def gaussian_log_densities(x: Any, mu: Any, cov: Any) -> Any:
    """(groups, rows): each row of `x` under each group's Gaussian."""
    return _log_densities(x, pt.atleast_2d(mu), pt.atleast_3d(precision_root(cov)), _order())


def gaussian_rows(
    name: str, mu: Any, cov: Any, *, observed: Any, weight: Any = None, label: Any = None
) -> Any:
    """Rows from one Gaussian, or from several: picked unseen by `weight`, or as `label` says."""
    order = _order()
    if label is not None:
        shares = pt.eq(label[:, None], pt.arange(pm.modelcontext(None).dim_lengths["class"]))
    else:
        shares = pt.ones(1) if weight is None else weight

    def logp(x: Any, shares: Any, mu: Any, root: Any) -> Any:
        each = _log_densities(x, mu.squeeze(0), root.squeeze(0), order)
        if weight is None:
            return (shares.T * each).sum(axis=0)
        return log_mixture(shares.squeeze(0), each)

    def random(shares: Any, mu: Any, root: Any, rng: np.random.Generator, size: Any) -> Any:
        picked = rng.multinomial(1, shares, size).argmax(axis=-1)
        return gaussians.draw_rows(mu[0], gaussians.from_precision_root(root[0]), picked, rng)

    return pm.CustomDist(
        name,
        shares,
        pt.atleast_2d(mu),
        pt.atleast_3d(precision_root(cov)),
        logp=logp,
        random=random,
        signature="(k),(k,d),(m,d,d)->(d)",
        observed=observed,
    )


def _log_densities(x: Any, mu: Any, root: Any, order: int) -> Any:
    gaps = x.T - mu[..., None]
    if order <= FEW_COLUMNS:
        z = (root[..., None] * gaps[:, :, None]).sum(axis=1)
    else:
        z = root.mT @ gaps
    constant = _log_determinant(root, order) - pt.constant(order * np.log(2 * np.pi) / 2)
    return constant[:, None] - (z**2).sum(axis=1) / 2


def _order() -> int:
    return len(pm.modelcontext(None).coords["column"])


def _log_determinant(triangles: Any, order: int) -> Any:
    return pt.log((triangles * np.eye(order)).sum(axis=-1)).sum(axis=-1)
