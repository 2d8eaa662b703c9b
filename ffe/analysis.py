"""One sequence on the nominal frame."""

from __future__ import annotations

from typing import Any

import numpy as np

import jaxmlper as jm
from ffe.backends import DEFAULT_TIMEOUT, backend_named
from ffe.checks import instance, number, or_default
from ffe.frame import Frame
from ffe.limits import Limits
from ffe.outcome import Limit, Outcome, Phase, Realisation, Status
from ffe.shaking import MOST_SA_G, Suite
from ffe.solver import Solver
from ffe.steel import AMBIENT

_GRAVITY_FAILURES = {
    Limit.DRIFT: "it sways past the drift limit",
    Limit.EQUILIBRIUM: "it finds no stable equilibrium",
    Limit.DEFLECTION: "a beam passes the deflection limit",
}


def run_sequence(
    frame: Frame,
    motion: jm.GroundMotion | None = None,
    sa_g: float | None = None,
    *,
    damping: float = 0.05,
    heat_to: float = np.inf,
    limits: Limits | None = None,
    solver: Solver | None = None,
    backend: str = "opensees",
    timeout: float = DEFAULT_TIMEOUT,
) -> Outcome:
    """Gravity, the motion scaled to `sa_g` at the first period, free vibration, then fire.

    Heating goes on until the frame fails or the steel reaches `heat_to` °C. Check the `status`
    of the outcome, or use `critical_temperature`, which raises instead.
    """
    instance("frame", frame, Frame).periods()
    limits, solver = or_default("limits", limits, Limits), or_default("solver", solver, Solver)
    if (motion is None) != (sa_g is None):
        raise ValueError("pass both a motion and its sa_g, or neither for the undamaged frame")
    shaking = None
    if motion is not None:
        sa_g, damping = number("sa_g", sa_g, 0, MOST_SA_G, "g"), number("damping", damping, 0, 0.5)
        shaking = Suite(frame, [motion], solver).shaking(0, sa_g, damping)
    heat_to = number("heat_to", heat_to, AMBIENT, np.inf, "°C")
    realisation = Realisation(frame.mesh(solver.elements), shaking, limits, solver, heat_to)
    outcome = backend_named(backend)(realisation, number("timeout", timeout, 1e-3, 1e6, "s"))
    if outcome.phase == Phase.GRAVITY and outcome.limit != Limit.NONE:
        raise ValueError(
            f"the frame cannot carry its gravity load: {_GRAVITY_FAILURES[outcome.limit]}"
        )
    return outcome


def critical_temperature(frame: Frame, backend: str = "opensees", **sequence: Any) -> float:
    """The steel temperature in °C at which the frame fails.

    It is 20 if the earthquake brings the frame down, and infinite if the frame stands without
    its heated members. Other arguments are those of `run_sequence`; by default nothing shakes.
    """
    outcome = run_sequence(frame, backend=backend, **sequence)
    if outcome.status != Status.OK:
        raise RuntimeError(f"the analysis found no critical temperature: {outcome}")
    return float(outcome.critical_temperature)
