"""`predict`: from ambient vibration to earthquake response."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from jaxmlper.arrays import whole_number
from jaxmlper.batches import listed, refuse_oversized
from jaxmlper.dynamics.laws import AbstractLaw
from jaxmlper.identify import inputs
from jaxmlper.identify.chain import MAX_STOREYS
from jaxmlper.identify.draws import Given, draw
from jaxmlper.identify.ensemble import central_histories_and_peaks
from jaxmlper.identify.periodogram import NoBuildingError, Periodogram, periodogram
from jaxmlper.identify.prediction import Prediction
from jaxmlper.identify.screening import screened
from jaxmlper.identify.search import identify
from jaxmlper.identify.subjects import Identified, Subjects
from jaxmlper.motions.record import GroundMotion

DRAWS, MAX_DRAWS = 128, 100_000
_BUILDINGS_AT_ONCE = 64
_libraries = cache(ThreadpoolController)


def predict(
    ambient: GroundMotion | Sequence[Any],
    motions: GroundMotion | Sequence[Any],
    *,
    storeys: Any = None,
    law: AbstractLaw | Sequence[AbstractLaw | None] | None = None,
    damping: Any = None,
    storey_height: Any = 3.5,
    uniform: bool | Sequence[bool] = False,
    discrepancy: bool = True,
    windows: bool = False,
    draws: int = DRAWS,
    seed: int = 0,
) -> Prediction:
    """Identify a building from its roof's ambient vibration, and run it through earthquakes.

    The result is differentiable in the motions. For an inventory, `storeys`, `law`, `damping` and
    `uniform` may be lists with an entry per building, and `storey_height` a list of lists.

    Args:
        ambient: The roof's acceleration, at any amplitude, for 10 s or more at 50 Hz or more.
            A list or a batch is an inventory of buildings.
        motions: The ground's acceleration: one, a batch or a list.
        storeys: From 1 to 20. By default they are identified too.
        law: Of the storeys. By default, bilinear with a prior on the yield drift and hardening.
        damping: In the earthquake: a ratio in every mode, or `Rayleigh`. By default identified.
        storey_height: In m: one number, or one per storey.
        uniform: Whether the floors and storeys are known to be equal.
        discrepancy: Whether the building is real, and so softer and more damped in earthquakes
            than in ambient vibration. Turn it off for a simulated one.
        windows: Whether the last axis of `ambient` holds recordings of one building.
        draws: How many buildings to draw from each posterior.
        seed: Of those draws.

    Raises:
        NoBuildingError: If the recording shows no building. In an inventory, such a building's
            results are NaN, with a warning, unless all are refused.

    >>> import numpy as np, jaxmlper as jm
    >>> noise = jm.GroundMotion(1e-4 * np.random.default_rng(0).normal(size=6000), 0.01)
    >>> roof = jm.simulate(jm.ShearBuilding.uniform(3, 2.5), noise).roof_accel
    >>> prediction = jm.predict(jm.GroundMotion(roof, 0.01), jm.far_field()[12], storeys=3)
    >>> print(prediction.frequency.round(1))
    2.5
    """
    draws, seed = whole_number("draws", draws, 20, MAX_DRAWS), whole_number("seed", seed, 0)
    recordings, inventory = inputs.recordings(ambient, windows)
    records = listed(motions, GroundMotion)
    per_run = 4 * max(motion.samples for motion in records.items) + 8 * draws * (1 + MAX_STOREYS)
    refuse_oversized(len(recordings) * records.size, 2 * per_run, "predict fewer at a time")
    if not inventory:
        inputs.warn_if_swapped(recordings[0], records.items)
    for name, flag in {"discrepancy": discrepancy, "windows": windows}.items():
        if not isinstance(flag, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, got {flag!r}")
    options = {
        "storeys": storeys,
        "law": law,
        "damping": damping,
        "storey_height": storey_height,
        "uniform": uniform,
    }
    count = len(recordings) if inventory else None
    columns = [inputs.per_building(name, value, count) for name, value in options.items()]
    given = [inputs.checked(*row, real=bool(discrepancy)) for row in zip(*columns, strict=True)]  # type: ignore[misc]

    def chunk(start: int) -> list[Identified | NoBuildingError]:
        part = slice(start, start + _BUILDINGS_AT_ONCE)
        return _identified(recordings[part], given[part], draws, seed)

    identified, results = [], []
    bar = tqdm(total=len(recordings), unit="building", delay=5, leave=False, disable=None)
    # Later buildings are identified while earlier ones are simulated. Their matrices are so small
    # that BLAS's threads would only spin.
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(1) as pool, bar:
        try:
            for part in pool.map(chunk, range(0, len(recordings), _BUILDINGS_AT_ONCE)):
                found = [each.batches for each in part if isinstance(each, Identified)]
                simulated = central_histories_and_peaks(found, motions)
                results += [next(simulated) if isinstance(x, Identified) else None for x in part]
                identified += part
                bar.update(len(part))
        finally:
            pool.shutdown(cancel_futures=True)
    refused = {i: each for i, each in enumerate(identified) if isinstance(each, NoBuildingError)}
    if refused:
        first, reason = next(iter(refused.items()))
        which = f"recording {first}" if inventory else "the ambient recording"
        message = f"{which} shows no building: {reason}"
        if len(refused) == len(identified):
            raise NoBuildingError(message)
        warnings.warn(f"{len(refused)} buildings have no results; {message}", stacklevel=2)
    subjects = Subjects(identified, inventory)
    roof, peaks = subjects.stack(results)
    return Prediction(roof, peaks, motions, subjects)


def _screened(windows: inputs.Windows) -> Iterator[tuple[np.ndarray, float]]:
    for index, (accel, dt) in enumerate(windows):
        try:
            yield screened(accel, dt), dt
        except NoBuildingError as refusal:
            raise NoBuildingError(
                f"in window {index}, " * (len(windows) > 1) + str(refusal)
            ) from None


def _identified(
    recordings: list[inputs.Windows], given: list[Given], draws: int, seed: int
) -> list[Identified | NoBuildingError]:
    results: dict[int, Any] = {}
    measured: dict[int, Periodogram] = {}
    for index, windows in enumerate(recordings):
        try:
            measured[index] = periodogram(list(_screened(windows)))
        except NoBuildingError as refusal:
            results[index] = refusal
    posteriors = identify(list(measured.values()), [given[index].known for index in measured])
    for index, posterior in zip(measured, posteriors, strict=True):
        results[index] = posterior
        if not isinstance(posterior, NoBuildingError):
            batches = draw(posterior, given[index], draws, seed)
            results[index] = Identified(posterior, batches, given[index].known.storeys is not None)
    return [results[index] for index in range(len(recordings))]
