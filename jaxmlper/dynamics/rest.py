"""Where a building comes to rest. Arrays are `[storeys, lanes]`."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.dynamics.storeys import Kinematics, Storeys
from jaxmlper.engine.kernels import every_row

# Exact for a law of straight branches, which needs one iteration for each that it crosses.
_ITERATIONS = 4
_SETTLED_SHARE = 1e-4


def rest_drift(storeys: Storeys, law_state: Any, drift: Array) -> Array:
    """Unload slowly: a chain is statically determinate, so each storey goes to zero force."""

    def improve(count: Array, drift: Array) -> Array:
        force, tangent, _ = storeys.resist(law_state, drift)
        # On the corner where it stopped yielding, a storey unloads at its initial stiffness.
        usable = (count > 0) & (tangent > 0)
        return drift - force / jnp.where(usable, tangent, storeys.net_stiffness)

    return lax.fori_loop(0, _ITERATIONS, improve, drift)


def has_settled(storeys: Storeys, state: Kinematics, peak: Array, limit: Array) -> Array:
    """Whether free vibration can no longer move the rest position, or cause a collapse.

    The test is on the safe side: it gives all the energy that is left to each storey in turn.
    """
    stiffness = storeys.net_stiffness
    stretch = storeys.resist(state.law_state, state.drift)[0] / stiffness
    energy = sum(storeys.mass * state.velocity**2 + stiffness * stretch**2)
    sides = jnp.array([-1, 1], stretch.dtype)[:, None, None]
    swings = state.drift - stretch + sides * jnp.sqrt(energy / stiffness)
    rests = rest_drift(storeys, storeys.resist(state.law_state, swings)[2], swings)
    still = jnp.abs(rests[1] - rests[0]) <= _SETTLED_SHARE * peak
    return every_row(still & every_row(jnp.abs(swings) < limit))
