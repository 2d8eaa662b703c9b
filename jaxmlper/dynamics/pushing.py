"""Static pushover, through softening, localisation and snap-back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmlper.arrays import as_floats, enforce, finite, fraction, is_traced, positive
from jaxmlper.dynamics.modes import sum_above
from jaxmlper.dynamics.shear_building import ShearBuilding

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# A step adds this share to one storey's drift, so small and large corners are resolved alike.
_GROWTH = 0.002
_FIRST_DRIFT_RATIO = 1e-4
_STEPS_PER_CALL = 512
_TIE = 1e-11


@dataclass(frozen=True, repr=False, eq=False)
class Pushover:
    """A capacity curve. The roof moves back where the other storeys unload faster than one fails.

    Attributes:
        roof_displacement: In m, `[step]`.
        base_shear: The sum of the lateral loads in N, `[step]`.
        drift_ratio: `[step, storey]`.
    """

    roof_displacement: np.ndarray
    base_shear: np.ndarray
    drift_ratio: np.ndarray

    @property
    def critical_storey(self) -> int:
        """The one with the largest drift ratio at the end, counting from 1."""
        return int(self.drift_ratio[-1].argmax()) + 1

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        curve = {"roof displacement (m)": self.roof_displacement, "base shear (N)": self.base_shear}
        drifts = {f"drift ratio {i}": x for i, x in enumerate(self.drift_ratio.T, 1)}
        return pd.DataFrame(curve | drifts)

    def plot(self) -> Figure:
        from jaxmlper.plot import plot_pushover

        return plot_pushover(self)

    def __repr__(self) -> str:
        peak = self.base_shear.argmax()
        return (
            f"Pushover(peak {self.base_shear[peak]:.3g} N at {self.roof_displacement[peak]:.3g} m, "
            f"storey {self.critical_storey} ends at {100 * self.drift_ratio[-1].max():.3g}% drift)"
        )


def pushover(
    building: ShearBuilding, pattern: Any = "mode", *, drift_ratio: float | None = None
) -> Pushover:
    """Push until a storey reaches a drift ratio, or no lateral strength is left, in float64.

    Args:
        building: One, not traced. P-delta acts if it has `p_delta=True`.
        pattern: Floor forces in proportion to mass times the first `"mode"`, mass times height
            (`"triangular"`), or mass (`"uniform"`); or a list of them, at any scale.
        drift_ratio: Where to stop. By default, the building's `collapse_drift_ratio`.

    >>> import jaxmlper as jm
    >>> result = jm.pushover(jm.ShearBuilding([1e5, 1e5], 1e8, jm.Bilinear(0.01, 0.0)))
    >>> round(float(result.base_shear.max())), result.critical_storey
    (1000000, 1)
    """
    if not isinstance(building, ShearBuilding):
        raise TypeError(f"expected a ShearBuilding, got {type(building).__name__}")
    building = building.conformed()
    if building.batch_shape or is_traced(building):
        raise ValueError("pushover takes one concrete building: index a batch, and do not trace it")
    building = jax.tree.map(lambda x: np.asarray(x, float), building)
    limit = float(building.collapse_drift_ratio if drift_ratio is None else drift_ratio)
    enforce([*building.requirements(), positive("drift_ratio", limit)])
    enforce([fraction("drift_ratio", limit)])
    share, height = _shear_shares(building, pattern), np.asarray(building.storey_height)
    zeros = np.zeros(building.storeys)
    parts = [np.zeros((1, 1 + building.storeys))]  # base shear, then drift ratios
    with jax.enable_x64(True):
        carry = building.law.initial_state(jnp.asarray(zeros)), zeros, np.zeros(()), np.int64(0)
        while not (ended := _ended(parts[-1], limit) & (len(parts) > 1)).any():
            carry, (shear, drift) = _push(building, share, carry)
            parts.append(np.column_stack([shear, np.asarray(drift) / height]))
    rows = np.concatenate([*parts[:-1], parts[-1][: ended.argmax() + 1]])
    if not np.isfinite(rows).all():
        raise ValueError(f"{type(building.law).__name__} gave a force that is not finite")
    # The last step is cut back to where it crossed.
    before, step = rows[-2], rows[-1] - rows[-2]
    over = np.append(rows[-1, 0] <= 0, rows[-1, 1:] >= limit)
    goal = np.append(0, np.full(building.storeys, limit))
    rows[-1] = before + step * ((goal - before)[over] / step[over]).min()
    return Pushover(rows[:, 1:] @ height, rows[:, 0], rows[:, 1:])


def _ended(rows: np.ndarray, limit: float) -> np.ndarray:
    return ~((rows[:, 0] > 0) & (rows[:, 1:].max(1) < limit))  # true for NaN too


def _shear_shares(building: ShearBuilding, pattern: Any) -> np.ndarray:
    """Each storey's shear over the base shear."""
    if isinstance(pattern, str):
        shapes = {
            "mode": building.modes().shapes[0],
            "triangular": np.cumsum(building.storey_height),
            "uniform": np.ones(building.storeys),
        }
        if pattern not in shapes:
            raise ValueError(f"pattern must be one of {list(shapes)} or a list, got {pattern!r}")
        pattern = building.mass * shapes[pattern]
    forces = np.asarray(as_floats(pattern, "pattern"), float)
    if forces.shape != (building.storeys,):
        raise ValueError(f"pattern needs {building.storeys} forces, but has shape {forces.shape}")
    shears = np.asarray(sum_above(forces))
    enforce([finite("pattern", forces), positive("the storey shear that pattern gives", shears)])
    return shears / shears[0]


@eqx.filter_jit
def _push(building: ShearBuilding, share: Any, carry: Any) -> Any:
    """Every storey tries a step; the one that bears least takes it, and the rest follow its load.

    A chain is statically determinate, so this needs no stiffness matrix, which softening spoils.
    """
    geometric = building.stiffness - building.net_stiffness

    def step(carry: Any, _: None) -> Any:
        state, drift, shear, leader = carry

        def borne(drift: jax.Array) -> jax.Array:
            force = building.stiffness * building.law.step(state, drift)[0]
            return (force - geometric * drift) / share

        ahead = drift + _GROWTH * (drift + _FIRST_DRIFT_RATIO * building.storey_height)
        offers = borne(ahead)
        # Of storeys that tie on a plateau, the one that is already moving goes on.
        leader = jnp.where(offers[leader] <= offers.min() + _TIE * shear, leader, offers.argmin())
        load = offers[leader]

        def halve(_: int, bracket: Any) -> Any:
            middle = (bracket[0] + bracket[1]) / 2
            enough = borne(middle) >= load - 2 * _TIE * shear
            return jnp.where(enough, bracket[0], middle), jnp.where(enough, middle, bracket[1])

        rising = borne(drift) < load + _TIE * shear
        bracket = jnp.where(rising, drift, 0), jnp.where(rising, ahead, drift)
        drift = lax.fori_loop(0, 44, halve, bracket)[1].at[leader].set(ahead[leader])
        return (building.law.step(state, drift)[2], drift, load, leader), (load, drift)

    return lax.scan(step, carry, length=_STEPS_PER_CALL)
