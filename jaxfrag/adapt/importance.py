"""Adaptive importance sampling of a few parameters, under a prior that is a Gaussian mixture."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxfrag.arrays import special
from jaxfrag.solve import joined

_TAIL_FREEDOM = 8
_MOST_ROUNDS = 8


class Mixture(NamedTuple):
    """Gaussian, or with `freedom` Student's t."""

    weight: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    freedom: float | None = None

    def log_densities(self, points: np.ndarray) -> np.ndarray:
        """`[components, points]`, each with its weight."""
        root, size = np.linalg.cholesky(self.covariance), points.shape[1]
        whitened = (points - self.mean[:, None]) @ np.linalg.inv(root).swapaxes(1, 2)
        distance = np.einsum("cnp,cnp->cn", whitened, whitened)
        scale = np.log(self.weight) - np.log(np.diagonal(root, axis1=1, axis2=2)).sum(1)
        if self.freedom is None:
            return scale[:, None] - (distance + size * np.log(2 * np.pi)) / 2
        nu, gammaln = self.freedom, special().gammaln
        scale += gammaln((nu + size) / 2) - gammaln(nu / 2) - size * np.log(nu * np.pi) / 2
        return scale[:, None] - (nu + size) / 2 * np.log1p(distance / nu)


def _log_sum(values: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(values, 0)


def spaced_uniforms(count: int, random: np.random.Generator) -> np.ndarray:
    """Steps of the golden ratio round the unit interval: any run of them covers it evenly."""
    return np.clip((random.random() + np.arange(count) * (5**0.5 - 1) / 2) % 1, 1e-9, 1 - 1e-9)


def systematic(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` rising indices, each as often as its weight asks, to within one."""
    marks = (np.arange(count) + random.random()) / count
    return np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1)


def _drawn(proposal: Mixture, count: int, random: np.random.Generator) -> np.ndarray:
    which, size = systematic(proposal.weight, count, random), proposal.mean.shape[1]
    # Pairs of opposite draws cancel most of the sampling error in a mean.
    normal = random.standard_normal((count // 2, size))
    normal *= np.sqrt(_TAIL_FREEDOM / random.chisquare(_TAIL_FREEDOM, (count // 2, 1)))
    normal = np.stack([normal, -normal], 1).reshape(count, size)
    root = np.linalg.cholesky(proposal.covariance)[which]
    return proposal.mean[which] + np.einsum("nij,nj->ni", root, normal)


class Weighted(NamedTuple):
    points: np.ndarray
    weight: np.ndarray
    extras: Any
    component_shares: np.ndarray
    effective_size: float


def sample(
    prior: Mixture,
    guess: Mixture,
    log_likelihood: Callable[[np.ndarray], tuple[np.ndarray, Any]],
    count: int,
    random: np.random.Generator,
) -> Weighted:
    """Draw `count` at a time, first from `guess`, until they are worth half that many exact ones.

    Every draw is weighted against all the rounds' proposals together.
    """
    proposals, rounds = [guess._replace(freedom=_TAIL_FREEDOM)], []
    for _ in range(_MOST_ROUNDS):
        drawn = _drawn(proposals[-1], count, random)
        rounds.append((drawn, *log_likelihood(drawn)))
        points, likelihood, extras = joined(rounds, count * len(rounds))
        by_component = prior.log_densities(points)
        density = _log_sum(by_component)
        proposed = _log_sum(np.concatenate([each.log_densities(points) for each in proposals]))
        log_weight = np.nan_to_num(likelihood + density - proposed, nan=-np.inf)
        weight = np.exp(log_weight - _log_sum(log_weight))
        effective = 1 / (weight @ weight)
        if effective >= count / 2:
            break
        # With few effective draws their covariance is poor, so the last proposal's steadies it.
        last, mean = proposals[-1], weight @ points
        earlier = np.tensordot(last.weight, last.covariance, 1)
        trust = effective / (effective + 2 * len(mean))
        spread = trust * ((points - mean).T * weight) @ (points - mean) + (1 - trust) * earlier
        proposals.append(Mixture(np.ones(1), mean[None], spread[None], _TAIL_FREEDOM))
    return Weighted(points, weight, extras, np.exp(by_component - density) @ weight, effective)
