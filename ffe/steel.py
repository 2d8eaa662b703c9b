"""Carbon steel at temperature, by EN 1993-1-2 section 3. Temperatures are in °C."""

from __future__ import annotations

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from ffe.checks import number
from jaxmlper.arrays import is_traced, namespace

AMBIENT = 20.0
# The standard's steel has neither strength nor stiffness at 1,200 °C.
HOTTEST = 1199.0
DENSITY = 7850.0
YIELD_STRAIN = 0.02
CURVE_SPRINGS = 7

# Table 3.1
_TEMPERATURE = np.array([20, *range(100, 1201, 100)], float)
_STRENGTH = np.array([1, 1, 1, 1, 1, 0.78, 0.47, 0.23, 0.11, 0.06, 0.04, 0.02, 0])
_PROPORTIONAL = np.array(
    [1, 1, 0.807, 0.613, 0.42, 0.36, 0.18, 0.075, 0.05, 0.0375, 0.025, 0.0125, 0]
)
_STIFFNESS = np.array([1, 1, 0.9, 0.8, 0.7, 0.6, 0.31, 0.13, 0.09, 0.0675, 0.045, 0.0225, 0])
# Where springs yield between the proportional limit and 2%: closest where the curve bends most.
_KNOTS = np.linspace(0, 1, CURVE_SPRINGS) ** 2.5
# Keeps a fully yielded section's tangent invertible, and adds under 0.1% to its strength.
_LEAST_HARDENING = 1e-5


class Springs(NamedTuple):
    """Elastic-perfectly-plastic springs on the first axis, beside one that stays elastic. In Pa."""

    stiffness: Any
    yield_strain: Any
    hardening: Any

    @property
    def strength(self) -> Any:
        return self.stiffness * self.yield_strain


class Steel(eqx.Module):
    """Structural steel, by its properties at 20 °C.

    Args:
        yield_strength: In Pa. A Monte Carlo study takes it as the mean.
        elastic_modulus: In Pa.
        hardening: Kinematic hardening, as a ratio of the modulus. It fades from 300 to 400 °C,
            as in EN 1993-1-2 Annex A.
        fatigue_strain: The strain range that breaks a fibre in one cycle.
        fatigue_exponent: The slope of the Coffin–Manson line.
        fracture_strain: A fibre breaks at this strain, in tension or compression.

    >>> Steel(yield_strength=355e6).elastic_modulus / 1e9
    200.0
    """

    yield_strength: float
    elastic_modulus: float
    hardening: float
    fatigue_strain: float
    fatigue_exponent: float
    fracture_strain: float

    def __init__(
        self,
        yield_strength: float = 415e6,
        elastic_modulus: float = 200e9,
        hardening: float = 0.01,
        fatigue_strain: float = 0.191,
        fatigue_exponent: float = -0.458,
        fracture_strain: float = 0.2,
    ) -> None:
        self.yield_strength = number("yield_strength", yield_strength, 100e6, 700e6, "Pa")
        self.elastic_modulus = number("elastic_modulus", elastic_modulus, 150e9, 250e9, "Pa")
        hardening = number("hardening", hardening, 0, 0.1)
        self.hardening = hardening if is_traced(hardening) else max(hardening, _LEAST_HARDENING)
        self.fatigue_strain = number("fatigue_strain", fatigue_strain, 0.005, 10)
        self.fatigue_exponent = number("fatigue_exponent", fatigue_exponent, -1, -0.1)
        self.fracture_strain = number("fracture_strain", fracture_strain, YIELD_STRAIN, 10)

    def springs(self, temperature: Any) -> Springs:
        """Springs in parallel whose loading curve has its corners on that of figure 3.1."""
        xp = namespace(self, temperature)
        factors = (_factor(table, temperature) for table in (_STIFFNESS, _PROPORTIONAL, _STRENGTH))
        modulus, gain, span, room = _elliptic_part(self, *factors)
        c = gain**2 / room
        knots = _KNOTS.reshape(-1, *[1] * xp.ndim(c))
        # The first corner is left out of the root, whose slope there is infinite in cold steel.
        height = 1 - (1 - knots[1:]) ** 2 * span / (span + c / modulus)
        above = gain * xp.sqrt((span * modulus + c) / room * height) - c
        rise = xp.concatenate([above[:1], above[1:] - above[:-1]])
        slope = rise / (span * np.diff(knots, axis=0))
        drop = xp.concatenate([modulus - slope[:1], slope[:-1] - slope[1:], slope[-1:]])
        fading = xp.clip((400 - temperature) / 100, 0, 1)
        hardening = xp.maximum(self.hardening * fading, _LEAST_HARDENING)
        stiffness = xp.maximum(drop, 1e-9 * modulus) * (1 - hardening)
        return Springs(stiffness, YIELD_STRAIN - span * (1 - knots), hardening * modulus)

    def check_curves(self) -> None:
        """The standard's curve fails first at 700 °C, and only for steel far too strong for it."""
        _elliptic_part(self, _STIFFNESS[7], _PROPORTIONAL[7], _STRENGTH[7])

    def cold_springs(self) -> Springs:
        """At 20 °C the curve has one corner, so one spring is enough."""
        xp, modulus = namespace(self), self.elastic_modulus
        spring = modulus * (1 - self.hardening), self.yield_strength / modulus
        return Springs(
            xp.asarray(spring[0])[None], xp.asarray(spring[1])[None], modulus * self.hardening
        )

    def damage_per_cycle(self, strain_range: Any) -> Any:
        # XLA vectorises a logarithm and an exponential, and not a power.
        xp = namespace(self, strain_range)
        ratio = xp.maximum(strain_range / self.fatigue_strain, 1e-30)
        return xp.exp(xp.log(ratio) * (-1 / self.fatigue_exponent))

    def remaining_strain(self, damage: Any) -> Any:
        """The half cycle that exhausts a fibre which has this Miner's sum."""
        left = self.fatigue_strain * (2 * np.maximum(1 - damage, 0)) ** -self.fatigue_exponent
        return np.maximum(left, 0.1 * self.yield_strength / self.elastic_modulus)


def _elliptic_part(steel: Steel, stiffness: Any, proportional: Any, strength: Any) -> Any:
    """Figure 3.1 from the proportional limit to 2%, for these reduction factors.

    Returns the modulus, the stress gained, the strain spanned, and the denominator of its `c`.
    """
    modulus, limit = steel.elastic_modulus * stiffness, steel.yield_strength * proportional
    gain, span = steel.yield_strength * strength - limit, YIELD_STRAIN - limit / modulus
    room = span * modulus - 2 * gain
    if not is_traced(room) and np.any(room <= 0):
        raise ValueError(
            f"EN 1993-1-2 has no curve for a yield strength of {steel.yield_strength:g} Pa"
        )
    return modulus, gain, span, room


def _factor(table: np.ndarray, temperature: Any) -> Any:
    xp = namespace(temperature)
    row = xp.clip(xp.floor(temperature / 100), 0, len(table) - 2).astype("int32")
    low, high = (xp.take(each, row, mode="clip") for each in (table[:-1], table[1:]))
    return low + (high - low) * (temperature / 100 - row)


def strength_factor(temperature: Any) -> Any:
    """The effective yield strength as a ratio of that at 20 °C."""
    return _factor(_STRENGTH, temperature)


def temperature_at_strength(ratio: float) -> float:
    """The highest temperature at which steel keeps this ratio of its strength."""
    return float(np.interp(-ratio, -_STRENGTH[4:], _TEMPERATURE[4:]))


def thermal_strain(temperature: Any) -> Any:
    """Equation 3.1: elongation from 20 °C."""
    xp, t = namespace(temperature), temperature
    ferrite, austenite = 1.2e-5 * t + 0.4e-8 * t**2 - 2.416e-4, 2e-5 * t - 6.2e-3
    return xp.where(t < 750, ferrite, xp.maximum(1.1e-2, austenite))[()]


def specific_heat(temperature: Any) -> Any:
    """Equation 3.2, in J/(kg K)."""
    xp, t = namespace(temperature), temperature
    cubic = 425 + 0.773 * t - 1.69e-3 * t**2 + 2.22e-6 * t**3
    rising = 666 + 13002 / (738 - xp.minimum(t, 735))
    falling = 545 + 17820 / (xp.maximum(t, 735) - 731)
    return xp.where(t < 735, xp.where(t < 600, cubic, rising), xp.where(t < 900, falling, 650))
