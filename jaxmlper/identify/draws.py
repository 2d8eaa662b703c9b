"""Buildings drawn from a posterior, with priors for what ambient vibration cannot show."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from jaxmlper.dynamics.damping import Rayleigh
from jaxmlper.dynamics.laws import AbstractLaw, Bilinear, WithFriction
from jaxmlper.dynamics.shear_building import PAPER_FLOOR_MASS, ShearBuilding
from jaxmlper.identify.chain import log_frequencies
from jaxmlper.identify.posterior import Hypothesis, Known, Posterior

# Medians and log deviations, or uniform ranges. The manual gives their grounds.
YIELD_DRIFT_RATIO, HARDENING = (0.004, 0.5), (0.02, 0.3)
STRONG_MOTION_FREQUENCY = (0.70, 0.95)
SLIP_DRIFT_RATIO = (1e-4, 0.8)
FREQUENCY_FACTOR, DAMPING_FACTOR = (1.0, 0.04), (1.0, 0.4)
_DAMPING_RANGE = (0.001, 0.4)
_PRIORS = 6


class Given(NamedTuple):
    """What is given of one building: for the recording, and for the earthquake."""

    known: Known
    law: AbstractLaw | None
    storey_height: np.ndarray
    damping: float | None


def draw(posterior: Posterior, given: Given, count: int, seed: int) -> list[ShearBuilding]:
    """`count` buildings, in one batch per number of storeys. The first is the central one."""
    hypotheses, weights = _fewer_storey_counts(posterior)
    rng = np.random.default_rng(seed)
    shares = np.diff(np.round((count - 1) * np.cumsum(weights)), prepend=0).astype(int)
    parts: dict[int, list[np.ndarray]] = {}
    for index, (each, share) in enumerate(zip(hypotheses, shares, strict=True)):
        size = each.model.building_size
        normal = _stratified(rng, share, size + _PRIORS)
        normal = np.pad(normal, [(int(index == 0), 0), (0, 0)])
        vectors = (
            each.fit.vector[:size] + normal[:, :size] @ np.linalg.cholesky(each.fit.covariance).T
        )
        if len(vectors):
            rows = np.column_stack([vectors[:, :2], each.model.profile(vectors), normal[:, size:]])
            parts.setdefault(each.model.storeys, []).append(rows)
    return [
        _buildings(np.concatenate(rows), hypotheses[0].rayleigh, given) for rows in parts.values()
    ]


def _stratified(rng: np.random.Generator, count: int, size: int) -> np.ndarray:
    """A Latin hypercube of standard normal numbers."""
    strata = rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T
    return ndtri((strata + rng.uniform(1e-6, 1, strata.shape)) / max(count, 1))


def _fewer_storey_counts(posterior: Posterior) -> tuple[list[Hypothesis], np.ndarray]:
    """Keep the most probable count, the median and the ends of the range, with all the weight.

    Each count is compiled on its own, for a second or two.
    """
    storeys = np.array([each.model.storeys for each in posterior.hypotheses])
    weights = posterior.weights
    ends = np.quantile(storeys, [0.06, 0.5, 0.94], weights=weights, method="inverted_cdf")
    kept = np.unique([storeys[0], *ends])
    nearest = kept[np.abs(np.log(storeys[:, None] / kept)).argmin(1)]
    own, gathered = (np.bincount(each, weights)[nearest] for each in (storeys, nearest))
    chosen = np.flatnonzero(storeys == nearest)
    return [posterior.hypotheses[i] for i in chosen], (weights * gathered / own)[chosen]


def _lognormal(prior: tuple[float, float], normal: np.ndarray) -> Any:
    return prior[0] * np.exp(prior[1] * normal)


def _uniform(prior: tuple[float, float], normal: np.ndarray) -> Any:
    return prior[0] + (prior[1] - prior[0]) * ndtr(normal)


def _buildings(rows: np.ndarray, rayleigh: bool, given: Given) -> ShearBuilding:
    frequency, ratio = np.exp(rows[:, :2].T)
    profile, height, law = rows[:, 2:-_PRIORS], given.storey_height, given.law
    strength, hardening, softening, slip, wander, damped = rows[:, -_PRIORS:].T[..., None]
    if law is None:
        law = Bilinear(
            height * _lognormal(YIELD_DRIFT_RATIO, strength), _uniform(HARDENING, hardening)
        )
    if given.known.real:
        share = 1 - _uniform(STRONG_MOTION_FREQUENCY, softening) ** 2
        # A damping ratio that is given for earthquakes already stands for the friction.
        dissipation: Any = float(given.damping is None)
        law = WithFriction(law, share, height * _lognormal(SLIP_DRIFT_RATIO, slip), dissipation)
        frequency = frequency * _lognormal(FREQUENCY_FACTOR, wander[:, 0])
        ratio = ratio * _lognormal(DAMPING_FACTOR, damped[:, 0])
    damping: Any = (
        ratio.clip(*_DAMPING_RANGE) if given.damping is None else 0 * ratio + given.damping
    )
    mass, stiffness = np.split(np.exp(profile), 2, axis=1)
    unit = PAPER_FLOOR_MASS / mass.mean(1, keepdims=True)
    tuning = 2 * np.pi * frequency / np.exp(log_frequencies(profile)[0][:, 0])
    stiffness = stiffness * tuning[:, None] ** 2
    damping = Rayleigh(damping, given.known.rayleigh_modes) if rayleigh else damping  # type: ignore[arg-type]
    return ShearBuilding(unit * mass, unit * stiffness, law, damping, height)
