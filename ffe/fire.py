"""Fires: from a fire load in MJ per m² of floor to the steel's peak temperature in °C."""

from __future__ import annotations

import warnings
from typing import Any, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ffe.checks import between, instance, number
from ffe.frame import Frame
from ffe.heating import GasCurve, Protection, hottest_so_far
from ffe.steel import AMBIENT
from jaxmlper.arrays import as_floats, enforce, is_traced, positive

MOST_FIRE_LOAD = 20_000
_OPENING_RANGE = (0.02, 0.2)
_HOUR = 3600.0


class ParametricFire(eqx.Module):
    """The fire of EN 1991-1-2 Annex A, in a box as wide as the heated bays and a storey high.

    Every heated member takes the temperature of the one that heats fastest.

    Args:
        opening_factor: In √m.
        depth: Of the compartment, across the frame, in m. The paper's frames are 4.9 m apart.
        lining: Its thermal absorptivity √(ρcλ), in J/(m² √s K).
        growth_minutes: The shortest heating phase: 25 for slow growth, 20 for offices, 15 for fast.
        protection: None is bare steel.

    >>> from ffe import Frame
    >>> round(float(ParametricFire(0.0623).peak_temperature(Frame.example(), 600.0)))
    973
    """

    opening_factor: float
    depth: float
    lining: float
    growth_minutes: float
    protection: Protection | None

    def __init__(
        self,
        opening_factor: float = 0.06,
        depth: float = 4.9,
        lining: float = 1160.0,
        growth_minutes: float = 20.0,
        protection: Protection | None = None,
    ) -> None:
        self.opening_factor = number("opening_factor", opening_factor, *_OPENING_RANGE, "√m")
        self.depth = number("the compartment's depth", depth, 1, 100, "m")
        self.lining = number("lining", lining, 100, 2200, "J/(m² √s K)")
        self.growth_minutes = number("growth_minutes", growth_minutes, 15, 25)
        self.protection = (
            protection if protection is None else instance("protection", protection, Protection)
        )

    def curve(self, frame: Frame, fire_load: Any, opening: Any = 1.0) -> GasCurve:
        """The gas temperature as a function of seconds. `opening` multiplies the opening factor."""
        load = self._enclosure_load(frame, _checked(fire_load, opening))
        factor = jnp.clip(self.opening_factor * jnp.asarray(opening), *_OPENING_RANGE)

        def pace(factor: Any) -> Any:
            return (factor / 0.04 * 1160 / self.lining) ** 2

        burnout, shortest = 0.2e-3 * load / factor, self.growth_minutes / 60
        # Equation A.10: a small fire loses heat through large openings.
        vented = jnp.maximum(factor / 0.04 - 1, 0) * jnp.maximum(1 - self.lining / 1160, 0)
        loss = jnp.maximum(1 + vented * jnp.minimum(load / 75 - 1, 0), 0)
        heating = jnp.where(burnout < shortest, loss * pace(0.1e-3 * load / shortest), pace(factor))
        cooling = 250 * jnp.clip(3 - burnout * pace(factor), 1, 2.5) * pace(factor)
        return GasCurve(heating / _HOUR, jnp.maximum(burnout, shortest) * _HOUR, cooling / _HOUR)

    def section_factor(self, frame: Frame) -> float:
        """The highest among the heated members, in 1/m. A slab covers the top of each beam."""
        # The shadow effect of equation 4.26b leaves bare steel with the box's perimeter.
        boxed, storey = self.protection is None or self.protection.boxed, frame.heated_storey - 1
        members = [(frame.columns[storey][line - 1], False) for line in frame.heated_lines]
        members += [(frame.beams[storey][bay - 1], True) for bay in frame.heated_bays]
        return max(each.section_factor(under_slab=slab, boxed=boxed) for each, slab in members)

    def steel_temperature(self, frame: Frame, fire_load: Any, time: Any, opening: Any = 1.0) -> Any:
        """At `time` s, and held at its peak once it gets there. The arrays broadcast."""
        curve, factor = self.curve(frame, fire_load, opening), self.section_factor(frame)
        protection = jax.tree.map(jnp.asarray, self.protection)
        return hottest_so_far(curve, jnp.asarray(factor), protection, jnp.asarray(time, float))

    def peak_temperature(self, frame: Frame, fire_load: Any, opening: Any = 1.0) -> Any:
        return self.steel_temperature(frame, fire_load, np.inf, opening)

    def _enclosure_load(self, frame: Frame, fire_load: Any) -> Any:
        width = sum(frame.bay_widths[bay - 1] for bay in frame.heated_bays)
        height, floor = frame.storey_heights[frame.heated_storey - 1], width * self.depth
        load = fire_load * floor / (2 * floor + 2 * (width + self.depth) * height)
        for what, value, most, unit in [
            ("height", height, 4, "m"),
            ("floor area", floor, 500, "m²"),
            ("fire load per area of enclosure", load, 1000, "MJ/m²"),
        ]:
            if not is_traced(value) and np.max(value) > most:
                warnings.warn(
                    f"Annex A is extrapolated: the compartment's {what} is {np.max(value):.4g} "
                    f"{unit}, above its limit of {most} {unit}",
                    stacklevel=2,
                )
        return load


class PaperFire(eqx.Module):
    """The paper's fire: ISO 834 up to the temperature of its equation 3, with the steel as hot.

    It is far cooler than Annex A. The paper gives no opening factor: 0.0623 √m is the one that
    turns its median fire load, 861.2 MJ/m², into its 550 °C.

    >>> from ffe import Frame
    >>> round(float(PaperFire().peak_temperature(Frame.example(), 861.2)))
    550
    """

    opening_factor: float

    def __init__(self, opening_factor: float = 0.0623) -> None:
        self.opening_factor = number("opening_factor", opening_factor, *_OPENING_RANGE, "√m")

    def peak_temperature(self, frame: Frame, fire_load: Any, opening: Any = 1.0) -> Any:
        exponent = 0.01 * _checked(fire_load, opening) * self.opening_factor * jnp.asarray(opening)
        return jnp.maximum(-1325 * jnp.expm1(-exponent), AMBIENT)

    def steel_temperature(
        self, frame: Frame, fire_load: Any, time: Any, opening: Any = 1.0, growth: Any = 1.0
    ) -> Any:
        """At `time` s. The growth factor β sets how soon the peak comes, and not how high it is."""
        standard = AMBIENT + 345 * jnp.log10(8 * jnp.asarray(growth) * jnp.asarray(time) / 60 + 1)
        return jnp.minimum(standard, self.peak_temperature(frame, fire_load, opening))


Fire: TypeAlias = ParametricFire | PaperFire
FIRES: dict[str, type[Fire]] = {"parametric": ParametricFire, "paper": PaperFire}


def as_fire(fire: Fire | str) -> Fire:
    if isinstance(fire, ParametricFire | PaperFire):
        return fire
    if not isinstance(fire, str) or fire not in FIRES:
        raise ValueError(f"fire must be a fire model or one of {list(FIRES)}, got {fire!r}")
    return FIRES[fire]()


def _checked(fire_load: Any, opening: Any) -> Any:
    load = as_floats(fire_load, "fire_load")
    enforce([between("fire_load", load, 0, MOST_FIRE_LOAD, "MJ/m²"), positive("opening", opening)])
    return load
