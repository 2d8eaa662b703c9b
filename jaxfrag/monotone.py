"""Keeping a logistic model's curves from falling with intensity, whatever its features.

The other families rise by construction.
"""

import numpy as np

from jaxfrag.arrays import Array, namespace
from jaxfrag.forms import LogisticForm
from jaxfrag.inputs import Inputs
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility

_PROBED_ROWS = 200
_LEVELS = np.geomspace(1e-3, 10, 41)


class Sweeps:
    """How each term changes along sweeps of intensity, to ten times the largest observed."""

    def __init__(self, model: ParametricFragility, observed: Observations) -> None:
        self.form, xp = model.form, namespace(model, observed)
        self.changes = np.zeros((1, self.form.terms))
        if isinstance(self.form, LogisticForm):
            covariates = [observed.covariates[name] for name in model.needs]
            extremes = [pick(x) for x in covariates for pick in (xp.argmin, xp.argmax)]
            rows = np.unique(np.linspace(0, len(observed) - 1, _PROBED_ROWS).astype(int))
            rows = xp.concatenate([rows, xp.array(extremes, int)])
            inputs = observed.inputs.take(xp.tile(rows, len(_LEVELS)))
            swept = observed.inputs.im.max(0) * np.repeat(_LEVELS, len(rows))[:, None]
            sweeps = []
            for hazard in np.eye(observed.hazards, dtype=bool):
                along = Inputs(xp.where(hazard, swept, inputs.im), inputs.covariates)
                values = model.terms.values(along, checked=False) / model.terms.scale
                with np.errstate(invalid="ignore"):
                    sweeps.append(values[len(rows) :] - values[: -len(rows)])
            self.changes = xp.nan_to_num(xp.concatenate(sweeps), posinf=0, neginf=0)
        up, down = (self.changes > 0).any(0), (self.changes < 0).any(0)
        self.rises, self.falls, self.turns = up & ~down, down & ~up, up & down

    def descend(self, vector: Array) -> Array:
        """Whether the curves of a vector fall anywhere."""
        return (self.changes @ self.form.slopes(vector) < -1e-6).any(0)

    def signed_bounds(self) -> tuple[Array, Array]:
        """The form's bounds, with the sign of every term that only rises or only falls."""
        return self._bounds(0.0, self.rises, 0.0, self.falls)

    def tamed_bounds(self, vector: Array) -> tuple[Array, Array]:
        """Bounds that cut back the terms that turn, until the others outweigh them everywhere."""
        xp, slopes = namespace(vector, self.changes), self.form.slopes(vector)
        gain, loss = self.changes @ (slopes * ~self.turns), -self.changes @ (slopes * self.turns)
        share = xp.where(loss > 0, gain / xp.where(loss > 0, loss, 1.0), 1.0).min().clip(0, 1)
        held = xp.where(self.turns, share * slopes, slopes)
        return self._bounds(held, self.rises | self.turns, held, self.falls | self.turns)

    def _bounds(self, least: Array, below: Array, most: Array, above: Array) -> tuple[Array, Array]:
        xp, first = namespace(least, below), self.form.size - self.form.terms
        lower, upper = self.form.bounds()
        return (
            xp.concatenate([lower[:first], xp.where(below, least, lower[first:])]),
            xp.concatenate([upper[:first], xp.where(above, most, upper[first:])]),
        )

    def bounds_near(self, source: Array) -> tuple[Array, Array]:
        """Signed bounds, but for the terms to which a source already gives the other sign."""
        (lower, upper), (lowest, highest) = self.signed_bounds(), self.form.bounds()
        source = source.reshape(-1, self.form.size)
        xp = namespace(source, lower)
        lower = xp.where((source < lower).any(0), lowest, lower)
        return lower, xp.where((source > upper).any(0), highest, upper)

    def warning(self, vectors: Array) -> tuple[str, ...]:
        if any(self.descend(vector) for vector in np.reshape(vectors, (-1, self.form.size))):
            return ("the source's features let these curves fall with intensity in places",)
        return ()
