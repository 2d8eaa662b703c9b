"""The probability of damage as a smooth function of the design."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxmlper as jm
from ffe.analysis import check_standing
from ffe.checks import instance, number, or_default
from ffe.fire import Fire, as_fire
from ffe.frame import Frame
from ffe.limits import Limits, state_index
from ffe.measures import Cases, Design, measure
from ffe.outcome import Outcome, Phase, Status
from ffe.sampling import MOST_SAMPLES, Uncertainty
from ffe.shaking import MOST_SA_G, checked_period
from ffe.solver import Solver
from ffe.steel import AMBIENT
from jaxmlper.arrays import as_floats, is_traced, namespace, whole_number

# A run passes from survival to failure within this much of the logarithm of its drift limit, and
# within this many °C of its critical temperature.
_DRIFT_WIDTH, _TEMPERATURE_WIDTH = 0.15, 25.0
_MOST_UNFINISHED = 0.05


def failure_probability(
    frame: Frame,
    sa_g: Any,
    fire_load: Any,
    samples: int = 500,
    seed: int = 0,
    *,
    fire: Fire | str = "parametric",
    state: int | str = "complete",
    period: float | None = None,
    smoothing: float = 1.0,
    uncertainty: Uncertainty | None = None,
    limits: Limits | None = None,
    solver: Solver | None = None,
    motions: Sequence[jm.GroundMotion] | None = None,
) -> Any:
    """One cell of `run_monte_carlo`, or a row of fire loads, with each run's 0 or 1 smoothed.

    `jax.grad` works with respect to the numbers of the frame and of the fire, the protection's
    thickness among them, to `sa_g` and `fire_load`, and to the mean of `uncertainty.damping`.

    Args:
        sa_g: One value, in g.
        period: At which Sa is measured, in s. Give it to compare designs under the same records:
            by default it is each frame's own first period, which the gradient holds fixed.
        smoothing: Multiplies the band over which a run fails: ±15% of drift, and ±25 °C. A wider
            one steadies the gradient, and pulls the probability towards a half.

    >>> import ffe
    >>> ffe.failure_probability(ffe.Frame.example(), 0.0, [100.0, 1000.0], samples=4).round(1)
    array([0., 1.])
    """
    instance("frame", frame, Frame), number("sa_g", sa_g, 0, MOST_SA_G, "g")
    fire, limits = as_fire(fire), or_default("limits", limits, Limits)
    if fire.in_time:
        raise ValueError("a fire in time has no critical temperature: use run_monte_carlo")
    smoothing = number("smoothing", smoothing, 0.01, 4)
    motions = jm.far_field() if motions is None else list(motions)
    if not motions:
        raise ValueError("motions is empty")
    drawn = or_default("uncertainty", uncertainty, Uncertainty).draw(
        whole_number("samples", samples, 1, MOST_SAMPLES),
        len(motions),
        [whole_number("seed", seed, 0, 2**63 - 1), 0],
    )
    if is_traced(drawn.dead_load, drawn.mass, drawn.yield_strength):
        raise TypeError("trace the frame's own load and strength, and not their uncertainty")
    load = as_floats(fire_load, "fire_load")[..., None]
    if is_traced(frame, fire, load, drawn.opening_factor):
        hottest = fire.peak_temperature(frame, load, drawn.opening_factor)
    else:
        with jax.enable_x64(True):
            hottest = np.asarray(fire.peak_temperature(frame, load, drawn.opening_factor))

    most_drift = limits.drift_ratios(frame.storeys)[state_index(state)]
    band = smoothing * _DRIFT_WIDTH
    cases = Cases(
        np.c_[drawn.dead_load, drawn.mass, drawn.yield_strength],
        drawn.record,
        motions,
        checked_period(period),
        limits.ending_at(most_drift),
        or_default("solver", solver, Solver),
        # The shaking goes on past the limit, to where a run has wholly failed.
        leeway=np.exp(band),
    )
    drift, critical = measure(
        cases, Design(frame, sa_g, drawn.damping), partial(_check, limits, cases.solver)
    )
    xp = namespace(drift, hottest)
    finished = ~xp.isnan(drift)
    drift, critical = xp.where(finished, drift, 1), xp.where(finished, critical, AMBIENT)
    shaken = _step(xp.log(xp.maximum(drift, 1e-9) / most_drift) / band)
    burnt = _step((hottest - xp.minimum(critical, 1e4)) / (smoothing * _TEMPERATURE_WIDTH))
    # Steel that no fire has warmed does not fail by it, however near its limit it stands.
    survives = (1 - shaken) * (1 - burnt * (hottest > AMBIENT)) * (critical > AMBIENT)
    return 1 - survives.sum(-1) / finished.sum()


def _step(x: Any) -> Any:
    """From 0 at -1 to 1 at 1. It is flat outside, so most runs need no gradient."""
    x = namespace(x).clip(x, -1, 1)
    return 0.5 + x * (0.75 - 0.25 * x * x)


def _check(limits: Limits, solver: Solver, frame: Frame, outcomes: list[Outcome]) -> None:
    if any(each.phase == Phase.GRAVITY for each in outcomes):
        check_standing(frame, limits, solver)
    count = sum(each.status != Status.OK for each in outcomes)
    message = f"{count} of {len(outcomes)} runs did not finish"
    if count > _MOST_UNFINISHED * len(outcomes):
        raise RuntimeError(f"{message}, which is too many to leave out")
    if count:
        warnings.warn(f"{message}. They are left out, which may bias the result", stacklevel=1)
