"""Spectra of yielding oscillators, at constant strength and at constant ductility."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from jaxmlper.arrays import (
    STANDARD_GRAVITY,
    Array,
    Requirement,
    as_floats,
    enforce,
    fraction,
    is_traced,
    namespace,
    positive,
)
from jaxmlper.batches import Labels, Listed, listed, refuse_oversized
from jaxmlper.dynamics.laws import AbstractLaw, Bilinear, State
from jaxmlper.dynamics.response import Status
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.dynamics.simulation import simulate
from jaxmlper.engine.programs import LANES
from jaxmlper.motions.grids import long_frame, on_one_grid, positive_floats
from jaxmlper.motions.record import GroundMotion

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# An oscillator is this many yield displacements tall, so that a ductility is a drift ratio.
_HEIGHT = 2.0**20
# A backbone has lost its strength below this share of its yield force.
_SPENT = 0.01
# The strengths tried in each round of the search, first to bracket and then to refine.
_SCANNED, _REFINED = 16, 9
_MOST_RATIO = 1e4
_DUCTILITY_TOLERANCE, _STRENGTH_TOLERANCE = 1e-3, 1e-5


class InelasticSpectrum(eqx.Module):
    """Peak responses of yielding oscillators. The motions' axes come first, then the periods'.

    Attributes:
        held: The quantity that was prescribed, and `target` its value at each period.
        periods: At the initial stiffness, in s.
        damping: The ratio at each period.
        status: A `Status` per oscillator.
        ductility: Peak over yield displacement: inf after a collapse, and NaN after a failure.
        yield_accel: Yield force over mass, in m/s².
        elastic_sd: The peak displacement had it stayed elastic, in m.
    """

    names: Labels = eqx.field(static=True)
    held: str = eqx.field(static=True)
    target: Array
    periods: Array
    damping: Array
    status: Array
    ductility: Array
    yield_accel: Array
    elastic_sd: Array

    @property
    def yield_displacement(self) -> Array:
        """In m."""
        return self.yield_accel * (self.periods / (2 * np.pi)) ** 2

    @property
    def sd(self) -> Array:
        """Peak displacement relative to the ground, in m."""
        return self.ductility * self.yield_displacement

    @property
    def strength_ratio(self) -> Array:
        """R: the strength that staying elastic takes, over the yield strength."""
        return self.elastic_sd / self.yield_displacement

    def to_frame(self) -> pd.DataFrame:
        """One row per motion and oscillator."""
        columns = {
            "period (s)": self.periods,
            "damping": self.damping,
            f"target {self.held}": self.target,
            "status": np.array([status.name for status in Status])[np.asarray(self.status)],
            "ductility": self.ductility,
            "strength_ratio": self.strength_ratio,
            "yield_accel (m/s2)": self.yield_accel,
            "sd (m)": self.sd,
            "elastic_sd (m)": self.elastic_sd,
        }
        return long_frame(self.names, self.status.shape, columns)

    def plot(self) -> Figure:
        """Plot the strength or the ductility, whichever was not prescribed, against period."""
        from jaxmlper.plot import plot_inelastic_spectrum

        return plot_inelastic_spectrum(self)

    def __repr__(self) -> str:
        text = f"InelasticSpectrum(shape {self.status.shape}, constant {self.held}"
        if not is_traced(self):
            counts = {status.name: np.sum(np.asarray(self.status) == status) for status in Status}
            text += "".join(f", {count:,} {name}" for name, count in counts.items() if count)
        return text + ")"


def constant_strength_spectrum(
    motions: GroundMotion | Sequence[Any],
    periods: Any,
    *,
    strength_ratio: Any = None,
    yield_accel_g: Any = None,
    law: AbstractLaw | None = None,
    damping: Any = 0.05,
    collapse_ductility: float = np.inf,
) -> InelasticSpectrum:
    """The ductility demanded of oscillators of a given strength. It is differentiable.

    Args:
        motions: One, a batch, or a list, whose items may differ in length and time step.
        periods: At the initial stiffness, in s, of any shape.
        strength_ratio: R, the strength that staying elastic takes over the yield strength. An
            array broadcasts against `periods`, as do the next and `damping`.
        yield_accel_g: In its place, the yield force over the weight.
        law: Any law with a `yield_displacement`, elastic-perfectly-plastic by default. Only its
            shape counts: it is enlarged to each strength.
        damping: The ratio, at the initial stiffness.
        collapse_ductility: An oscillator collapses here, or where its backbone has lost all its
            strength if that is sooner.

    >>> import jaxmlper as jm
    >>> jm.constant_strength_spectrum(jm.far_field()[0], [0.5, 1.0], strength_ratio=4).sd.shape
    (2,)
    """
    if (strength_ratio is None) == (yield_accel_g is None):
        raise ValueError("give the strength as either strength_ratio= or yield_accel_g=")
    relative = yield_accel_g is None
    held = "strength_ratio" if relative else "yield_accel_g"
    target = positive_floats(strength_ratio if relative else yield_accel_g, held)

    def of_one_motion(oscillators: _Oscillators, elastic_sd: Array, target: Array) -> _Peaks:
        if relative:
            return oscillators.peaks(elastic_sd / target)
        return oscillators.peaks(target * STANDARD_GRAVITY / oscillators.stiffness)

    family = _Family.of(law, collapse_ductility)
    return _spectrum(of_one_motion, motions, family, periods, damping, held, target)


def constant_ductility_spectrum(
    motions: GroundMotion | Sequence[Any],
    periods: Any,
    ductility: Any,
    *,
    law: AbstractLaw | None = None,
    damping: Any = 0.05,
    collapse_ductility: float = np.inf,
    resolution: float = 0.02,
) -> InelasticSpectrum:
    """The highest strength at which each oscillator reaches a ductility, to within 0.1%.

    Where the demand jumps past the target, as at a collapse, the strength is that of the jump, and
    the result's `ductility` and `status` are those beyond it. The search cannot be traced.

    Args:
        motions: One, a batch, or a list, whose items may differ in length and time step.
        periods: At the initial stiffness, in s, of any shape.
        ductility: At least 1. An array broadcasts against `periods`.
        law: As in `constant_strength_spectrum`, as are the next two.
        damping: The ratio.
        collapse_ductility: Where an oscillator collapses.
        resolution: The share by which the search lowers the strength at each try. A range of
            strengths that reaches the ductility can be missed if it is narrower than this.

    >>> import jaxmlper as jm
    >>> jm.constant_ductility_spectrum(jm.far_field()[0], [0.5, 1.0], 4).ductility.round(1)
    array([4., 4.])
    """
    if is_traced(motions, periods, ductility, law, damping, collapse_ductility):
        raise TypeError(
            "constant_ductility_spectrum searches, so it cannot run under jit, vmap or grad; "
            "constant_strength_spectrum can"
        )
    if not 1e-4 <= resolution <= 0.5:
        raise ValueError(f"resolution must be from 0.0001 to 0.5 (2% is 0.02), got {resolution!r}")
    family, target = _Family.of(law, collapse_ductility), positive_floats(ductility, "ductility")
    limit = float(family.collapse_ductility)
    enforce(
        [
            Requirement("ductility", target, target >= 1, "be at least 1"),
            Requirement("ductility", target, target < limit, f"be below collapse, at {limit:.3g}"),
        ]
    )

    def of_one_motion(oscillators: _Oscillators, elastic_sd: Array, target: Array) -> _Peaks:
        return _highest_strength(oscillators, elastic_sd, np.asarray(target), resolution)

    return _spectrum(of_one_motion, motions, family, periods, damping, "ductility", target)


class _Enlarged(AbstractLaw):
    """A law with all its displacements and forces times `factor`; linear where `elastic` is 1.

    The elastic reference thus has the same program and the same steps as the yielding runs.
    """

    law: AbstractLaw
    factor: Array
    elastic: Array

    def requirements(self) -> Iterator[Requirement]:
        yield from self.law.requirements()
        yield positive("the yield strength", self.factor)

    def initial_state(self, zeros: jax.Array) -> State:
        return self.law.initial_state(zeros)

    def step(self, state: State, displacement: jax.Array) -> tuple[jax.Array, jax.Array, State]:
        yielding = 1 - self.elastic
        force, tangent, state = self.law.step(state, displacement * (yielding / self.factor))
        force = self.factor * force + self.elastic * displacement
        return force, yielding * tangent + self.elastic, state


class _Family(NamedTuple):
    """What all the oscillators share."""

    law: Any
    collapse_ductility: Any

    @classmethod
    def of(cls, law: Any, collapse_ductility: Any) -> _Family:
        law = Bilinear(1.0, 0.0) if law is None else law  # type: ignore[arg-type]
        if not (isinstance(law, AbstractLaw) and hasattr(law, "yield_displacement")):
            raise TypeError(f"law must have a yield_displacement, as Bilinear does, got {law!r}")
        limit = as_floats(collapse_ductility, "collapse_ductility")
        for name, value in (law.parameters() | {"collapse_ductility": limit}).items():
            if np.size(value) != 1:
                raise ValueError(f"{name} must be one number, but has shape {np.shape(value)}")
        law, limit = jax.tree.map(lambda x: namespace(x).reshape(x, ()), (law, limit))
        within = ((limit > 1) & (limit < _HEIGHT)) | (limit == np.inf)
        enforce([Requirement("collapse_ductility", limit, within, "be from 1 to 1e6, or inf")])
        spent = _spent_ductility(law)
        return cls(law, namespace(limit, spent).minimum(limit, spent))


@jax.jit
def _spent_ductility(law: Any) -> jax.Array:
    """Where the backbone has no strength left, or inf. Past it a peak would mean nothing."""
    law = jax.lax.stop_gradient(law)
    ductility = jnp.asarray(np.geomspace(1.001, 1e3, 4096), law.yield_displacement.dtype)
    reach = ductility * law.yield_displacement
    force = law.step(law.initial_state(jnp.zeros_like(reach)), reach)[0]
    return jnp.where(force < _SPENT * law.yield_displacement, ductility, jnp.inf).min()


class _Peaks(NamedTuple):
    status: Any
    ductility: Any
    yield_displacement: Any


class _Oscillators(NamedTuple):
    """A flat batch of unit mass under one motion."""

    family: _Family
    motion: GroundMotion
    periods: Array
    damping: Array

    @property
    def stiffness(self) -> Array:
        return (2 * np.pi / self.periods) ** 2

    def picked(self, index: np.ndarray) -> _Oscillators:
        return self._replace(periods=self.periods[index], damping=self.damping[index])

    def peaks(self, yield_displacement: Array, elastic: bool = False) -> _Peaks:
        (law, limit), size = self.family, yield_displacement[:, None]
        buildings = ShearBuilding.uniform(
            1,
            1 / self.periods,
            mass=1.0,
            law=_Enlarged(law, size / law.yield_displacement, np.asarray(float(elastic))),
            damping=self.damping,
            storey_height=_HEIGHT * size,
            collapse_drift_ratio=np.inf if elastic else limit / _HEIGHT,
        )
        response = simulate(buildings, self.motion, output="peaks")
        xp = namespace(response)
        status, drift = xp.asarray(response.status), xp.asarray(response.peak_drift_ratio)[:, 0]
        ductility = xp.where(status == Status.COLLAPSED, np.inf, _HEIGHT * drift)
        return _Peaks(status, ductility, yield_displacement)

    def elastic_sd(self, whole_chunk: bool) -> Array:
        """With `whole_chunk`, a few oscillators use the program that many are about to need."""
        count = len(self.periods)
        runs = np.arange(max(count, LANES * whole_chunk)) % count
        sd = self.picked(runs).peaks(np.ones(len(runs)), elastic=True).ductility[:count]
        if not is_traced(sd) and not sd.all():
            raise ValueError(f"the motion {self.motion.name!r} is all zeros, so nothing yields")
        return sd


def _spectrum(
    of_one_motion: Callable[[_Oscillators, Array, Array], _Peaks],
    motions: GroundMotion | Sequence[Any],
    family: _Family,
    periods: Any,
    damping: Any,
    held: str,
    target: Array,
) -> InelasticSpectrum:
    records, damping = listed(motions, GroundMotion), as_floats(damping, "damping")
    enforce([fraction("damping", damping)])
    grid = on_one_grid(positive_floats(periods, "periods"), damping=damping, **{held: target})
    periods, damping, target = grid
    refuse_oversized(records.size, 64 * periods.size, "pass fewer motions or periods")
    found = []
    # Each motion has its own strengths, and `simulate` would pair every one with every motion.
    for motion in tqdm(_singly(records), total=records.size, unit="motion", delay=5, disable=None):
        oscillators = _Oscillators(family, motion, periods.ravel(), damping.ravel())
        elastic_sd = oscillators.elastic_sd(whole_chunk=held == "ductility")
        status, ductility, displacement = of_one_motion(oscillators, elastic_sd, target.ravel())
        found.append((status, ductility, displacement * oscillators.stiffness, elastic_sd))
    shape = records.shape + periods.shape
    arrays = (namespace(x).stack(x).reshape(shape) for x in zip(*found, strict=True))
    names = records.labels([motion.name for motion in records.items], periods.ndim)
    return InelasticSpectrum(names, held, target, periods, damping, *arrays)


def _singly(records: Listed) -> Iterator[GroundMotion]:
    for item in records.items:
        if not item.batch_shape:
            yield item
        else:
            yield from (item[index] for index in np.ndindex(item.batch_shape))


def _highest_strength(
    oscillators: _Oscillators, elastic_sd: Array, target: np.ndarray, resolution: float
) -> _Peaks:
    """Weaken each oscillator from the elastic strength until it first reaches its target.

    Demand is not monotonic in strength, so bisection could settle on a weaker root.
    """
    count = len(target)
    # The strength ratio `low` falls short of the target, and `high` does not.
    low, high = np.zeros(count), np.full(count, np.nan)
    status, ductility = np.full(count, Status.NOT_CONVERGED, np.int32), np.full(count, np.nan)
    properties = np.stack([oscillators.periods, oscillators.damping], axis=1)
    _, first, kind = np.unique(properties, axis=0, return_index=True, return_inverse=True)

    def narrow(rows: np.ndarray, ratios: np.ndarray) -> None:
        """Try rising `ratios`, `[rows, tries]`. A failed run also stops the search."""
        # Oscillators that differ only in their target share their runs.
        wanted = np.stack(np.broadcast_arrays(first[kind.ravel()[rows], None], ratios), axis=-1)
        runs, back = np.unique(wanted.reshape(-1, 2), axis=0, return_inverse=True)
        index, back = runs[:, 0].astype(int), back.reshape(ratios.shape)
        peaks = oscillators.picked(index).peaks(elastic_sd[index] / runs[:, 1])
        short = np.logical_and.accumulate(peaks.ductility[back] < target[rows, None], axis=1)
        low[rows] = np.maximum(low[rows], (ratios * short).max(axis=1))
        reached = np.flatnonzero(~short[:, -1])
        run, rows = back[reached, short[reached].sum(axis=1)], rows[reached]
        high[rows], status[rows] = runs[run, 1], peaks.status[run]
        ductility[rows] = peaks.ductility[run]

    ratios = (1 + resolution) ** np.arange(_SCANNED)
    while ratios[0] < _MOST_RATIO and (rows := np.flatnonzero(np.isnan(high))).size:
        narrow(rows, np.tile(ratios, (len(rows), 1)))
        ratios = ratios * (1 + resolution) ** _SCANNED

    def unsettled() -> np.ndarray:
        close = ductility <= target * (1 + _DUCTILITY_TOLERANCE)
        return np.flatnonzero(~close & (high - low > _STRENGTH_TOLERANCE * np.maximum(high, 1)))

    while (rows := unsettled()).size:
        narrow(rows, np.linspace(low[rows], high[rows], _REFINED + 2, axis=1)[:, 1:-1])
    return _Peaks(status, ductility, np.where(np.isnan(ductility), np.nan, elastic_sd / high))
