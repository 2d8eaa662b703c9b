"""The temperature of steel in a fire, by EN 1993-1-2 clause 4.2.5. Times are in s."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from _jaxquake.arrays import is_traced, jit_if_traced, namespace
from ffe.checks import flag, number
from ffe.steel import AMBIENT, DENSITY, specific_heat
from jaxmlper.engine.batching import power_of_two

# EN 1991-1-2 clause 3.3.1.1 for natural fires, in W/(m² K), and EN 1993-1-2 clause 2.2.
CONVECTION, EMISSIVITY = 35.0, 0.7
STEFAN_BOLTZMANN, KELVIN = 5.67e-8, 273.15
_TIMES_PER_PHASE, _LAGS = 160, 8
_LANES, _MOST_ACCELERATOR_LANES = 64, 65_536


class Protection(eqx.Module):
    """Insulation on the heated members, assumed to survive the earthquake.

    The defaults are typical of sprayed mineral fibre.

    Args:
        thickness: In m.
        conductivity: In W/(m K).
        density: In kg/m³.
        specific_heat: In J/(kg K).
        boxed: Boards around the section, instead of a coat along its contour.

    >>> import ffe
    >>> fire = ffe.ParametricFire(protection=ffe.Protection(thickness=0.012))
    >>> bool(fire.peak_temperature(ffe.Frame.example(), 600.0) < 700)
    True
    """

    thickness: float
    conductivity: float
    density: float
    specific_heat: float
    boxed: bool = eqx.field(static=True)

    def __init__(
        self,
        thickness: float,
        conductivity: float = 0.12,
        density: float = 300.0,
        specific_heat: float = 1200.0,
        boxed: bool = False,
    ) -> None:
        self.thickness = number("the protection's thickness", thickness, 0.001, 0.15, "m")
        self.conductivity = number("conductivity", conductivity, 0.005, 2.5, "W/(m K)")
        self.density = number("density", density, 10, 3000, "kg/m³")
        self.specific_heat = number("specific_heat", specific_heat, 100, 5000, "J/(kg K)")
        self.boxed = flag("boxed", boxed)


class GasCurve(NamedTuple):
    """A fire of EN 1991-1-2 Annex A.

    Attributes:
        pace: Turns seconds into the fictitious hours of equation A.1.
        peak_time: When heating ends.
        cooling: In °C/s.
    """

    pace: Any
    peak_time: Any
    cooling: Any

    def heating(self, time: Any) -> Any:
        hours = self.pace * time
        terms = ((0.324, 0.2), (0.204, 1.7), (0.472, 19.0))
        return AMBIENT - 1325 * sum(share * jnp.expm1(-rate * hours) for share, rate in terms)

    def __call__(self, time: Any) -> Any:
        """The gas temperature in °C."""
        cooled = self.heating(self.peak_time) - self.cooling * (time - self.peak_time)
        return jnp.where(time < self.peak_time, self.heating(time), jnp.maximum(cooled, AMBIENT))

    @property
    def end_time(self) -> Any:
        return self.peak_time + (self.heating(self.peak_time) - AMBIENT) / self.cooling


def _rate(
    steel: Any, gas: Any, gas_rate: Any, section_factor: Any, protection: Protection | None
) -> Any:
    exposure = section_factor / (DENSITY * specific_heat(steel))
    if protection is None:
        radiation = STEFAN_BOLTZMANN * ((gas + KELVIN) ** 4 - (steel + KELVIN) ** 4)
        return exposure * (CONVECTION * (gas - steel) + EMISSIVITY * radiation)
    stored = exposure * protection.specific_heat * protection.density * protection.thickness
    conducted = exposure * protection.conductivity / protection.thickness * (gas - steel)
    return conducted / (1 + stored / 3) - jnp.expm1(stored / 10) * gas_rate


def _follow(
    fire: GasCurve, factor: Any, protection: Protection | None, times: jax.Array, cools: bool
) -> jax.Array:
    """The steel's temperature at `times[phase]`, as the gas heats, cools, and is cold again.

    The phases are solved apart, because the gas temperature has corners between them.
    """
    import diffrax

    peak = fire.heating(fire.peak_time)

    def rise(now: Any, steel: Any, phase: Any) -> jax.Array:
        hot, warming = jax.jvp(fire.heating, (now,), (jnp.ones_like(now),))
        cooled = peak - fire.cooling * (now - fire.peak_time)
        gas = jnp.where(phase == 0, hot, jnp.where(phase == 1, cooled, AMBIENT))
        gas_rate = jnp.where(phase == 0, warming, jnp.where(phase == 1, -fire.cooling, 0))
        rate = _rate(steel, gas, gas_rate, factor, protection)
        return jnp.where(cools & (phase > 0), rate, jnp.maximum(rate, 0))

    def through(steel: Any, given: Any) -> tuple[jax.Array, jax.Array]:
        phase, start, wanted = given
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(rise),
            diffrax.Bosh3(),
            start,
            wanted[-1],
            None,
            steel,
            phase,
            saveat=diffrax.SaveAt(ts=wanted) if cools else diffrax.SaveAt(t1=True),
            stepsize_controller=diffrax.PIDController(rtol=1e-6, atol=1e-4),
            max_steps=20_000,
            # Raising, like checking a given first step, takes a callback, and JAX's persistent
            # cache holds no program that has one.
            throw=cools,
        )
        found = jnp.where(solution.result == diffrax.RESULTS.successful, solution.ys, jnp.nan)
        return found[-1], found

    starts = jnp.array([0, fire.peak_time, fire.end_time])[: len(times)]
    cold = jnp.full_like(factor, AMBIENT)
    return jax.lax.scan(through, cold, (jnp.arange(len(times)), starts, times))[1]


def hottest_so_far(
    curve: GasCurve, section_factor: Any, protection: Protection | None, time: Any
) -> jax.Array:
    """The highest steel temperature up to `time`, in °C. All arrays broadcast.

    Args:
        section_factor: In 1/m. For bare steel it includes the shadow effect.
    """
    given = (*curve, section_factor, time)
    shape = np.broadcast_shapes(*map(np.shape, given))
    if not (count := math.prod(shape)):
        return jnp.zeros(shape)
    lanes = max(power_of_two(count), _LANES)
    if is_traced(given, protection):
        return _shaped([_hottest(_columns(given, lanes), protection)], shape)
    # Chunks of one size let one compiled program serve any number of fires.
    lanes = _LANES if jax.default_backend() == "cpu" else min(lanes, _MOST_ACCELERATOR_LANES)
    columns = _columns(given, -(-count // lanes) * lanes)
    with jax.core.eval_context():
        chunks = np.split(columns, columns.shape[1] // lanes, axis=1)
        return jax.device_put(_shaped([_hottest(each, protection) for each in chunks], shape))


@jit_if_traced
def _columns(given: tuple[Any, ...], size: int) -> Any:
    """`[argument, size]`, repeating the fires to fill it."""
    xp = namespace(given)
    columns = [xp.resize(each, size) for each in xp.broadcast_arrays(*given)]
    return xp.asarray(columns, jnp.result_type(float))


@jit_if_traced
def _shaped(parts: list[Any], shape: tuple[int, ...]) -> Any:
    return namespace(parts).concatenate(parts)[: math.prod(shape)].reshape(shape)


@jax.jit
def _hottest(columns: jax.Array, protection: Protection | None) -> jax.Array:
    def solve(pace: Any, peak_time: Any, cooling: Any, factor: Any, time: Any) -> jax.Array:
        fire = GasCurve(pace, peak_time, cooling)
        ends = jnp.clip(time, jnp.array([0, peak_time]), jnp.array([peak_time, fire.end_time]))
        return _follow(fire, factor, protection, ends[:, None], cools=False)[-1, 0]

    return jax.vmap(solve)(*columns)


@eqx.filter_jit
def history(fire: GasCurve, factors: Any, protection: Protection | None) -> tuple[Any, Any]:
    """Times, and at each the temperature for every section factor, until the steel is cold."""
    # The time that the slowest plate takes to lose two thirds of its last degree.
    lag = -1 / _rate(jnp.asarray(AMBIENT + 1), AMBIENT, 0, factors.min(), protection)
    share = jnp.linspace(0, 1, _TIMES_PER_PHASE)
    times = jnp.stack(
        [
            fire.peak_time * share**2,
            fire.peak_time * (1 - share) + fire.end_time * share,
            fire.end_time + _LAGS * lag * share**2,
        ]
    )
    # Rounding must not put a time before the one that it follows.
    times = jax.lax.cummax(times, axis=1)
    return times.ravel(), _follow(fire, factors, protection, times, True).reshape(
        -1, *factors.shape
    )
