"""A law driven along a path of displacements, as in a quasi-static test."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmlper.arrays import as_floats, enforce, finite, positive, whole_number
from jaxmlper.dynamics.laws import AbstractLaw

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MAX_STEPS = 10_000_000
# One compiled loop serves every path. XLA takes each step of a much longer one 20 times slower.
_BLOCK = 4096


@dataclass(frozen=True, repr=False, eq=False)
class Cycles:
    """Displacement in m, force in N and tangent stiffness in N/m at each step, from rest."""

    displacement: np.ndarray
    force: np.ndarray
    tangent: np.ndarray

    @property
    def work(self) -> np.ndarray:
        """Done on the storey so far, in J."""
        mean = (self.force[1:] + self.force[:-1]) / 2
        return np.append(0, np.cumsum(mean * np.diff(self.displacement)))

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        names = "displacement (m)", "force (N)", "tangent (N/m)", "work (J)"
        columns = self.displacement, self.force, self.tangent, self.work
        return pd.DataFrame(dict(zip(names, columns, strict=True)))

    def plot(self) -> Figure:
        from jaxmlper.plot import plot_cycles

        return plot_cycles(self)

    def __repr__(self) -> str:
        reach, strength = np.abs(self.displacement).max(), np.abs(self.force).max()
        return f"Cycles(to {reach:.3g} m, peak force {strength:.3g} N, work {self.work[-1]:.3g} J)"


def cyclic(law: AbstractLaw, peaks: Any, *, stiffness: float = 1.0, steps: int = 200) -> Cycles:
    """Drive one storey from rest to each of `peaks` in turn, in float64.

    Args:
        law: With one number for each parameter.
        peaks: Displacements in m, with their signs.
        stiffness: Initial, in N/m.
        steps: From one peak to the next. Use 1 for a measured history.

    >>> import jaxmlper as jm
    >>> print(jm.cyclic(jm.Bilinear(0.01, 0.1), [0.03, -0.03], stiffness=1e6).force.max().round())
    12000.0
    """
    if not isinstance(law, AbstractLaw):
        raise TypeError(f"law must be a law such as Bilinear(0.01, 0.1), got {law!r}")
    for name, value in (law.parameters() | {"stiffness": stiffness}).items():
        if np.ndim(value):
            raise ValueError(f"this drives one storey, but {name} has shape {np.shape(value)}")
    peaks, steps = as_floats(peaks, "peaks"), whole_number("steps", steps, 1, 100_000)
    if peaks.ndim != 1 or not peaks.size:
        raise ValueError(f"peaks must be a list of displacements, but has shape {peaks.shape}")
    enforce([finite("peaks", peaks), positive("stiffness", stiffness)])
    if (count := len(peaks) * steps) > MAX_STEPS:
        raise ValueError(f"the path has {count:,} steps, and the limit is {MAX_STEPS:,}")
    legs = np.arange(len(peaks) * steps + 1) / steps
    path = np.interp(legs, np.arange(len(peaks) + 1), np.append(0, peaks))
    blocks, found = np.pad(path, (0, -len(path) % _BLOCK), "edge").reshape(-1, _BLOCK), []
    with jax.enable_x64(True):
        law = jax.tree.map(lambda x: np.asarray(x, float), law)
        state = law.initial_state(jnp.zeros((), np.float64))
        for block in blocks:
            state, results = _follow(law, state, block)
            found.append(results)
    force, tangent = stiffness * np.concatenate(found, axis=1)[:, : len(path)]
    return Cycles(path, force, tangent)


@eqx.filter_jit
def _follow(law: AbstractLaw, state: Any, path: Any) -> Any:
    def step(state: Any, displacement: jax.Array) -> Any:
        force, tangent, state = law.step(state, displacement)
        return state, (force, tangent)

    return lax.scan(step, state, path)
