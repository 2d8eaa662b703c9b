"""One sequence on the nominal frame."""

from __future__ import annotations

from typing import Any

import numpy as np

import jaxmlper as jm
from ffe.backends import DEFAULT_BACKEND, DEFAULT_TIMEOUT, backend_named
from ffe.checks import instance, number, or_default
from ffe.exposure import Exposure
from ffe.frame import Frame
from ffe.limits import Limits
from ffe.measures import Cases, Design, Measures, measure
from ffe.outcome import Limit, Outcome, Phase, Status
from ffe.plan import check_fire_in_time
from ffe.shaking import MOST_SA_G, checked_period
from ffe.solver import Solver
from ffe.steel import AMBIENT
from jaxmlper.arrays import as_floats, is_traced, namespace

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
    period: float | None = None,
    heat_to: float = np.inf,
    exposure: Exposure | None = None,
    limits: Limits | None = None,
    solver: Solver | None = None,
    backend: str = DEFAULT_BACKEND,
    timeout: float = DEFAULT_TIMEOUT,
) -> Outcome:
    """Gravity, the motion scaled to `sa_g`, free vibration, then fire.

    Check the `status` of the outcome, or use `critical_temperature`, which raises instead.

    Args:
        motion: One `GroundMotion`. Without it nothing shakes.
        sa_g: The 5%-damped pseudo-acceleration to scale the motion to, in g.
        damping: The Rayleigh ratio, at modes 1 and 3.
        period: At which Sa is measured, in s. By default the frame's first.
        heat_to: Uniform heating goes on until the frame fails or the steel reaches this °C.
        exposure: A fire in time instead, such as `ParametricFire().exposure(frame, 600)`.
        timeout: In s, for OpenSees.

    >>> import ffe
    >>> ffe.Limit(ffe.run_sequence(ffe.Frame.example()).limit).name
    'EQUILIBRIUM'
    """
    if is_traced(frame, sa_g, damping):
        raise TypeError("an Outcome has no gradient: use critical_temperature or peak_drift")
    case = _case(frame, motion, sa_g, damping, period, heat_to, limits, solver)
    (realisation,) = case.realisations(Design(frame, sa_g or 0.0, np.array([damping])))
    if exposure is not None:
        check_fire_in_time(backend, case.limits)
        if heat_to != np.inf:
            raise ValueError("pass heat_to or an exposure, not both")
        fire = instance("exposure", exposure, Exposure).checked(frame)
        realisation = realisation._replace(exposures=(fire.in_steps(case.solver.temperature_step),))
    timeout = number("timeout", timeout, 1e-3, 1e6, "s")
    (outcome,) = backend_named(backend).analyse([realisation], timeout)
    if exposure is not None:
        outcome = Outcome(*(each[0] for each in outcome))
    _check_gravity(outcome)
    return outcome


def critical_temperature(frame: Frame, backend: str = DEFAULT_BACKEND, **sequence: Any) -> Any:
    """The steel temperature in °C at which the frame fails.

    It is 20 if the earthquake brings the frame down, and infinite if the frame outlasts the
    fire. Other arguments are those of `run_sequence`; by default nothing shakes.

    With the JAX backend and uniform heating, `jax.grad` works with respect to all of the frame's
    numbers, `sa_g` and `damping`.

    >>> import ffe
    >>> print(round(float(ffe.critical_temperature(ffe.Frame.example())), -1))
    740.0
    """
    if not is_traced(frame, sequence):
        outcome = run_sequence(frame, backend=backend, **sequence)
        _check_finished(outcome)
        return float(outcome.critical_temperature)
    if backend != "jax" or sequence.pop("exposure", None) is not None:
        raise TypeError("only backend='jax' with uniform heating can be traced or differentiated")
    sequence.pop("timeout", None)
    return _measured(frame, **sequence).critical_temperature[0]


def peak_drift(
    frame: Frame,
    motion: jm.GroundMotion,
    sa_g: Any,
    *,
    damping: Any = 0.05,
    period: float | None = None,
    limits: Limits | None = None,
    solver: Solver | None = None,
) -> Any:
    """The worst storey's peak drift ratio in the earthquake, or infinity if the frame collapses.

    The arguments are those of `run_sequence`, with the JAX backend. `jax.grad` works with respect
    to all of the frame's numbers, `sa_g` and `damping`.

    >>> import ffe, jaxmlper as jm
    >>> bool(0.01 < ffe.peak_drift(ffe.Frame.example(), jm.far_field()[0], sa_g=1.0) < 0.08)
    True
    """
    found = _measured(frame, motion, sa_g, damping, period, AMBIENT, limits, solver)
    drift = namespace(found).where(found.critical_temperature > AMBIENT, found.peak_drift, np.inf)
    return drift[0] if is_traced(drift) else float(drift[0])


def check_standing(frame: Frame, limits: Limits, solver: Solver, backend: str = "jax") -> None:
    """Refuse a study of a frame that fails under its nominal gravity load."""
    options = {"limits": limits, "solver": Solver(solver.elements), "backend": backend}
    standing = run_sequence(frame, heat_to=AMBIENT, **options)  # type: ignore[arg-type]
    if standing.status != Status.OK:
        raise ChildProcessError(
            f"the backend cannot analyse the nominal frame under gravity: {standing}"
        )


def _measured(
    frame: Frame,
    motion: jm.GroundMotion | None = None,
    sa_g: Any = None,
    damping: Any = 0.05,
    period: float | None = None,
    heat_to: float = np.inf,
    limits: Limits | None = None,
    solver: Solver | None = None,
) -> Measures:
    def check(_: Frame, outcomes: list[Outcome]) -> None:
        _check_gravity(outcomes[0])
        _check_finished(outcomes[0])

    case = _case(frame, motion, sa_g, damping, period, heat_to, limits, solver)
    ratio = as_floats(damping, "damping")[None]
    return measure(case, Design(frame, 0.0 if sa_g is None else sa_g, ratio), check)


def _case(
    frame: Frame,
    motion: jm.GroundMotion | None,
    sa_g: Any,
    damping: Any,
    period: float | None,
    heat_to: float,
    limits: Limits | None,
    solver: Solver | None,
) -> Cases:
    instance("frame", frame, Frame)
    if (motion is None) != (sa_g is None):
        raise ValueError("pass both a motion and its sa_g, or neither for the undamaged frame")
    if motion is not None:
        number("sa_g", sa_g, 0, MOST_SA_G, "g"), number("damping", damping, 0, 0.5)
    return Cases(
        factors=np.ones((1, 3)),
        records=np.zeros(1, int),
        motions=[] if motion is None else [motion],
        period=checked_period(period),
        limits=or_default("limits", limits, Limits),
        solver=or_default("solver", solver, Solver),
        heat_to=number("heat_to", heat_to, AMBIENT, np.inf, "°C"),
    )


def _check_gravity(outcome: Outcome) -> None:
    if outcome.phase == Phase.GRAVITY and outcome.limit != Limit.NONE:
        raise ValueError(
            f"the frame cannot carry its gravity load: {_GRAVITY_FAILURES[outcome.limit]}"
        )


def _check_finished(outcome: Outcome) -> None:
    if outcome.status != Status.OK:
        raise RuntimeError(f"the analysis did not finish: {outcome}")
