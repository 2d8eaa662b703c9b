"""Climbing the likelihood of a spectrum, to the Laplace approximation of a posterior."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmlper.identify.band_likelihood import Allowances, BandLikelihood, reallowed, redundancy_of
from jaxmlper.identify.rows import KNOTS, Rows, squared_blur
from jaxmlper.identify.spectrum_model import SpectrumModel

MOST_STEPS = 30
_SETTLED = 0.02  # gain in log posterior
_SMOOTHNESS = (0.3, 1e4)
# While the spectrum is still far off, sharp bands would pull a mode to the nearest peak.
_FIRST_SCATTER = 0.7
# The error in frequency of time stepping, which a sharp posterior must not claim to be within.
_STEPPING_ERROR = 0.001


class Fit(NamedTuple):
    """Per row, the Laplace approximation of a posterior.

    Attributes:
        vector: Its mode.
        covariance: Of the building's parameters.
        evidence: The log of the marginal likelihood.
        scatter: As in `Allowances`.
        redundancy: How many bands are worth one, judging by the residuals' runs. One is a good fit.
        log_spectrum: At the mode.
        height: Its value at the first frequency.
    """

    vector: Any
    covariance: Any
    evidence: Any
    scatter: Any
    redundancy: Any
    log_spectrum: Any
    height: Any


def _precision(model: SpectrumModel, smoothness: np.ndarray) -> np.ndarray:
    _, precision, bends = model.prior
    return precision + smoothness[:, None, None] * bends


def _log_prior(
    model: SpectrumModel, vectors: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Up to its normalisation, and its gradient."""
    offset = vectors - model.prior[0]
    gradient = -(precision @ offset[..., None])[..., 0]
    return (offset * gradient).sum(1) / 2, gradient


def starting_vectors(model: SpectrumModel, buildings: np.ndarray, rows: Rows) -> np.ndarray:
    """Complete `[row, building parameter]` with the smooth input that best explains the rest.

    A foreign mode's parameters are the last three columns.
    """
    parts, vectors = model.parts, np.tile(model.prior[0], (len(buildings), 1))
    vectors[:, : model.building_size] = buildings[:, : model.building_size]
    if model.foreign:
        vectors[:, parts["foreign"]] = buildings[:, -3:]
    if model.damping:
        vectors[:, 1] = np.log(model.damping)
    noise, drift = parts["sources"].start + np.array([2, 3])
    vectors[:, [noise, drift]] = -50
    weight = np.minimum(rows.count, 1)[..., None] * rows.basis
    needed = rows.log_power - model.log_spectrum(vectors, rows)[0] + 0.5 / np.maximum(rows.count, 1)
    stiff = _precision(model, np.array([30.0]))[:, parts["input"], parts["input"]]
    vectors[:, parts["input"]] = np.linalg.solve(
        weight.mT @ rows.basis + stiff, weight.mT @ needed[..., None]
    )[..., 0]
    floor = np.where(rows.count > 0, rows.log_power + 0.5 / np.maximum(rows.count, 1), np.nan)
    vectors[:, noise] = np.nanquantile(floor, 0.05, axis=1) - 1
    vectors[:, drift] = np.nanquantile(floor + 2 * np.log(rows.frequency), 0.03, axis=1) - 1
    return vectors


class _Climb(NamedTuple):
    row: np.ndarray
    rows: Rows
    vector: np.ndarray
    log_spectrum: np.ndarray
    slopes: np.ndarray
    allowed: Allowances
    caution: np.ndarray


def fit(
    model: SpectrumModel,
    vectors: np.ndarray,
    rows: Rows,
    steps: int = MOST_STEPS,
    rough_start: bool = True,
) -> Fit:
    """Fisher scoring with Levenberg–Marquardt steps. Each row stops by itself."""
    count, least_scatter = len(vectors), 0.0 if model.ideal else 0.1
    allowed = Allowances(
        *np.tile([[0.02], [_FIRST_SCATTER if rough_start else 0.1], [10.0]], count)
    )
    spectrum, caution = model.log_spectrum(vectors, rows), np.full(count, 0.1)
    state = _Climb(np.arange(count), rows, vectors, *spectrum, allowed, caution)
    finished = []
    for step in range(steps):
        least = max(least_scatter, rough_start * _FIRST_SCATTER * (1 - step / 4))
        state, gain = _step(model, state, least)
        done = ((gain < _SETTLED) & (step > 4)) | (step == steps - 1)
        if done.any():
            finished.append((state.row[done], _laplace(model, _picked(state, done))))
            state = _picked(state, ~done)
        if done.all():
            break
    order, fits = jax.tree.map(lambda *parts: np.concatenate(parts), *finished)
    return _picked(fits, np.argsort(order))


def _picked(tree: Any, index: np.ndarray) -> Any:
    return jax.tree.map(lambda x: x[index], tree)


def _step(model: SpectrumModel, state: _Climb, least_scatter: float) -> tuple[_Climb, np.ndarray]:
    rows, allowed = state.rows, state.allowed
    residual, precision = rows.log_power - state.log_spectrum, _precision(model, allowed.smoothness)
    bands = BandLikelihood(rows.count, allowed)
    likelihood, inlier = bands(residual)
    prior, gradient = _log_prior(model, state.vector, precision)
    pull, weight = bands.slopes(residual, inlier)
    gradient += (state.slopes @ pull[..., None])[..., 0]
    curvature = (state.slopes * weight[:, None]) @ state.slopes.mT + precision

    # Caution is measured in the prior's deviations, so it holds back what the data hardly see.
    held = curvature + state.caution[:, None, None] * np.diag(10 * np.diag(model.prior[1]))
    inverse = np.linalg.inv(held)
    move = (inverse @ gradient[..., None])[..., 0]
    expected = (move * gradient).sum(1) / 2
    # A step changes the log frequency by at most 0.1, and the building's other logs by 0.5.
    lengths = move[:, : model.building_size] * np.r_[10, np.full(model.building_size - 1, 2)]
    move /= np.maximum(1, np.abs(lengths).max(1))[:, None]
    trial = state.vector + move
    log_spectrum, slopes = model.log_spectrum(trial, rows)
    reached, now_inlier = bands(rows.log_power - log_spectrum)
    better = reached + _log_prior(model, trial, precision)[0] > likelihood + prior
    inlier[better] = now_inlier[better]
    for new, old in [
        (trial, state.vector),
        (log_spectrum, state.log_spectrum),
        (slopes, state.slopes),
    ]:
        new[~better] = old[~better]

    # MacKay's update: the bends that the data determine, over the size of the bends.
    bends = model.prior[2]
    determined = KNOTS - 2 - allowed.smoothness * (inverse * bends).sum((1, 2))
    smoothness = determined / ((trial @ bends * trial).sum(1) + 1e-9)
    smoothness = smoothness.clip(allowed.smoothness / 10, 10 * allowed.smoothness)
    allowed = allowed._replace(smoothness=smoothness.clip(*_SMOOTHNESS))
    residual = rows.log_power - log_spectrum
    allowed = reallowed(residual, rows.count, inlier, bands.shape, allowed, least_scatter)
    caution = np.where(better, state.caution / 3, np.maximum(8 * state.caution, 0.3))
    gain = np.where(caution > 1e4, 0, expected)
    return _Climb(state.row, rows, trial, log_spectrum, slopes, allowed, caution), gain


def _laplace(model: SpectrumModel, state: _Climb) -> Fit:
    rows, allowed = state.rows, state.allowed
    residual, precision = rows.log_power - state.log_spectrum, _precision(model, allowed.smoothness)
    bands = BandLikelihood(rows.count, allowed)
    (likelihood, inlier), shape = bands(residual), bands.shape
    information = (state.slopes * (inlier * shape)[:, None]) @ state.slopes.mT
    volume = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(information + precision)[1]
    evidence = likelihood + _log_prior(model, state.vector, precision)[0] + volume / 2
    redundancy, own = redundancy_of(residual, rows.count, inlier, shape), slice(model.building_size)
    covariance = np.linalg.inv(information / redundancy[:, None, None] + precision)[:, own, own]
    first, ratio = np.exp(state.vector[:, :1]), np.exp(state.vector[:, 1])
    covariance[:, 0, 0] += _STEPPING_ERROR**2
    if not model.damping:  # the correction for blur is itself good to about a half
        blur = squared_blur(first, rows)[:, 0]
        covariance[:, 1, 1] += (0.5 * blur / (ratio**2 + blur)) ** 2
    nearest = np.where(rows.count > 0, np.abs(rows.frequency - first), np.inf).argmin(1)
    height = state.log_spectrum[np.arange(len(nearest)), nearest]
    return Fit(
        state.vector, covariance, evidence, allowed.scatter, redundancy, state.log_spectrum, height
    )
