"""Each stage's constants and first state, from a realisation and the stage before it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from ffe.native import elements, law, newton
from ffe.native.earthquake import Quake, Shaken
from ffe.native.elements import Stiffness
from ffe.native.gauges import Ending
from ffe.native.layout import Structure
from ffe.native.newton import Motion
from ffe.native.pacing import Burning, Fire, Mode
from ffe.outcome import Realisation
from ffe.sections import FIBRE_PLATES
from ffe.solver import DYNAMIC_TOLERANCE, FIRST_SETTLING, STATIC_TOLERANCE
from ffe.steel import AMBIENT, CURVE_SPRINGS
from jaxmlper.engine.batching import capacity_for, power_of_two

# A sharp run brackets its limit to this share of a heating step, and balances its forces so closely
# that a change of one part in 100,000 shows in its results.
_SHARP_STEP, _SHARP_STATIC, _SHARP_DYNAMIC = 2.0**-20, 1e-9, 1e-7
# Its steps are shorter too, because a coarse step's error jumps as the design varies.
_SHARP_CARE = 8
_LEAST_ROWS = 256


class Condition(NamedTuple):
    """What one stage hands to the next. The frame is cold."""

    displacement: np.ndarray
    velocity: np.ndarray
    plastic: np.ndarray
    broken: np.ndarray
    fatigue: np.ndarray


def untouched(structure: Structure) -> Condition:
    nodal = np.zeros(structure.load.shape)
    fibres = np.zeros((len(structure.area), *structure.bending.shape))
    return Condition(nodal, nodal, fibres, fibres > 0, fibres)


def after_gravity(state: Burning) -> Condition:
    plastic = np.concatenate([zone[0] for zone in state.plastic], -1)
    return Condition(state.rest, 0 * state.rest, plastic, state.life < np.inf, 0 * plastic)


def after_earthquake(state: Shaken) -> Condition:
    plastic, broken = state.plastic[0].astype(float), state.life < np.inf
    # As in the OpenSees backend, fibres that have never yielded do not tire.
    fatigue = state.cycles.damage * (np.abs(plastic) >= 1e-9)
    fatigue = np.where(broken, np.maximum(fatigue, 1), fatigue).astype(float)
    displacement = state.motion.displacement - state.motion.travel
    return Condition(displacement, state.motion.velocity.astype(float), plastic, broken, fatigue)


def _one(*values: Any, dtype: Any = float) -> np.ndarray:
    """Each value as the array of one number that a lane takes."""
    return np.array(values, dtype)[:, None]


def _each_as_one(numbers: dict[str, Any]) -> dict[str, np.ndarray]:
    return dict(zip(numbers, _one(*numbers.values()), strict=True))


def earthquake(
    realisation: Realisation, structure: Structure, start: Condition, longest: int, dtype: Any
) -> tuple[Quake, Shaken]:
    """`longest` is the most samples among the batch's records. Displacements are in float64."""
    mesh, shaking, limits, solver, *_ = realisation
    assert shaking is not None
    exact = {name: getattr(structure, name) for name in ("chord", "length", "gauge_weight")}
    record = np.zeros(capacity_for(longest + 3))
    record[1 : len(shaking.accel) + 1] = shaking.accel
    numbers = {
        "rate": 1 / shaking.dt,
        "drag": shaking.rayleigh[0],
        "viscosity": shaking.rayleigh[1],
        "end": sum(shaking.steps),
        "finest": 2.0**-solver.halvings,
        "iterations": newton.ATTEMPTS * solver.iterations,
        "tolerance": _SHARP_DYNAMIC if realisation.sharp else DYNAMIC_TOLERANCE,
        "most_drift": limits.drift_ratios(len(mesh.drift))[-1] * realisation.leeway,
        "most_sag": limits.deflection or np.inf,
        "reach": mesh.reach,
    }
    narrow = jax.tree.map(lambda each: each.astype(dtype), structure)._replace(**exact)
    still = np.zeros(structure.load.shape, dtype)
    strained = elements.deform(structure, start.displacement)[3:]
    steps, reviewed, peak_step, ending = _one(0, 0, 0, Ending.RUNNING, dtype=np.int32)
    time, size, peak_drift = _one(-1, 1, 0)
    return Quake(narrow, record, **_each_as_one(numbers)), Shaken(
        motion=Motion(start.displacement, still, still, still),
        strained=tuple(each.astype(dtype) for each in strained),
        plastic=start.plastic[None].astype(dtype),
        life=np.where(start.broken, 0, np.inf).astype(dtype),
        cycles=law.no_cycles(elements.fibre_strains(*strained, structure.offset)),
        damper=Stiffness(*np.zeros((len(Stiffness._fields), *structure.length.shape), dtype)),
        search=newton.new_search(still),
        steps=steps,
        reviewed=reviewed,
        time=time,
        size=size,
        peak_drift=peak_drift,
        peak_step=peak_step,
        ending=ending,
    )


def table_rows(count: int) -> int:
    """The length to compile for."""
    return max(_LEAST_ROWS, power_of_two(count))


def statics(
    realisation: Realisation,
    structure: Structure,
    start: Condition,
    heated: int,
    table: np.ndarray,
    rows: int,
) -> tuple[Fire, Burning]:
    """`table` has temperatures as `[row, member, plate]`, and is padded to `rows`."""
    mesh, _, limits, solver, *_, sharp, _ = realisation
    probe = 2.0 ** math.floor(math.log2(solver.temperature_tolerance / solver.temperature_step))
    padded = table[np.minimum(np.arange(rows), len(table) - 1)]
    numbers = {
        "end": len(table) - 1,
        "finest": _SHARP_STEP if sharp else probe,
        "probe": probe,
        "care": _SHARP_CARE if sharp else 1,
        "shortest": FIRST_SETTLING / 2**solver.halvings,
        "iterations": newton.ATTEMPTS * solver.iterations,
        "tolerance": _SHARP_STATIC if sharp else STATIC_TOLERANCE,
        "most_sag": limits.deflection or np.inf,
        "reach": mesh.reach,
    }
    remaining, tired = np.full(start.fatigue.shape, np.inf), start.fatigue > 0
    if tired.any():
        remaining[tired] = mesh.steel.remaining_strain(start.fatigue[tired])
    fire = Fire(
        structure=structure,
        table=padded.reshape(-1, table.shape[-1]).T,
        remaining=remaining,
        drift_limits=_one(*limits.drift_ratios(len(mesh.drift))),
        **_each_as_one(numbers),
    )
    # A spring's plastic strain is where it bears nothing, which in cold steel all of them share.
    hot, cold = np.split(start.plastic[None], [heated], -1)
    still, moving = np.zeros_like(start.displacement), start.velocity.any()
    strained = elements.deform(structure, start.displacement)[3:]
    mode = Mode.SETTLING if moving else Mode.HEATING
    steps, mode, tries, ending = _one(0, mode, 0, Ending.RUNNING, dtype=np.int32)
    position, size, seconds, suspect, residual_drift = _one(0, 1, FIRST_SETTLING, 0, np.nan)
    return fire, Burning(
        motion=Motion(start.displacement, still, start.velocity, still),
        plastic=(hot.repeat(CURVE_SPRINGS, 0), cold)[: 1 + bool(cold.size)],
        temperature=np.full((len(FIBRE_PLATES) if table.shape[-1] > 1 else 1, heated), AMBIENT),
        life=np.where(start.broken, 0, np.inf),
        valley=np.maximum(elements.fibre_strains(*strained, structure.offset), start.plastic),
        search=newton.new_search(still),
        rest=start.displacement,
        gauges=_one(0, 0),
        trend=still,
        steps=steps,
        position=position,
        size=size,
        mode=mode,
        seconds=seconds,
        tries=tries,
        suspect=suspect,
        reached=np.full_like(fire.drift_limits, np.inf),
        residual_drift=residual_drift,
        ending=ending,
    )
