"""`fuse`: a weighted mean of several sources' parameters, plus deviations (case study III)."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxfrag.adapt import nuts
from jaxfrag.adapt.tuning import cross_validated, grid
from jaxfrag.arrays import Array, namespace, precisely, replace, special
from jaxfrag.ensemble import Ensemble
from jaxfrag.fitting import warn
from jaxfrag.forms import Form, pack_thresholds
from jaxfrag.likelihood import Rows, log_likelihood
from jaxfrag.monotone import Sweeps
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.priors import AbstractPenalty
from jaxfrag.restating import common_curves
from jaxfrag.solve import Solution, solve
from jaxfrag.sources import Sources, aligned, named
from jaxfrag.uncertainty import estimated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Rounds the corner of |Δ|, for Newton's method and NUTS.
_ROUNDING = 0.05
_MOST_SOURCES = 100


class Strengths(NamedTuple):
    size: float
    sparsity: float
    concentration: float


class FusionPenalty(AbstractPenalty):
    """A point is a logit for each source, then a deviation for each entry of the vector."""

    sources: Array
    strengths: Array
    vector_bounds: Any
    form: Form = eqx.field(static=True)

    def weights(self, point: Array) -> Array:
        return special(point).softmax(point[..., : len(self.sources)], axis=-1)

    def mean(self, point: Array) -> Array:
        weights, k = self.weights(point), self.form.k
        thresholds = pack_thresholds(weights @ self.form.thresholds(self.sources))
        return namespace(point).concatenate([thresholds, weights @ self.sources[:, k:]], -1)

    def vector(self, point: Array) -> Array:
        moved = self.mean(point) + point[..., len(self.sources) :]
        return namespace(moved).clip(moved, *self.vector_bounds)

    def __call__(self, point: Array) -> Array:
        logits, deviation = point[: len(self.sources)], point[len(self.sources) :]
        size, sparsity, concentration = self.strengths
        return (
            size * (deviation**2).sum() / 2
            + sparsity * ((deviation**2 + _ROUNDING**2) ** 0.5).sum()
            - concentration * jax.nn.log_softmax(logits).sum()
            # The softmax ignores the logits' mean, so this fixes it and changes nothing else.
            + logits.mean() ** 2 / 2
        )


class Fused(nuts.Sampled):
    """The point estimate; or, if it was sampled, the posterior.

    Attributes:
        point: the point estimate, in either case.
        mean: the weighted mean of the sources, before the deviations.
        strengths: the penalties that cross-validation chose.
    """

    point: ParametricFragility
    mean: ParametricFragility
    shares: Array
    source_names: tuple[str, ...] = eqx.field(static=True)
    strengths: Strengths = eqx.field(static=True)

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.source_names, map(float, self.shares), strict=True))

    @property
    def deviations(self) -> dict[str, Array]:
        """Of the point estimate from `mean`: in logarithms, but for slopes and intercepts."""
        before, slopes = self.mean.parameters, self.point.coefficients
        return {
            name: value - before[name]
            if name in (*slopes, "intercept")
            else np.log(value / before[name])
            for name, value in self.point.parameters.items()
        }

    def plot_weights(self, ax: Any = None) -> Figure:
        from jaxfrag.plot import plot_weights

        return plot_weights(self.weights, "Weight", ax)

    def _details(self) -> list[str]:
        weights = ", ".join(f"{name} {share:.2f}" for name, share in self.weights.items())
        return [*super()._details(), f"Weights: {weights}", str(self.strengths)]


def fusion(form: Form, rows: Rows, penalty: FusionPenalty, centre: Array) -> None:
    """The penalties as a prior: the last one makes the weights Dirichlet."""
    import numpyro
    from numpyro.distributions import ImproperUniform, constraints

    # Data fix the vector, which would leave weights and deviations on a narrow, curved ridge. So
    # the vector's offset from `centre` is sampled in place of the deviations; the Jacobian is 1.
    free = numpyro.sample("free", ImproperUniform(constraints.real, (), penalty.lower.shape))
    point = free.at[len(penalty.sources) :].add(centre - penalty.mean(free))
    numpyro.deterministic("point", point)
    numpyro.factor("damage", log_likelihood(form, penalty.vector(point), rows) - penalty(point))


def _smoothed(penalty: FusionPenalty, found: Solution) -> tuple[FusionPenalty, Solution]:
    """For standard errors, swap |Δ|, whose corner would claim certainty, for a normal as wide."""
    size, sparsity, concentration = penalty.strengths
    deviation = found.point[len(penalty.sources) :]
    corner = sparsity * _ROUNDING**2 / (deviation**2 + _ROUNDING**2) ** 1.5
    change = np.diag(np.r_[np.zeros(len(penalty.sources)), sparsity**2 / 2 - corner])
    covariance = np.linalg.solve(np.eye(len(change)) + found.covariance @ change, found.covariance)
    smooth = replace(penalty, strengths=np.array([size + sparsity**2 / 2, 0.0, concentration]))
    return smooth, found._replace(covariance=covariance)


def _widened(draws: np.ndarray, independent: np.ndarray, grouped: np.ndarray) -> np.ndarray:
    """Stretch draws in the directions in which groups make the estimate less certain."""
    root = np.linalg.cholesky(independent + 1e-12 * np.eye(len(independent)))
    whiten = np.linalg.inv(root)
    ratio, directions = np.linalg.eigh(whiten @ grouped @ whiten.T)
    stretch = root @ (directions * np.sqrt(np.maximum(ratio, 1))) @ directions.T @ whiten
    return draws.mean(0) + (draws - draws.mean(0)) @ stretch.T


def fuse(
    sources: Sources,
    observed: Observations,
    *,
    size: float | Sequence[float] = (1.0, 4.0, 16.0),
    sparsity: float | Sequence[float] = (0.0, 1.0, 3.0),
    concentration: float | Sequence[float] = (0.25, 1.0, 4.0),
    covariates: Sequence[str] | None = None,
    posterior: bool = False,
    folds: int = 5,
    draws: int = 500,
    warmup: int = 500,
    chains: int = 4,
    seed: int = 0,
) -> Fused:
    """Weigh the sources' log-medians and log-dispersions, and add a deviation Δ for each state.

    The fused curves share one dispersion and keep their medians in order, so they cannot cross.
    Each penalty is a number, or several to choose among by cross-validation.

    Args:
        sources: in a list, or a dict of their names.
        size: on |Δ|²/2.
        sparsity: on Σ|Δ|.
        concentration: on −Σ log weight, which keeps the weights from settling on one source.
        posterior: sample with NUTS under the chosen penalties, and predict from the draws.

    >>> from jaxfrag import LognormalFragility, Observations
    >>> observed = Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[18, 2, 2, 18])
    >>> sources = {"near": LognormalFragility([0.35], 0.5), "far": LognormalFragility([2.0], 0.5)}
    >>> fuse(sources, observed, size=4.0, sparsity=0.0, concentration=1.0).median.round(1)
    array([0.4])
    """
    sources = named(sources)
    if not 1 <= len(sources) <= _MOST_SOURCES:
        raise ValueError(f"fuse takes 1 to {_MOST_SOURCES} sources, not {len(sources)}")
    observed = aligned(observed, sources)
    curves = common_curves(list(sources.values()), observed, covariates)
    template, form = curves[0], curves[0].form
    rows, sweeps = Rows.of(template, observed), Sweeps(template, observed)
    vectors = np.clip([model.vector for model in curves], *form.bounds())
    start = np.zeros(len(vectors) + form.size)
    grids = (
        grid(size, "size"),
        grid(sparsity, "sparsity", True),
        grid(concentration, "concentration"),
    )
    bounds = sweeps.bounds_near(vectors)
    candidates = [
        FusionPenalty(start - 50, start + 50, vectors, np.array(strengths), bounds, form)
        for strengths in itertools.product(*(sorted(values, reverse=True) for values in grids))
    ]
    penalty = candidates[0]
    if len(candidates) > 1:
        losses = cross_validated(form, rows, observed, candidates, start, folds, seed).log_loss
        penalty = candidates[losses.argmin()]

    found = solve(form, rows, penalty, start)
    smooth, found = _smoothed(penalty, found)
    estimate = estimated(observed, form, rows, found, smooth)
    with precisely():
        slopes = np.asarray(_vector_slopes(penalty, found.point))
    covariance = slopes @ estimate.covariance @ slopes.T
    point = template.with_vector(found.vector, replace(estimate, covariance=covariance))
    model: Any = point
    shares, sampled, notes = penalty.weights(found.point), None, sweeps.warning(found.vector)
    if posterior:
        samples, diverging, diagnostics = nuts.sample(
            fusion, form, (rows, penalty, found.vector), (("free",),), draws, warmup, chains, seed
        )
        weights, drawn = penalty.weights(samples["point"]), penalty.vector(samples["point"])
        if observed.group_labels:
            independent = slopes @ found.covariance @ slopes.T
            widened = _widened(drawn.reshape(-1, form.size), independent, covariance)
            drawn = widened.reshape(drawn.shape).clip(*bounds)
        batch = template.with_vector(drawn)
        reported = batch.flattened(batch.parameters) | {"weight": weights}
        sampled = nuts.Chains(
            reported, diverging, (("weight", "source", tuple(sources)),), diagnostics
        )
        model, shares = Ensemble(template, nuts.thinned(drawn)), weights.mean((0, 1))
        notes += diagnostics.faults
    warn(notes)
    return Fused(
        names=observed.names,
        model=model,
        groups={},
        remarks=notes,
        chains=sampled,
        point=point,
        mean=template.with_vector(penalty.mean(found.point)),
        shares=shares,
        source_names=tuple(sources),
        strengths=Strengths(*penalty.strengths.tolist()),
    )


@jax.jit
def _vector_slopes(penalty: FusionPenalty, point: Array) -> Array:
    return jax.jacfwd(penalty.vector)(point)
