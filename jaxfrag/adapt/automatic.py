"""`transfer`: the posterior under a prior that is a mixture of the sources and generic curves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import equinox as eqx
import numpy as np

from jaxfrag.adapt import importance
from jaxfrag.adapt.group_effects import group_vectors
from jaxfrag.adapt.mixture_posterior import DRAWS, posterior
from jaxfrag.adapt.mixture_prior import VARIATIONS, source_mixture, with_groups
from jaxfrag.arrays import Array, replace, special
from jaxfrag.ensemble import Ensemble
from jaxfrag.fitting import warn
from jaxfrag.likelihood import require_possible
from jaxfrag.monotone import Sweeps
from jaxfrag.observations import LEAST_GROUPS, Observations
from jaxfrag.sources import Sources, aligned, named
from jaxfrag.wrappers import Adapted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GENERIC = "generic curves"
_FEW_DRAWS = 200


class Transferred(Adapted):
    """A posterior. Its curves are the mean over draws, which is the best prediction.

    Attributes:
        population: the curves of all groups together, without a new group's own deviation.
        between_groups: draws of the share of the latent variance that lies between groups.
        effective_draws: how many exact draws the posterior sample is worth.
    """

    population: Ensemble
    between_groups: Array | None
    shares: Array
    source_names: tuple[str, ...] = eqx.field(static=True)
    effective_draws: float = eqx.field(static=True)

    @property
    def trust(self) -> dict[str, float]:
        """The probability that the target is a variation of each source, or of none of them."""
        return dict(zip(self.source_names, map(float, self.shares), strict=True))

    def plot_weights(self, ax: Any = None) -> Figure:
        from jaxfrag.plot import plot_weights

        return plot_weights(self.trust, "Probability that the target follows the source", ax)

    def _details(self) -> list[str]:
        most = sorted(self.trust.items(), key=lambda item: -item[1])[:10]
        trust = ", ".join(f"{name} {share:.0%}" for name, share in most)
        return [*super()._details(), f"Trust: {trust}"]


def _representativeness(observed: Observations) -> float:
    """From 0, for data worth two equal groups or fewer, to 1, for five or more."""
    if observed.group_index is None:
        return 1.0
    return float(np.clip((observed.effective_groups - 2) / (LEAST_GROUPS - 2), 0, 1))


def transfer(observed: Observations, sources: Sources = (), *, seed: int = 0) -> Transferred:
    """Adapt published models or source data to a few observations. There is nothing to tune.

    The target is taken to be a variation of one of the sources, or else of broad generic curves,
    and the data weigh those accounts. Give the observations their groups: structures of one town
    resemble each other, so one or two towns then leave the result uncertain about the rest.

    Args:
        sources: models and `Observations`, in a list or a dict of their names.

    >>> from jaxfrag import LognormalFragility, Observations
    >>> observed = Observations([0.2, 0.2, 0.6, 0.6], [0, 1, 0, 1], count=[8, 2, 2, 8])
    >>> near, far = LognormalFragility([0.3], 0.6), LognormalFragility([3.0], 0.6)
    >>> trust = transfer(observed, {"near": near, "far": far}).trust
    >>> trust["near"] > 0.8 and trust["far"] < 0.01
    True
    """
    result = transfer_quietly(observed, sources, seed)
    warn(result.notes)
    return result


def transfer_quietly(observed: Observations, sources: Sources, seed: int) -> Transferred:
    sources = named(sources)
    if GENERIC in sources:
        raise ValueError(f"the name {GENERIC!r} is taken: give that source another")
    observed = aligned(observed, sources)
    template, prior = source_mixture(list(sources.values()), observed)
    require_possible(template, observed)
    form, random = template.form, np.random.default_rng(seed)
    labels, pooling = observed.group_labels, _representativeness(observed)
    if pooling:
        found = pooled = posterior(template, prior, observed.ungrouped().compressed(), random)
    if labels:
        observed = observed.compressed()
        labels = observed.group_labels
        found = posterior(template, with_groups(form, prior), observed, random)

    # In order of position, so that evenly spaced effects pair evenly with the draws.
    order = np.argsort(found.points[:, 0])
    chosen = order[importance.systematic(found.weight[order], DRAWS, random)]
    points, shares, groups = found.points[chosen], found.component_shares, {}
    model = population = Ensemble(template, points[:, : form.size])
    if labels:
        normal = special().ndtri(importance.spaced_uniforms(DRAWS, random))
        mode, spread = (each[chosen].T[: len(labels)] for each in found.extras)
        normals = normal[np.arange(DRAWS) - random.integers(DRAWS, size=(len(labels), 1))]
        vectors = group_vectors(form, points, mode + spread * normals)
        groups = {name: replace(model, draws=x) for name, x in zip(labels, vectors, strict=True)}
        if pooling:
            # Group effects weigh a hamlet like a city, but the structure asked about is likelier
            # to be in a city. With enough groups, the pooled rows say better where its curves lie.
            offset = pooled.weight @ pooled.points - points[:, :-1].mean(0)
            points = points + pooling * np.r_[offset, 0.0]
            shares = shares + pooling * (pooled.component_shares - shares)
        population = Ensemble(template, points[:, :-1])
        model = Ensemble(template, group_vectors(form, points, normal))

    notes = Sweeps(template, observed).warning(population.draws.mean(0))
    if (effective := found.effective_size) < _FEW_DRAWS:
        notes += (f"the posterior has {effective:.0f} effective draws, so its intervals are rough",)
    return Transferred(
        names=observed.names,
        model=model,
        groups=groups,
        remarks=notes,
        population=population,
        between_groups=special().expit(points[:, -1]) if labels else None,
        shares=np.add.reduceat(shares, np.arange(len(sources) + 1) * len(VARIATIONS)),
        source_names=(*sources, GENERIC),
        effective_draws=float(effective),
    )
