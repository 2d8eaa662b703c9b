"""Spectra of yielding oscillators, at constant strength and at constant ductility."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import equinox as eqx
import numpy as np

from jaxmlper.arrays import (
    STANDARD_GRAVITY,
    Array,
    Requirement,
    as_floats,
    enforce,
    fraction,
    is_traced,
    jit_if_traced,
    namespace,
    working_dtype,
)
from jaxmlper.batches import Labels, listed, refuse_oversized
from jaxmlper.dynamics.laws import AbstractLaw
from jaxmlper.dynamics.response import Status
from jaxmlper.dynamics.strength_search import highest_strength
from jaxmlper.dynamics.yielding_oscillators import Family, Oscillators, Peaks
from jaxmlper.motions.grids import long_frame, on_one_grid, positive_floats
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.table import tabulate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# The memory that one oscillator takes, when it is run once and when its strength is sought.
_RUN_BYTES, _SEARCH_BYTES = 256, 2048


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

    def run(oscillators: Oscillators, elastic_accel: Array, target: Array) -> Peaks:
        yield_accel = elastic_accel / target if relative else target * STANDARD_GRAVITY
        return oscillators.peaks(yield_accel)

    family = Family.of(law, collapse_ductility)
    return _spectrum(run, motions, family, periods, damping, held, target)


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
    family, target = Family.of(law, collapse_ductility), positive_floats(ductility, "ductility")
    limit = float(family.collapse_ductility)
    enforce(
        [
            Requirement("ductility", target, target >= 1, "be at least 1"),
            Requirement("ductility", target, target < limit, f"be below collapse, at {limit:.3g}"),
        ]
    )

    search = partial(highest_strength, resolution=resolution)
    return _spectrum(search, motions, family, periods, damping, "ductility", target)


def _spectrum(
    solve: Callable[[Oscillators, Array, Array], Peaks],
    motions: GroundMotion | Sequence[Any],
    family: Family,
    periods: Any,
    damping: Any,
    held: str,
    target: Array,
) -> InelasticSpectrum:
    """`solve` takes the oscillators, their elastic strengths and their targets."""
    records, damping = listed(motions, GroundMotion), as_floats(damping, "damping")
    enforce([fraction("damping", damping)])
    grid = on_one_grid(positive_floats(periods, "periods"), damping=damping, **{held: target})
    periods, damping, target = grid
    size = _SEARCH_BYTES if held == "ductility" else _RUN_BYTES
    refuse_oversized(records.size, size * periods.size, "pass fewer motions or periods")
    table = tabulate(records.items, working_dtype(periods, *(x.accel for x in records.items)))
    names = records.labels([motion.name for motion in records.items], periods.ndim)
    shape, motion = records.shape + periods.shape, np.arange(records.size).repeat(periods.size)
    flat = [namespace(x).broadcast_to(x, shape).ravel() for x in grid]
    oscillators = Oscillators(family, table, motion, flat[0], flat[1])
    elastic_accel = oscillators.elastic_accel()
    if not is_traced(elastic_accel) and not elastic_accel.all():
        name = str(names.spread(shape).flat[int(elastic_accel.argmin())])
        raise ValueError(f"the motion {name!r} is all zeros, so nothing yields")
    found = _shaped(solve(oscillators, elastic_accel, flat[2]), elastic_accel, flat[0], shape)
    return InelasticSpectrum(names, held, target, periods, damping, *found)


@jit_if_traced
def _shaped(peaks: Peaks, elastic_accel: Array, periods: Array, shape: tuple[int, ...]) -> Any:
    elastic_sd = elastic_accel * (periods / (2 * np.pi)) ** 2
    return [x.reshape(shape) for x in (*peaks, elastic_sd)]
