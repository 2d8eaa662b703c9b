"""Peak drifts and critical temperatures as functions that JAX can trace and differentiate.

The analysis runs outside the trace, in its own precision, and so does its adjoint.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import jaxmlper as jm
from ffe.backends import DEFAULT_TIMEOUT, backend_named
from ffe.checks import number
from ffe.frame import Frame
from ffe.limits import Limits
from ffe.outcome import Outcome, Realisation, Shaking, Status
from ffe.shaking import MOST_SA_G, Suite, damped_periods
from ffe.solver import Solver
from jaxmlper.arrays import is_traced
from jaxmlper.engine.batching import available_cores
from jaxmlper.engine.compiling import in_plain_context, local_devices, stoppable_threads
from jaxmlper.engine.kernels import like as like_tree
from jaxmlper.engine.outside import concretely
from jaxmlper.engine.relay import lane_count

Check = Callable[[Frame, list[Outcome]], None]


class Design(NamedTuple):
    """What may be differentiated. `damping` has a ratio for each run."""

    frame: Frame
    sa_g: Any
    damping: Any


class Cases(NamedTuple):
    """What stays fixed. `factors` are on each run's load, mass and yield strength."""

    factors: np.ndarray
    records: np.ndarray
    motions: Sequence[jm.GroundMotion]
    period: float | None
    limits: Limits
    solver: Solver
    heat_to: float = np.inf
    leeway: float = 1.0

    def realisations(self, design: Design) -> list[Realisation]:
        frame, sa_g = _rebuilt(design.frame), number("sa_g", design.sa_g, 0, MOST_SA_G, "g")
        if not self.motions:
            frame.periods()  # Refuses a frame that cannot stand, as a `Suite` does.
        if not np.all(design.damping >= 0):
            raise ValueError(f"damping must not be negative, but is {np.min(design.damping):g}")
        suite = Suite(frame, self.motions, self.solver, self.period) if self.motions else None
        mesh = frame.mesh(self.solver.elements)
        return [
            Realisation(
                mesh.varied(*factors),
                suite.shaking(record, sa_g, float(damping), factors[1]) if suite else None,
                self.limits,
                self.solver,
                self.heat_to,
                sharp=True,
                leeway=self.leeway,
            )
            for factors, record, damping in zip(
                self.factors, self.records, design.damping, strict=True
            )
        ]


class Measures(NamedTuple):
    """For each run, and NaN for one that did not finish."""

    peak_drift: Any
    critical_temperature: Any


def _rebuilt(value: Any) -> Any:
    """Made again, so that numbers which were traced meet their checks."""
    if isinstance(value, eqx.Module):
        return type(value)(**{name: _rebuilt(each) for name, each in vars(value).items()})
    return tuple(map(_rebuilt, value)) if isinstance(value, tuple) else value


def _in_threads(function: Callable[[Any], list[Any]], items: list[Any], size: int) -> list[Any]:
    parts = [items[start : start + size] for start in range(0, len(items), size)]
    with stoppable_threads(available_cores()) as pool:
        return [each for part in pool.map(function, parts) for each in part]


def _analyse(cases: Cases, design: Design, check: Check) -> Measures:
    realisations, backend = cases.realisations(design), backend_named("jax")
    size = min(backend.batch_size(realisations[0].mesh), -(-len(realisations) // available_cores()))
    outcomes = _in_threads(lambda part: backend.analyse(part, DEFAULT_TIMEOUT), realisations, size)
    check(_rebuilt(design.frame), outcomes)
    found = np.array([(each.peak_drift, each.temperature[-1]) for each in outcomes])
    found[[each.status != Status.OK for each in outcomes]] = np.nan
    return Measures(*found.T)


def _gradient(cases: Cases, design: Design, weights: Measures) -> Design:
    """Of the weighted sum of the measures. Only runs that have a weight are repeated."""
    from ffe.native.adjoint import sensitivities
    from ffe.native.layout import Layout

    realisations, pairs = cases.realisations(design), np.transpose(weights)
    used = np.flatnonzero(pairs.any(1)).tolist()
    used.sort(key=lambda run: len(getattr(realisations[run].shaking, "accel", ())))
    found = _in_threads(
        lambda part: sensitivities([realisations[run] for run in part], pairs[part]),
        used,
        lane_count(1),
    )
    mesh = design.frame.mesh(cases.solver.elements)
    layout = Layout(mesh)
    nominal = layout.structure(mesh)
    structure = jax.tree.map(np.zeros_like, nominal)
    log_rayleigh, sa_g, damping = np.zeros(2), 0.0, np.zeros(len(realisations))
    for run, slopes in zip(used, found, strict=True):
        # Each of a run's numbers is the nominal one times a factor that does not vary.
        own = layout.structure(realisations[run].mesh)
        structure = jax.tree.map(_add_scaled, structure, slopes.structure, own, nominal)
        if shaking := realisations[run].shaking:
            per_ratio = slopes.rayleigh * shaking._replace(damping=1).rayleigh
            damping[run], sa_g = per_ratio.sum(), sa_g + slopes.log_scale / design.sa_g
            log_rayleigh += per_ratio * shaking.damping

    def frame_slopes() -> Frame:
        shaken = log_rayleigh if log_rayleigh.any() else None
        slopes = _frame_slopes(design.frame, cases.solver.elements, structure, shaken)
        return jax.tree.map(np.asarray, slopes)

    return Design(in_plain_context(True, local_devices()[0], frame_slopes), sa_g, damping)


@partial(jax.jit, static_argnums=1)
@jax.default_matmul_precision("highest")
@jax.grad
def _frame_slopes(frame: Frame, elements: int, by_structure: Any, by_log_rayleigh: Any) -> Any:
    """Carry slopes by the kernels' numbers, and by the damping's factors, back to the frame."""
    from ffe.native.layout import Layout

    # A layout needs a concrete mesh, but depends on none of its numbers.
    layout = Layout(jax.tree.map(lambda x: np.ones(x.shape), frame).mesh(elements))
    numbers = layout.structure(frame.mesh(elements))
    total = _inner(jax.tree.leaves(numbers), jax.tree.leaves(by_structure))
    if by_log_rayleigh is not None:
        shaking = Shaking(np.zeros(0), 0, 1, damped_periods(frame.periods()))
        total += _inner(map(jnp.log, shaking.rayleigh), by_log_rayleigh)
    return total


def _add_scaled(total: Any, slope: Any, own: Any, nominal: Any) -> Any:
    return total + slope * np.divide(own, nominal, out=np.ones_like(own), where=nominal != 0)


def _inner(first: Iterable[Any], second: Iterable[Any]) -> Any:
    return sum(jnp.sum(x * y) for x, y in zip(first, second, strict=True))


def measure(cases: Cases, design: Design, check: Check) -> Measures:
    """Analyse every run. `check` sees the frame and the outcomes, and may raise or warn."""
    if fixed := [name for name, value in cases._asdict().items() if is_traced(value)]:
        raise TypeError(f"{fixed[0]} cannot be traced: only the frame, sa_g, damping and fire can")
    if not is_traced(design):
        return _analyse(cases, design, check)
    traced, known = eqx.partition(design, is_traced)
    traced = jax.tree.map(lambda x: jnp.asarray(x, float), traced)
    dtype = jnp.result_type(float)

    def outside(function: Callable[..., Any], like: Any, traced: Any, *others: Any) -> Any:
        def in_float64(*given: Any) -> Any:
            return function(*jax.tree.map(np.float64, given))

        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(np.shape(x), dtype), like)
        found = concretely(in_float64, shapes, eqx.combine(traced, known), *others)
        return jax.tree.map(jnp.asarray, found)

    @jax.custom_vjp
    def measured(values: Any) -> Measures:
        like = Measures(cases.records, cases.records)
        return outside(lambda given: _analyse(cases, given, check), like, values)

    def backward(values: Any, weights: Measures) -> Any:
        def slopes(given: Design, weights: Measures) -> Any:
            return like_tree(_gradient(cases, given, weights), traced_places)

        return (outside(slopes, values, values, weights),)

    traced_places = jax.tree.map(lambda _: True, traced)
    measured.defvjp(lambda values: (measured(values), values), backward)
    return measured(traced)
