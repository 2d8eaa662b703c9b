"""The limit states that define damage."""

from __future__ import annotations

from typing import Any

import equinox as eqx
import numpy as np

from ffe.checks import intensities, number
from ffe.mesh import Mesh
from ffe.steel import AMBIENT, temperature_at_strength
from jaxmlper.arrays import is_traced, whole_number

DAMAGE_STATES = ("slight", "moderate", "extensive", "complete")
HAZUS_S1L_HIGH_CODE = (0.006, 0.012, 0.03, 0.08)


class Limits(eqx.Module):
    """Drift sets the four damage states. Any other limit, or loss of equilibrium, is complete.

    Args:
        drift: Four storey drift ratios. By default those of Hazus for high-code steel moment
            frames: 0.6, 1.2, 3 and 8%, times 2/3 from four storeys and 1/2 from eight.
        deflection: A beam's mid-span below its higher support, per span. None turns it off.
        strength: The paper's criterion is 0.8: a member fails when its weakest section keeps
            only that ratio of its cold, unbroken plastic moment. It is off by default, because
            it fails every frame by 491 °C, however light its load.

    >>> np.round(Limits().drift_ratios(storeys=4), 3)
    array([0.004, 0.008, 0.02 , 0.053])
    """

    drift: tuple[float, ...] | None
    deflection: float | None
    strength: float | None

    def __init__(
        self, drift: Any = None, deflection: float | None = 1 / 20, strength: float | None = None
    ) -> None:
        if is_traced(drift, deflection, strength):
            raise TypeError("limits cannot be traced")
        if drift is not None:
            drift = tuple(intensities("drift", drift, 0.2, "(8% is 0.08)").tolist())
            if len(drift) != len(DAMAGE_STATES) or not drift[0]:
                raise ValueError(f"drift must list four ratios above zero, got {drift}")
        self.drift = drift
        self.deflection = (
            None if deflection is None else number("deflection", deflection, 1e-3, 0.2)
        )
        self.strength = None if strength is None else number("strength", strength, 0.05, 0.99)

    def drift_ratios(self, storeys: int) -> np.ndarray:
        """The four limits for a frame of this many storeys."""
        if self.drift is not None:
            return np.array(self.drift)
        return np.array(HAZUS_S1L_HIGH_CODE) * (1 if storeys < 4 else 2 / 3 if storeys < 8 else 0.5)

    def ending_at(self, drift: float) -> Limits:
        """The same limits, with every state at this drift ratio."""
        return eqx.tree_at(lambda x: x.drift, self, (drift,) * 4, is_leaf=lambda x: x is None)

    def too_weak_at(self, mesh: Mesh, broken: np.ndarray) -> float:
        """The °C at which the strength limit is met, given `broken[element, section, fibre]`."""
        if self.strength is None:
            return np.inf
        moment = (np.abs(mesh.fibre_offset) * mesh.fibre_area)[:, None]
        kept = (np.sum(moment * ~broken, -1) / moment.sum(-1)).min(1)
        if kept.min() <= self.strength:
            return AMBIENT
        return temperature_at_strength(self.strength / kept[mesh.heated].min())


def state_index(state: int | str) -> int:
    if not isinstance(state, str):
        return whole_number("state", state, 1, len(DAMAGE_STATES)) - 1
    if state not in DAMAGE_STATES:
        raise ValueError(f"state must be one of {', '.join(DAMAGE_STATES)}, got {state!r}")
    return DAMAGE_STATES.index(state)
