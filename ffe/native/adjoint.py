"""The slopes of the peak drift and of the critical temperature, back through the whole sequence.

The critical temperature is where some margin `g` reaches zero: a spring yields, a fibre breaks, the
softest mode loses its stiffness, or a gauge meets its limit. Its slope against any number θ is then
−(∂g/∂θ) / (∂g/∂T) along the path of equilibrium, however that temperature was bracketed.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from ffe.native import stages
from ffe.native.gauges import Ending, read_gauges
from ffe.native.layout import Structure, Topology
from ffe.native.newton import Entry
from ffe.native.replay import (
    Heating,
    Known,
    Leg,
    Margins,
    Replay,
    Shaking,
    Standing,
    Swaying,
    accepted,
)
from ffe.native.sequence import Batch, Run
from ffe.outcome import Realisation
from ffe.steel import AMBIENT
from jaxmlper.engine.compiling import call_compiled
from jaxmlper.engine.relay import Finish


class Slopes(NamedTuple):
    """Against a run's structure, its two Rayleigh factors, and the log of its record's scale."""

    structure: Structure
    rayleigh: np.ndarray
    log_scale: float


class _Cotangents:
    """A run's slopes so far, and those against the condition between two stages."""

    def __init__(self, run: Run) -> None:
        self.run, self.structure = run, _zeros(run.structure)
        self.rayleigh, self.log_scale = np.zeros(2), 0.0
        self.condition = _zeros(stages.untouched(run.structure))

    def add(self, structure: Structure) -> None:
        self.structure = jax.tree.map(np.add, self.structure, structure)

    def gauge(self, topology: Topology, which: int, displacement: np.ndarray, weight: float) -> Any:
        """Add a gauge's own slopes, and return those against the displacement."""
        given = topology, self.run.structure, displacement, weight * (np.arange(3) == which)
        structure, slopes = jax.tree.map(np.asarray, call_compiled(_gauge_slopes, None, *given))
        self.add(structure)
        return slopes


def _zeros(tree: Any) -> Any:
    return jax.tree.map(lambda each: np.zeros(each.shape), tree)


def _gauge_slopes(
    _: None, topology: Topology, structure: Structure, displacement: Any, weights: Any
) -> Any:
    def weighted(structure: Structure, displacement: Any) -> Any:
        return (
            jax.numpy.concatenate(read_gauges(topology, structure, displacement)) * weights
        ).sum()

    return jax.grad(weighted, (0, 1))(structure, displacement)


def sensitivities(realisations: Sequence[Realisation], weights: np.ndarray) -> list[Slopes]:
    """Of each run's peak drift and critical temperature, weighted by `weights[run]` and summed.

    It takes at most a chunk of sharp realisations.
    """
    cold = (
        each if heat else each._replace(heat_to=AMBIENT)
        for each, (_, heat) in zip(realisations, weights, strict=True)
    )
    batch = Batch(list(cold), logged=True)
    topology, runs = batch.layout.topology, list(map(_Cotangents, batch.runs))
    pairs = list(zip(runs, weights, strict=True))
    if burnt := [(each, heat) for each, (_, heat) in pairs if heat and _fails_in_fire(each.run)]:
        _through_fire(topology, *zip(*burnt, strict=True))
    if shaken := [(each, drift) for each, (drift, _) in pairs if each.run.earthquake]:
        _through_earthquake(topology, *zip(*shaken, strict=True))
    if standing := [each for each in runs if each.run.fires or each.run.earthquake]:
        _through_gravity(
            topology, standing, [drift for each, (drift, _) in pairs if each in standing]
        )
    return [Slopes(each.structure, each.rayleigh, each.log_scale) for each in runs]


def _fails_in_fire(run: Run) -> bool:
    if not run.fires:
        return False
    state = run.fires[0].state
    return bool(state.ending.item() > Ending.STANDS and state.position.item() > 1)


def _static_leg(finish: Finish) -> Leg:
    """Up to the last static equilibrium."""
    (fire, first), state = finish.start, finish.state
    entries = accepted(finish.log, state.steps.item())
    entries = _part(entries, 0, int(np.flatnonzero(entries.rate == 0)[-1]) + 1)
    margins = _zeros(Margins(first.plastic, first.life, fire.structure.mass[0]))
    start = Standing(
        first.motion.displacement, first.motion.velocity, first.plastic, first.temperature, margins
    )
    known = Known(fire._replace(structure=None), state.life, (state.valley, _zeros(state.rest)))
    return Leg({"structure": fire.structure}, known, start, entries)


def _part(entries: Entry, start: int, stop: int | None) -> Entry:
    return Entry(*(each[start:stop] for each in entries))


def _through_fire(
    topology: Topology, runs: Sequence[_Cotangents], weights: Sequence[float]
) -> None:
    def replay(legs: Sequence[Leg], start: int = 0, stop: int | None = None) -> Replay:
        parts = [leg._replace(entries=_part(leg.entries, start, stop)) for leg in legs]
        return Replay(Heating(), topology, parts)

    def with_mode(leg: Leg, mode: np.ndarray) -> Leg:
        return leg._replace(known=leg.known._replace(detail=(leg.known.detail[0], mode)))

    legs = [_static_leg(each.run.fires[0]) for each in runs]
    # So near a limit, the last step's response to almost any load is the softest mode.
    last = [
        leg._replace(start=end) for leg, end in zip(legs, replay(legs, 0, -1).ends, strict=True)
    ]
    push = np.random.default_rng(0).normal(size=legs[0].start.displacement.shape)
    pushed = replay(last, -1).pull_back(
        [_zeros(legs[0].start)._replace(displacement=push)] * len(legs)
    )
    legs = list(map(with_mode, legs, (varied["structure"].load for varied, *_ in pushed)))
    whole = replay(legs)
    seeds = map(partial(_limit_seed, topology), runs, legs, replay(legs, 0, -1).ends, whole.ends)
    found = whole.pull_back(list(seeds))
    for each, leg, weight, (varied, start, drive) in zip(runs, legs, weights, found, strict=True):
        rise = np.diff(each.run.exposures[0].temperature.ravel())
        scale = -weight * rise[min(int(leg.entries.drive[-1, 0]), len(rise) - 1)] / drive[-1, 0]
        each.add(varied["structure"])
        plastic = np.concatenate([zone.sum(0) for zone in start.plastic], -1)
        condition = each.condition._replace(
            displacement=start.displacement, velocity=start.velocity, plastic=plastic
        )
        each.structure, each.condition = jax.tree.map(
            partial(np.multiply, scale), (each.structure, condition)
        )


def _limit_seed(
    topology: Topology, run: _Cotangents, leg: Leg, before: Standing, end: Standing
) -> Standing:
    """The cotangent of the margin that sets the limit, which is the next to run out."""
    seed, ending = _zeros(end), run.run.fires[0].state.ending.item()
    if ending != Ending.EQUILIBRIUM:
        which = 1 if ending == Ending.DRIFT else 2
        return seed._replace(displacement=run.gauge(topology, which, end.displacement, 1))
    intact = leg.entries.steps[-1] < leg.known.life
    zones = np.split(intact, [end.temperature.shape[-1]], -1)
    (*slack, fracture, stiffness), earlier = (jax.tree.leaves(x.margins) for x in (end, before))
    # Where a spring has just yielded, the stiffness has jumped, which says nothing of its trend.
    smooth = all(np.array_equal(x > 0, was > 0) for x, was in zip(slack, earlier, strict=False))
    # A fibre that broke in the last step has just passed zero.
    possible = [*((x > 0) & whole for x, whole in zip(slack, zones, strict=False)), intact, smooth]
    now, earlier = [*slack, fracture, stiffness.sum()], [*earlier[:-1], earlier[-1].sum()]
    with np.errstate(all="ignore"):
        steps_left = [
            np.where(may & (x < was), np.abs(x) / (was - x), np.inf)
            for x, was, may in zip(now, earlier, possible, strict=True)
        ]
    kind = int(np.argmin([each.min() for each in steps_left]))
    chosen = jax.tree.leaves(seed.margins)[kind]
    chosen[np.unravel_index(steps_left[kind].argmin(), steps_left[kind].shape)] = 1
    return seed


def _through_earthquake(
    topology: Topology, runs: Sequence[_Cotangents], weights: Sequence[float]
) -> None:
    legs, seeds = [], []
    for each, weight in zip(runs, weights, strict=True):
        assert each.run.earthquake is not None
        (quake, first), state = each.run.earthquake.start, each.run.earthquake.state
        peak_step, (displacement, velocity, plastic, *_) = state.peak_step.item(), each.condition
        entries = accepted(
            each.run.earthquake.log,
            state.steps.item() if plastic.any() or displacement.any() else peak_step + 1,
        )
        varied = {"structure": each.run.structure, "drag": quake.drag, "viscosity": quake.viscosity}
        known = Known(
            quake._replace(structure=None, record=None), state.life.astype(float), state.peak_step
        )
        still = _zeros(displacement)
        start = Swaying(
            first.motion.displacement,
            still,
            still,
            jax.tree.map(np.float64, first.strained),
            first.plastic.astype(float),
            _zeros(first.damper),
            still,
        )
        legs.append(Leg(varied, known, start, entries))
        peak = each.gauge(topology, 0, entries.displacement[peak_step], weight)
        seeds.append(
            _zeros(start)._replace(
                displacement=displacement, velocity=velocity, plastic=plastic[None], peak=peak
            )
        )
    found = Replay(Shaking(), topology, legs).pull_back(seeds)
    for each, leg, (varied, start, drive) in zip(runs, legs, found, strict=True):
        each.add(varied["structure"])
        each.rayleigh = np.r_[varied["drag"], varied["viscosity"]]
        each.log_scale = float(np.sum(drive * leg.entries.drive))
        each.condition = each.condition._replace(
            displacement=start.displacement, plastic=start.plastic[0]
        )


def _through_gravity(
    topology: Topology, runs: Sequence[_Cotangents], weights: Sequence[float]
) -> None:
    legs, seeds = [], []
    for each, weight in zip(runs, weights, strict=True):
        assert each.run.gravity is not None
        legs.append(leg := _static_leg(each.run.gravity))
        displacement = each.condition.displacement
        if not each.run.earthquake:  # the peak drift is that under gravity
            displacement = displacement + each.gauge(
                topology, 1, leg.entries.displacement[-1], weight
            )
        seeds.append(seed := _zeros(leg.start)._replace(displacement=displacement))
        zones = np.split(each.condition.plastic, [leg.start.temperature.shape[-1]], -1)
        for zone, slopes in zip(seed.plastic, zones, strict=False):
            zone[0] = slopes
    for each, (varied, *_) in zip(
        runs, Replay(Heating(), topology, legs).pull_back(seeds), strict=True
    ):
        each.add(varied["structure"])
