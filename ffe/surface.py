"""A fitted fragility surface."""

from __future__ import annotations

import warnings
from functools import partial
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ffe.boundaries import Boundaries, boundaries_of
from ffe.checks import between
from ffe.families import FAMILIES
from ffe.scores import Scores
from jaxmlper.arrays import as_floats, enforce, is_traced

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Surface(eqx.Module):
    """The result of `fit_surface`. Call it with two intensities, which broadcast.

    Attributes:
        candidates: The families tried, with their fitted `vectors` and the index of the `choice`.
        domain: The highest intensities. Beyond them, equation 1 keeps the value at their edge.
        scores: `r2`, `rmse`, `mae` and `worst`, on the fitted grid.
        converged: Whether the search ended at a minimum.
        im1, im2, probability, samples: The data.
    """

    candidates: tuple[str, ...] = eqx.field(static=True)
    vectors: jax.Array
    choice: jax.Array
    domain: jax.Array
    scores: Scores
    converged: jax.Array
    im1: jax.Array
    im2: jax.Array
    probability: jax.Array
    samples: jax.Array

    def __call__(self, im1: Any, im2: Any) -> jax.Array:
        self._require_one()
        im1, im2 = as_floats(im1, "im1"), as_floats(im2, "im2")
        enforce(between(name, im, 0, np.inf) for name, im in (("im1", im1), ("im2", im2)))
        np.broadcast_shapes(im1.shape, im2.shape)
        if not is_traced(self, im1, im2) and not FAMILIES[self.family].extrapolates:
            ends = np.asarray(self.domain) * (1 + 1e-6)
            if np.any(im1 > ends[0]) or np.any(im2 > ends[1]):
                warnings.warn(
                    f"equation 1 is held at the edge of its domain, {ends[0]:.4g} and "
                    f"{ends[1]:.4g}: fit it with a wider domain",
                    stacklevel=2,
                )
        return jnp.asarray(
            _evaluate(self.candidates, self.vectors, self.choice, self.domain, im1, im2)
        )

    def _require_one(self) -> None:
        if self.choice.ndim:
            raise ValueError(
                f"this is a batch of {self.choice.shape} surfaces: index it, or use jax.vmap"
            )

    def __getitem__(self, index: Any) -> Surface:
        """One surface of a batch that `jax.vmap` made."""
        if not self.choice.ndim:
            raise TypeError("this is one surface, not a batch")
        rows = np.arange(len(self.choice))[index]
        surface: Surface = jax.tree.map(lambda leaf: leaf[rows], self)
        return surface

    @property
    def family(self) -> str:
        """The name of the family that was chosen."""
        self._require_one()
        return self.candidates[int(self.choice) if len(self.candidates) > 1 else 0]

    @property
    def parameters(self) -> dict[str, jax.Array]:
        """In the intensities' units. Under `jit` or `vmap` this needs a fit of one named family."""
        family = self.family
        return FAMILIES[family].parameters(self.vectors[self.candidates.index(family)], self.domain)

    def boundaries(self) -> Boundaries:
        """Each hazard alone, from the data's first column and row."""
        self._require_one()
        return boundaries_of(self.im1, self.im2, self.probability, self.samples)

    def to_frame(self) -> pd.DataFrame:
        """One row per cell, with the data and the fit."""
        import pandas as pd

        im1, im2 = np.meshgrid(self.im1, self.im2, indexing="ij")
        columns: dict[str, Any] = {
            "im1": im1,
            "im2": im2,
            "probability": self.probability,
            "fitted": self(im1, im2),
        }
        return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()})

    def plot(self, labels: tuple[str, str] = ("First intensity", "Second intensity")) -> Figure:
        """The surface through its data, as in the paper's figure 8."""
        from ffe.plot import plot_surface

        return plot_surface(self, labels)

    def __repr__(self) -> str:
        if is_traced(self) or self.choice.ndim:
            return f"Surface(shape {self.choice.shape}, of {' or '.join(self.candidates)})"
        parameters = ", ".join(f"{name} {value:.4g}" for name, value in self.parameters.items())
        return f"Surface({self.family}: {parameters}; {self.scores})"


@partial(jax.jit, static_argnums=0)
def _evaluate(
    names: tuple[str, ...], vectors: Any, choice: Any, domain: Any, im1: Any, im2: Any
) -> jax.Array:
    def capped(value: Any, most: float) -> jax.Array:
        # Unlike `minimum`, this keeps the whole gradient at the cap itself.
        return jnp.where(value > most, most, value)

    values = []
    for name, vector in zip(names, vectors, strict=True):
        family = FAMILIES[name]
        edge = 1e30 if family.extrapolates else 1.0
        x, y = capped(im1 / domain[0], edge), capped(im2 / domain[1], edge)
        values.append(capped(family.probability(vector, x, y), 1.0))
    return jnp.where((im1 >= 0) & (im2 >= 0), jnp.stack(values)[choice], jnp.nan)
