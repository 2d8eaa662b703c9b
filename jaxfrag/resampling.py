"""The bootstrap of a fit."""

from typing import Any

import numpy as np

from jaxfrag.arrays import replace
from jaxfrag.ensemble import Ensemble
from jaxfrag.fitting import Problem, fitted, posed, undetermined, warn
from jaxfrag.likelihood import Rows, padded
from jaxfrag.monotone import Sweeps
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.solve import Solution, solve_many

MOST_REPLICATES = 100_000


def bootstrap(
    observed: Observations,
    replicates: int = 1000,
    *,
    seed: int = 0,
    monotone: bool = True,
    **options: Any,
) -> Ensemble:
    """Refit resamples of the structures, or of the groups where there are at least five.

    `options` are those of `fit`. A resample that does not determine its curves is regularised as
    in `fit`, about a draw from the prior, and the notes count those.

    >>> observed = Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[80, 20, 20, 80])
    >>> lower, upper = bootstrap(observed, 200).interval([0.4])
    >>> bool(lower[0, 0] < 0.5 < upper[0, 0])
    True
    """
    if not 2 <= replicates <= MOST_REPLICATES:
        raise ValueError(f"replicates must be from 2 to {MOST_REPLICATES:,}, not {replicates}")
    observed, problem = posed(observed, **options)
    model, problem = fitted(observed, problem, monotone)
    if monotone:
        problem = problem.within(*Sweeps(model, observed).bounds_near(model.vector))
    form, (_, rows, penalty, fallback) = model.form, problem
    between = np.zeros((replicates, form.size))
    if (extra := _between_groups(model, observed, problem, monotone)) is not None:
        random = np.random.default_rng(seed)
        between = random.multivariate_normal(between[0], extra, replicates, check_valid="ignore")
    observed = observed.compressed()
    weights = {"class_weights": rows.class_weights, "tilt": rows.tilt}
    rows = Rows.of(model, observed)._replace(**weights)
    weak, prior = np.zeros(replicates, bool), fallback or penalty
    root = np.linalg.cholesky(np.linalg.inv(prior.precision))

    def refit(which: np.ndarray) -> Solution:
        def resample(position: int) -> Any:
            index = which[position]
            random = np.random.default_rng([seed, index])
            count = observed.resampled_counts(random)
            if fallback is not None:
                weak[index] |= not np.bincount(observed.state, count, observed.n_states).all()
            chosen = penalty
            if weak[index] or fallback is None:
                # Resampling cannot show what the data leave open. Resampling the prior does.
                chosen = replace(prior, mean=prior.mean + root @ random.standard_normal(len(root)))
            return padded(count, len(rows.state)), None, chosen, start

        return solve_many(form, rows, len(which), resample)[0]

    start, notes = model.vector, list(model.notes)
    found = refit(np.arange(replicates))
    draws, converged = found.vector, found.converged
    late = np.flatnonzero(undetermined(form, found) & ~weak)
    if fallback is not None and late.size:
        weak[late] = True
        again = refit(late)
        draws[late], converged[late] = again.vector, again.converged
    if weak.any():
        notes.append(f"{weak.sum()} of {replicates} resamples were regularised")
    if failed := (~converged).sum():
        notes.append(f"{failed} of {replicates} resamples did not converge, and are left out")
    warn(notes if failed or weak.mean() > 0.05 else model.notes)
    draws = (draws + between).clip(penalty.lower, penalty.upper)[converged]
    assert model.estimate is not None
    return Ensemble(model, draws, tuple(notes), model.estimate.clusters)


def _between_groups(
    model: ParametricFragility, observed: Observations, problem: Problem, monotone: bool
) -> np.ndarray | None:
    """Resamples of a few groups cannot show how groups differ: the covariance that `fit` adds."""
    assert model.estimate is not None
    if not observed.group_labels or model.estimate.clusters:
        return None
    alone = fitted(observed.ungrouped(), problem, monotone)[0].estimate
    assert alone is not None
    return model.estimate.covariance - alone.covariance
