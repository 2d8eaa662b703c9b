"""Many draws of one family's parameters: a posterior, or a bootstrap."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import equinox as eqx
import jax
import numpy as np

from jaxfrag.arrays import Array, is_traced, namespace, replace, special
from jaxfrag.inputs import Inputs
from jaxfrag.model import AbstractFragility
from jaxfrag.parametric import ParametricFragility

if TYPE_CHECKING:
    import pandas as pd

_CELLS_AT_ONCE = 2**18
_NODES_PER_LOG_UNIT = 256


class Ensemble(AbstractFragility):
    """The mean of the curves that `draws`, `[draws, p]`, give in the family of `template`.

    `parameters` holds every draw. One read by name, such as `median`, is that of `closest`, so
    its dispersion includes the scatter among the draws.
    """

    template: ParametricFragility
    draws: Array
    remarks: tuple[str, ...] = eqx.field(static=True)
    clusters: int = eqx.field(static=True)
    """The effective number of groups that a bootstrap resampled, or 0."""

    def __init__(
        self,
        template: ParametricFragility,
        draws: Array,
        remarks: tuple[str, ...] = (),
        clusters: int = 0,
    ) -> None:
        self.template, self.draws = replace(template, estimate=None), draws
        self.names, self.remarks, self.clusters = template.names, remarks, clusters

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("template", "draws") or name not in self.parameters:
            raise AttributeError(f"an Ensemble has no attribute {name!r}")
        return self.closest.parameters[name]

    @property
    def parameters(self) -> dict[str, Array]:
        return self.template.with_vector(self.draws).parameters

    @property
    def coefficients(self) -> dict[str, Array]:
        return self.closest.coefficients

    @property
    def closest(self) -> ParametricFragility:
        """The median draw, shifted and flattened to follow the mean curves."""
        form, middle = self.template.form, np.median(self.draws, axis=0)
        link, cuts = form.link, form.cuts(middle)
        x = form.probes(
            middle, np.linspace(cuts[0] - 5 * link.spread, cuts[-1] + 5 * link.spread, 41)
        )
        mean = link.cdf(form.scores(self.draws, x[:, None])).mean(1).clip(1e-9, 1 - 1e-9).ravel()
        scores, weight = form.scores(middle, x).ravel(), np.sqrt(mean * (1 - mean))
        design = weight[:, None] * np.c_[scores, np.ones(len(scores))]
        factor, offset = np.linalg.lstsq(design, weight * link.quantile(mean))[0]
        factor = np.maximum(factor, 0.01)
        return self.template.with_vector(form.sharpened(middle, offset / factor, factor))

    @property
    def n_states(self) -> int:
        return self.template.n_states

    @property
    def needs(self) -> tuple[str, ...]:
        return self.template.needs

    @property
    def notes(self) -> tuple[str, ...]:
        return self.remarks

    @property
    def has_interval(self) -> bool:
        return True

    def _summary(self, inputs: Inputs, summarise: Callable[[Array], Array]) -> Array:
        """Apply `summarise` to each row's scores, `[..., draws, k]`, in bounded memory."""
        form, draws = self.template.form, self.draws

        def at(x: Array) -> Array:
            return summarise(form.scores(draws, x[..., None, :]))

        block = max(_CELLS_AT_ONCE // (len(draws) * form.k), 1)
        if is_traced(self, inputs):
            return jax.lax.map(at, self.template.design(inputs), batch_size=block)

        def exactly(inputs: Inputs) -> np.ndarray:
            x, rows = np.unique(self.template.design(inputs), axis=0, return_inverse=True)
            parts = [at(x[start : start + block]) for start in range(0, len(x) or 1, block)]
            return np.concatenate(parts)[rows.ravel()]

        im = inputs.im[:, 0]
        if self.needs or self.hazards > 1 or len(im) < 4096 or not im.any():
            return exactly(inputs)
        # A portfolio has far more rows than a fine table of the curves.
        place = _NODES_PER_LOG_UNIT * np.log(np.where(im > 0, im, im.max()))
        below = np.floor(place)
        nodes = np.union1d(below, below + 1)
        if len(np.unique(im)) <= len(nodes):
            return exactly(inputs)
        table = exactly(Inputs(np.r_[np.exp(nodes / _NODES_PER_LOG_UNIT), 0.0][:, None], {}))
        row, part = np.searchsorted(nodes, below), (place - below)
        part = part.reshape(-1, *[1] * (table.ndim - 1))
        found = (1 - part) * table[row] + part * table[row + 1]
        found[im == 0] = table[-1]
        return found

    def _exceedance(self, inputs: Inputs) -> Array:
        link = self.template.form.link
        return self._summary(inputs, lambda scores: link.cdf(scores).mean(-2))

    def _state_probabilities(self, inputs: Inputs) -> Array:
        link = self.template.form.link
        return self._summary(inputs, lambda scores: link.state_probabilities(scores, -2))

    def tail_shares(self, level: float) -> np.ndarray:
        """The quantiles of the draws that bound a central interval."""
        shares = np.array([1 - level, 1 + level]) / 2
        if not self.clusters:
            return shares
        # Resamples of a few groups scatter too little, and their scatter is itself uncertain.
        freedom = self.clusters - 1
        return special().ndtr(special().stdtrit(freedom, shares) * np.sqrt(self.clusters / freedom))

    def _interval(self, inputs: Inputs, level: float) -> Array:
        link, shares = self.template.form.link, self.tail_shares(level)

        def limits(scores: Array) -> Array:
            xp = namespace(scores)
            return link.cdf(xp.moveaxis(xp.quantile(scores, shares, axis=-2), 0, -2))

        return self._summary(inputs, limits)

    def _merged(self, mapping: np.ndarray) -> Self:
        draws = self.template.with_vector(self.draws)._merged(mapping).vector
        template = self.template._merged(mapping)
        return replace(self, template=template, draws=draws, names=self.names.merged(mapping))

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        batch = self.template.with_vector(self.draws)
        draws, closest = pd.DataFrame(batch.flattened(batch.parameters)), self.closest
        columns = {"mean curve": pd.Series(closest.flattened(closest.parameters), dtype=float)}
        columns |= {f"draws {share:.0%}": draws.quantile(share) for share in (0.05, 0.5, 0.95)}
        return pd.DataFrame(columns).rename_axis("parameter")
