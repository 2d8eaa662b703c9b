"""The shipped network's most probable buildings, from which the likelihood is climbed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax import nnx

from _jaxquake.files import staged
from jaxmlper.identify.chain import MAX_STOREYS
from jaxmlper.identify.network import BANDS_PER_CELL, CELLS, Belief, Identifier, features
from jaxmlper.identify.periodogram import BAND_WIDTH, LOWEST, Periodogram, running_mean
from jaxmlper.identify.spectrum_model import TYPICAL_DAMPING
from jaxmlper.training.skeleton import Skeleton, named

FORMAT_VERSION = 1
_PEAKS, _COUNTS = 3, 5
_QUERIES = _PEAKS * _COUNTS
_LEAST_PEAK, _LEAST_COUNT = 0.01, 0.003
_REACH = 4  # cells on each side of a peak


class Proposal(NamedTuple):
    """A normal posterior, given a first mode near one peak and a number of storeys.

    Attributes:
        peak: The network's probability of this peak.
        storeys: Their number.
        likely: The numbers of storeys that are not ruled out, given this peak.
        mean: Log frequency, log damping, log masses and log stiffnesses.
        deviation: Likewise.
    """

    peak: float
    storeys: int
    likely: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def write_weights(network: Identifier, path: Path) -> None:
    with staged(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, version=FORMAT_VERSION, **named(Skeleton.arrays(network)))


@cache
def _shipped() -> Callable[..., Belief]:
    skeleton = Skeleton(lambda: Identifier(nnx.Rngs(0)))
    resource = files("jaxmlper.identify") / "data" / "identifier.npz"
    with resource.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        if stored["version"] != FORMAT_VERSION:
            raise ValueError(f"{resource} is not of version {FORMAT_VERSION}: reinstall jaxquake")
        weights = [stored[name] for name in named(skeleton.shapes)]
    arrays = jax.tree.unflatten(jax.tree.structure(skeleton.shapes), weights)
    query = jax.ShapeDtypeStruct((1, _QUERIES), "i4")
    inputs = jax.ShapeDtypeStruct((1, CELLS * BANDS_PER_CELL, 5), "f4"), query, query
    # Compiled ahead, so that it gives numbers even when called under the user's jit.
    apply = jax.jit(lambda arrays, *inputs: skeleton.network(arrays)(*inputs))
    return partial(apply.lower(arrays, *inputs).compile(), arrays)


def propose(measured: Periodogram, storeys: int | None) -> tuple[list[Proposal], float]:
    """Proposals, peak by peak, and the log odds that there is no building at all."""
    image, nowhere = features(measured)[None], np.ones((1, _QUERIES), "i4")
    belief = _shipped()(image, nowhere, nowhere)
    cells = np.asarray(belief.cells, float)[0]
    joint = np.exp(cells - cells.max())
    if storeys is not None:
        # A little of the other counts, in case the building is not what the network expects.
        given = np.exp(cells[:, storeys - 1] - cells[:, storeys - 1].max())
        blend = 0.8 * given / given.sum() + 0.2 * joint.sum(1) / joint.sum()
        joint = blend[:, None] * (np.arange(1, MAX_STOREYS + 1) == storeys)
    joint /= joint.sum()

    chosen: list[tuple[float, int, int, np.ndarray]] = []
    for _ in range(_PEAKS):
        cell = int(running_mean(joint.sum(1), 3).argmax())
        near = joint[max(cell - _REACH, 0) : cell + _REACH + 1]
        if chosen and near.sum() < _LEAST_PEAK:
            break
        probability = near.sum(0) / near.sum()
        others = 1 + np.flatnonzero(probability >= _LEAST_COUNT)
        for count in _counts(probability, others, _COUNTS if near.sum() > 0.2 else 2).tolist():
            best = max(cell - _REACH, 0) + int(near[:, count - 1].argmax())
            chosen.append((float(near.sum()), best, count, others))
        near[:] = 0

    queries = [np.resize([row[i] for row in chosen], (1, _QUERIES)).astype("i4") for i in (1, 2)]
    *_, means, deviations = (np.asarray(x, float)[0] for x in _shipped()(image, *queries))
    proposals = []
    for (peak, cell, count, others), mean, deviation in zip(
        chosen, means, deviations, strict=False
    ):
        kept = np.r_[0, 1, 2 : 2 + count, 2 + MAX_STOREYS : 2 + MAX_STOREYS + count]
        mean, deviation, width = mean[kept], deviation[kept], BANDS_PER_CELL * BAND_WIDTH
        mean[0] = np.log(LOWEST) + width * (cell + 0.5 + mean[0])
        deviation[0] *= width
        mean[1] += np.log(TYPICAL_DAMPING)
        proposals.append(Proposal(peak, count, others, mean, deviation))
    return proposals, float(np.asarray(belief.absent)[0])


def _counts(probability: np.ndarray, likely: np.ndarray, most: int) -> np.ndarray:
    """Some of the likely numbers of storeys, which cover their distribution."""
    if len(likely) <= most:
        return likely
    # Flattened, so that the tails are tried too.
    flat = np.cumsum(np.sqrt(probability[likely - 1]))
    levels = flat[-1] * np.linspace(0.04, 0.9, most - 1)
    return np.union1d(likely[np.searchsorted(flat, levels)], [probability.argmax() + 1])
