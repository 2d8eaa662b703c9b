"""A test of a user's law against the rules that the solvers rely on."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmlper.arrays import enforce, positive
from jaxmlper.dynamics.cycling import cyclic
from jaxmlper.dynamics.laws import AbstractLaw

_TOLERANCE = 1e-6


def check_law(law: AbstractLaw, reach: float) -> None:
    """Cycle a law out to `reach` m, and raise a ValueError that names the first rule it breaks.

    >>> import jaxmlper as jm
    >>> jm.check_law(jm.Bilinear(0.01, 0.1), reach=0.05)
    """
    enforce([positive("reach", reach)])
    # Irregular, so that no step lands on a corner, where the slope has two values.
    peaks = reach * np.geomspace(1e-3, 1, 40) * np.cos(2.4 * np.arange(-39, 1))
    path = cyclic(law, peaks, steps=47).displacement[1:]
    with jax.enable_x64(True):
        probed = _probe(jax.tree.map(lambda x: np.asarray(x, float), law), path)
    force, tangent, slope, repeated = map(np.asarray, probed)
    softening = float(law.steepest_softening())
    rules = {
        "its force and tangent must be finite": np.isfinite(force + tangent + slope),
        "its force must be per unit initial stiffness, with a tangent of 1 at first": (
            (np.abs(force / path - 1) < 0.01) | (np.arange(len(path)) > 0)
        ),
        "its tangent must be the slope of its force": np.abs(tangent - slope) < _TOLERANCE,
        "it must never be stiffer than at first": tangent < 1 + _TOLERANCE,
        "steepest_softening() must cover its negative tangent": tangent > -softening - _TOLERANCE,
        "a second step to the same place must change nothing": repeated < _TOLERANCE * reach,
    }
    for rule, met in rules.items():
        if not met.all():
            where = path[np.argmin(met)]
            raise ValueError(f"{type(law).__name__} fails at {where:.4g} m: {rule}")


@eqx.filter_jit
def _probe(law: AbstractLaw, path: Any) -> Any:
    def step(state: Any, here: jax.Array) -> Any:
        (force, tangent, after), slopes = jax.jvp(lambda x: law.step(state, x), (here,), (1.0,))
        again = law.step(after, here)[2]
        changes = jax.tree.leaves(jax.tree.map(lambda a, b: jnp.abs(a - b), after, again))
        return after, (force, tangent, slopes[0], sum(changes, 0.0))

    return lax.scan(step, law.initial_state(jnp.zeros_like(path[0])), path)[1]
