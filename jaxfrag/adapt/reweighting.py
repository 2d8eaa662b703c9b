"""`reweight_source`: fit the target together with the source rows like it (case study I)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import equinox as eqx
import numpy as np

from jaxfrag.adapt import selection
from jaxfrag.adapt.similarity import Sample, median_distance, mmd_squared
from jaxfrag.arrays import Array, positive, replace
from jaxfrag.fitting import fit_penalised, warn
from jaxfrag.likelihood import ClassWeights, require_possible, state_weights
from jaxfrag.monotone import Sweeps
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.priors import GaussianPenalty, generic_curves, ridge
from jaxfrag.sources import aligned, require_observations
from jaxfrag.terms import Features, Terms
from jaxfrag.wrappers import Adapted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_FARTHEST = 8.0


class Reweighted(Adapted):
    """A logistic model, with the account of how its source rows were chosen.

    Attributes:
        weights: of each source row, with mean 1 over those kept and 0 for the rest.
        uncalibrated: the paper's weighted fit, whose probabilities the selection biases.
    """

    weights: Array
    uncalibrated: ParametricFragility
    stages: tuple[tuple[str, float], ...] = eqx.field(static=True)
    discrepancies: Array

    @property
    def funnel(self) -> dict[str, float]:
        """The source structures left after each step."""
        return dict(self.stages)

    @property
    def mmd(self) -> pd.DataFrame:
        """MMD² from the target in the similarity space, of all rows and of each state's."""
        import pandas as pd

        index = ["all", *(f"state {state}" for state in range(len(self.discrepancies) - 1))]
        return pd.DataFrame(self.discrepancies, index, ["before", "after"])

    def plot_funnel(self, ax: Any = None) -> Figure:
        from jaxfrag.plot import plot_funnel

        return plot_funnel(self.funnel, ax)

    def _details(self) -> list[str]:
        funnel = ", ".join(f"{name} {count:,.10g}" for name, count in self.stages)
        discrepancy = "MMD² before {:.3g}, after {:.3g}".format(*self.discrepancies[0])
        return [*super()._details(), f"Source structures: {funnel}", discrepancy]


def _together(source: Observations, target: Observations, shared: list[str]) -> Observations:
    """The source's rows, then the target's."""
    return replace(
        target.ungrouped(),
        im=np.concatenate([source.im, target.im]),
        state=np.r_[source.state, target.state],
        count=np.r_[source.count, target.count],
        covariates={
            name: np.r_[source.covariates[name], target.covariates[name]] for name in shared
        },
    )


def _calibrated(
    raw: ParametricFragility, source: Observations, target: Observations, monotone: bool
) -> ParametricFragility:
    """Keep the weighted fit's mix of features, but take its steepness and level from fair data.

    Choosing rows by their labels steepens a fit, and the source's balance of states shifts it.
    The unfiltered source gives the steepness and the gaps; the target then moves them, and the
    level most.
    """
    form, first = raw.form, raw.form.k
    direction = raw.slopes + 1e-3 * Sweeps(raw, source).rises
    direction = direction / max(np.linalg.norm(direction), 1e-9)
    along = ridge(form, 0.01)
    along.precision[first:, first:] += 1e6 * (np.eye(form.terms) - np.outer(direction, direction))
    pooled = fit_penalised(source, raw, along, monotone=monotone)
    assert pooled.estimate is not None
    covariance = form.covariance_near(pooled.vector, shift=0.6, stretch=0.3, shape=0.2, slope=0.2)
    precision = np.linalg.inv(covariance + pooled.estimate.covariance)
    prior = GaussianPenalty(*form.bounds(), pooled.vector, precision)
    return fit_penalised(target, raw, prior, monotone=monotone)


def reweight_source(
    source: Observations,
    observed: Observations,
    *,
    features: Features | None = None,
    similarity_space: Features | None = None,
    similarity: bool = True,
    density_ratio: bool = True,
    label_filter: bool = True,
    keep: float = 0.6,
    cap: float = 10.0,
    margin: float = 0.2,
    least_share: float = 0.3,
    penalty: float = 1.0,
    class_weights: ClassWeights = None,
    calibrate: bool = True,
    monotone: bool = True,
) -> Reweighted:
    """Fit a logistic model to the target and to the source rows that resemble it, weighted.

    Args:
        features: see `LogisticFragility`. By default log(im), or both of two intensities, and
            the covariates that source and target share.
        similarity_space: the features in which rows are compared. By default those covariates,
            or the intensity if there are none.
        similarity, density_ratio, label_filter: switch each step off for an ablation.
        keep: the share of each state's rows, nearest first, that the similarity step keeps.
        cap: on the density ratio and its inverse.
        margin: a row passes if a fit to the target gives its label at least 0.5 + margin.
        least_share: the filter is skipped if it would keep less than this share.
        penalty: L2, on the slopes of the standardised features.
        calibrate: correct the probabilities for the selection and the class weights.
        monotone: as in `fit`.

    >>> from jaxfrag import Observations
    >>> observed = Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[18, 2, 2, 18])
    >>> source = Observations([0.2, 0.2, 0.9, 0.9], [0, 1, 0, 1], count=[90, 10, 5, 95])
    >>> reweight_source(source, observed).exceedance([0.4]).round(1)
    array([[0.5]])
    """
    require_observations(source, "source")
    observed = aligned(observed, {"the source": source})
    source = replace(source, names=observed.names, n_states=observed.n_states)
    if not (0 < keep <= 1 and cap >= 1 and 0 <= margin < 0.5 and 0 <= least_share <= 1):
        raise ValueError(
            "keep must be in (0, 1], cap at least 1, margin in [0, 0.5) and least_share in [0, 1]"
        )
    shared = [name for name in observed.covariates if name in source.covariates]
    intensity = ["log(im)"] if observed.hazards == 1 else ["im1", "im2"]
    features = intensity + shared if features is None else features
    space = Terms.of_features(similarity_space or shared or intensity, shared)
    both, in_source = _together(source, observed, shared), slice(len(source))
    needed = {*space.needs, *Terms.of_features(features, shared).needs}
    if missing := sorted(needed - set(shared)):
        raise ValueError(f"both the source and the target need the covariates {missing}")
    template = generic_curves(both, features)
    terms = template.terms.standardised(observed.inputs, observed.count)
    template = replace(template, terms=replace(template.terms, centre=terms.centre))
    for name, part in {"the source": source, "the target": observed}.items():
        try:
            require_possible(template, part)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    l2 = ridge(template.form, float(positive(penalty, "penalty")))

    def samples(terms: Terms) -> tuple[Sample, Sample]:
        points = terms.standardised(both.inputs, both.count, swing=1)(both.inputs)
        every = Sample(points.clip(-_FARTHEST, _FARTHEST), both.count, np.ones(len(both)))
        return every.take(np.arange(len(source))), every.take(np.arange(len(source), len(both)))

    near_source, near_target = samples(space)
    bandwidth, weights = median_distance(near_source, near_target), np.ones(len(source))
    ratio, notes = np.ones(len(source)), []
    stages = [("source", source.count.sum())]
    if similarity:
        weights = selection.most_similar(
            near_source, source.state, near_target, observed.state, bandwidth, keep
        )
        stages.append(("similar", source.count @ (weights > 0)))
    if density_ratio:
        extra = [i for i, name in enumerate(space.names) if name not in terms.names]
        ratio = selection.density_ratio(*samples(terms.followed_by(space.take(extra))), cap)
    if label_filter:
        judge = fit_penalised(observed, template, l2, monotone=monotone)
        agreement = selection.label_agreement(judge._exceedance(source.inputs), source.state)
        passed = weights * (agreement >= 0.5 + margin)
        if source.count @ (passed > 0) >= max(least_share * stages[-1][1], 1e-9):
            weights = passed
        else:
            notes.append(f"the label filter would keep under {least_share:.0%}, and is skipped")
        stages.append(("consistent", source.count @ (weights > 0)))
    weights = weights * ratio
    weights *= stages[-1][1] / (source.count @ weights)

    pool = replace(both, count=np.r_[source.count * weights, observed.count])
    if class_weights is not None:
        pool = replace(pool, count=pool.count * state_weights(pool, class_weights)[pool.state])
    model = raw = fit_penalised(pool, template, l2, monotone=monotone)
    if calibrate:
        fair = source.count * ratio * source.count.sum() / (source.count @ ratio)
        model = _calibrated(raw, replace(both[in_source], count=fair), observed, monotone)

    def discrepancy(in_source: np.ndarray, in_target: np.ndarray) -> list[float]:
        sides = near_source, near_source._replace(weight=weights)
        return [
            mmd_squared(x.take(in_source), near_target.take(in_target), bandwidth) for x in sides
        ]

    states = [(source.state == s, observed.state == s) for s in range(observed.n_states)]
    warn(model.notes)
    return Reweighted(
        names=observed.names,
        model=model,
        groups={},
        remarks=tuple(notes),
        weights=weights,
        uncalibrated=raw,
        stages=tuple((name, float(count)) for name, count in stages),
        discrepancies=np.array(
            [discrepancy(*x) for x in [(source.state >= 0, observed.state >= 0), *states]]
        ),
    )
