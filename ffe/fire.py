"""Fires: from a fire load in MJ per m² of floor to the steel's peak temperature in °C."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from _jaxquake.arrays import jit_if_traced
from ffe.checks import between, flag, instance, number
from ffe.exposure import Exposure
from ffe.frame import Frame
from ffe.heating import GasCurve, Protection, history, hottest_so_far
from ffe.sections import WideFlange
from ffe.steel import AMBIENT, HOTTEST
from jaxmlper.arrays import as_floats, enforce, finite, is_traced, namespace, positive

MOST_FIRE_LOAD = 20_000
_OPENING_RANGE = (0.02, 0.2)
_HOUR = 3600.0


class ParametricFire(eqx.Module):
    """The fire of EN 1991-1-2 Annex A, in a box as wide as the heated bays and a storey high.

    Args:
        opening_factor: In √m.
        depth: Of the compartment, across the frame, in m. The paper's frames are 4.9 m apart.
        lining: Its thermal absorptivity √(ρcλ), in J/(m² √s K).
        growth_minutes: The shortest heating phase: 25 for slow growth, 20 for offices, 15 for fast.
        protection: None is bare steel.
        in_time: By default all heated steel takes the temperature of the member that heats fastest,
            up to its peak. With this, a study follows each fire's `exposure` through its cooling.

    >>> from ffe import Frame
    >>> round(float(ParametricFire(0.0623).peak_temperature(Frame.example(), 600.0)))
    973
    """

    opening_factor: float
    depth: float
    lining: float
    growth_minutes: float
    protection: Protection | None
    in_time: bool = eqx.field(static=True)

    def __init__(
        self,
        opening_factor: float = 0.06,
        depth: float = 4.9,
        lining: float = 1160.0,
        growth_minutes: float = 20.0,
        protection: Protection | None = None,
        in_time: bool = False,
    ) -> None:
        self.opening_factor = number("opening_factor", opening_factor, *_OPENING_RANGE, "√m")
        self.depth = number("the compartment's depth", depth, 1, 100, "m")
        self.lining = number("lining", lining, 100, 2200, "J/(m² √s K)")
        self.growth_minutes = number("growth_minutes", growth_minutes, 15, 25)
        self.protection = (
            protection if protection is None else instance("protection", protection, Protection)
        )
        self.in_time = flag("in_time", in_time)

    def curve(self, frame: Frame, fire_load: Any, opening: Any = 1.0) -> GasCurve:
        """The gas temperature as a function of seconds. `opening` multiplies the opening factor."""
        load = self._enclosure_load(frame, _checked(fire_load, opening))
        numbers = self.opening_factor, self.lining, self.growth_minutes, load, opening
        return _annex_a(*(namespace(each).asarray(each) for each in numbers))

    def _exposed(self, frame: Frame) -> list[tuple[WideFlange, dict[str, bool]]]:
        """The heated columns, then the heated beams, which have a slab on top."""
        # The shadow effect of equation 4.26b leaves bare steel with the box's perimeter.
        boxed, storey = self.protection is None or self.protection.boxed, frame.heated_storey - 1
        members = [(frame.columns[storey][line - 1], False) for line in frame.heated_lines]
        members += [(frame.beams[storey][bay - 1], True) for bay in frame.heated_bays]
        return [(section, {"under_slab": slab, "boxed": boxed}) for section, slab in members]

    def section_factor(self, frame: Frame) -> Any:
        """The highest among the heated members, in 1/m."""
        factors = [section.section_factor(**sides) for section, sides in self._exposed(frame)]
        return namespace(factors).asarray(factors).max()

    def _plate_factors(self, frame: Frame) -> np.ndarray:
        return np.array([section.plate_factors(**sides) for section, sides in self._exposed(frame)])

    def steel_temperature(self, frame: Frame, fire_load: Any, time: Any, opening: Any = 1.0) -> Any:
        """The hottest steel's at `time` s, and its peak from then on. The arrays broadcast."""
        factor = self._plate_factors(frame).max() if self.in_time else self.section_factor(frame)
        curve, protection = self.curve(frame, fire_load, opening), self._arrays()
        found = hottest_so_far(curve, factor, protection, as_floats(time, "time"))
        enforce([finite("the steel's computed temperature", found)])
        return found

    def peak_temperature(self, frame: Frame, fire_load: Any, opening: Any = 1.0) -> Any:
        """The hottest steel's peak in °C, for fire loads in MJ per m² of floor."""
        return self.steel_temperature(frame, fire_load, np.inf, opening)

    def exposure(self, frame: Frame, fire_load: float, opening: float = 1.0) -> Exposure:
        """Each flange's and web's own temperature, from ignition until all are cold again."""
        factors = self._plate_factors(frame)
        load = number("fire_load", fire_load, 0, MOST_FIRE_LOAD, "MJ/m²")
        with jax.enable_x64(True):
            curve = self.curve(frame, load, number("opening", opening, 0.01, 100))
            time, temperature = map(np.asarray, history(curve, factors, self._arrays()))
        later = np.diff(time, prepend=-1) > 0
        return Exposure(time[later], np.clip(temperature[later], AMBIENT, HOTTEST))

    def _arrays(self) -> Protection | None:
        return jax.tree.map(jnp.asarray, self.protection)

    def _enclosure_load(self, frame: Frame, fire_load: Any) -> Any:
        width = sum(frame.bay_widths[bay - 1] for bay in frame.heated_bays)
        height, floor = frame.storey_heights[frame.heated_storey - 1], width * self.depth
        load = fire_load * floor / (2 * floor + 2 * (width + self.depth) * height)
        for what, value, most, unit in [
            ("height", height, 4, "m"),
            ("floor area", floor, 500, "m²"),
            ("fire load per area of enclosure", load, 1000, "MJ/m²"),
        ]:
            if not is_traced(value) and np.any(value > most):
                warnings.warn(
                    f"Annex A is extrapolated: the compartment's {what} is {np.max(value):.4g} "
                    f"{unit}, above its limit of {most} {unit}",
                    stacklevel=2,
                )
        return load


@jit_if_traced
def _annex_a(nominal: Any, lining: Any, growth_minutes: Any, load: Any, opening: Any) -> GasCurve:
    """`load` is per area of enclosure, and `opening` multiplies the `nominal` opening factor."""
    xp = namespace(nominal, lining, growth_minutes, load, opening)
    factor = xp.clip(nominal * opening, *_OPENING_RANGE)

    def pace(factor: Any) -> Any:
        return (factor / 0.04 * 1160 / lining) ** 2

    burnout, shortest = 0.2e-3 * load / factor, growth_minutes / 60
    # Equation A.10: a small fire loses heat through large openings.
    vented = xp.maximum(factor / 0.04 - 1, 0) * xp.maximum(1 - lining / 1160, 0)
    loss = xp.maximum(1 + vented * xp.minimum(load / 75 - 1, 0), 0)
    heating = xp.where(burnout < shortest, loss * pace(0.1e-3 * load / shortest), pace(factor))
    cooling = 250 * xp.clip(3 - burnout * pace(factor), 1, 2.5) * pace(factor)
    return GasCurve(heating / _HOUR, xp.maximum(burnout, shortest) * _HOUR, cooling / _HOUR)


class PaperFire(eqx.Module):
    """The paper's fire: ISO 834 up to the temperature of its equation 3, with the steel as hot.

    It is far cooler than Annex A. The paper gives no opening factor: 0.0623 √m is the one that
    turns its median fire load, 861.2 MJ/m², into its 550 °C.

    >>> from ffe import Frame
    >>> round(float(PaperFire().peak_temperature(Frame.example(), 861.2)))
    550
    """

    opening_factor: float

    in_time: ClassVar[bool] = False

    def __init__(self, opening_factor: float = 0.0623) -> None:
        self.opening_factor = number("opening_factor", opening_factor, *_OPENING_RANGE, "√m")

    def peak_temperature(self, frame: Frame, fire_load: Any, opening: Any = 1.0) -> Any:
        """Equation 3, in °C, for fire loads in MJ/m²."""
        exponent = 0.01 * _checked(fire_load, opening) * self.opening_factor * jnp.asarray(opening)
        return jnp.maximum(-1325 * jnp.expm1(-exponent), AMBIENT)

    def steel_temperature(
        self, frame: Frame, fire_load: Any, time: Any, opening: Any = 1.0, growth: Any = 1.0
    ) -> Any:
        """At `time` s. The growth factor β sets how soon the peak comes, and not how high it is."""
        standard = AMBIENT + 345 * jnp.log10(8 * jnp.asarray(growth) * jnp.asarray(time) / 60 + 1)
        return jnp.minimum(standard, self.peak_temperature(frame, fire_load, opening))


type Fire = ParametricFire | PaperFire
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
