"""What every fragility model answers, whether published, fitted or Bayesian."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import equinox as eqx
import numpy as np

from jaxfrag.arrays import Array, is_traced, jit_if_traced, namespace, replace, require_level
from jaxfrag.inputs import Inputs
from jaxfrag.names import Named, Names, state_mapping

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxfrag.observations import Observations


@jit_if_traced
def uncrossed(exceedance: Array) -> Array:
    """Where published curves cross, reaching a state implies reaching those below it."""
    xp, columns = namespace(exceedance), [exceedance[..., -1]]
    for state in reversed(range(exceedance.shape[-1] - 1)):
        columns.insert(0, xp.maximum(exceedance[..., state], columns[0]))
    return xp.stack(columns, -1)


class AbstractFragility(eqx.Module, Named):
    """Probabilities of k + 1 damage states, from 0 (no damage) to k.

    `im` has any shape, with a last axis of 2 for two hazards. `group` and each of `covariates`
    broadcast with it. A group that is not given, or that the model has not seen, is a new group.
    """

    names: Names = eqx.field(static=True)

    @property
    @abstractmethod
    def n_states(self) -> int:
        """k + 1."""

    @property
    def needs(self) -> tuple[str, ...]:
        """The covariates that a prediction needs."""
        return ()

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know of how the model was made."""
        return ()

    def exceedance(self, im: Any, group: Any = None, covariates: Any = None) -> Array:
        """`[n, k]`: the probability of reaching each of the states 1 to k."""
        inputs, shape = Inputs.checked(im, group, covariates, self.hazards, self.needs)
        return self._exceedance(inputs).reshape(*shape, self.n_states - 1)

    def state_probabilities(self, im: Any, group: Any = None, covariates: Any = None) -> Array:
        """`[n, k + 1]`: the probability of ending in each state."""
        inputs, shape = Inputs.checked(im, group, covariates, self.hazards, self.needs)
        return self._state_probabilities(inputs).reshape(*shape, self.n_states)

    def interval(
        self, im: Any, level: float = 0.9, group: Any = None, covariates: Any = None
    ) -> tuple[Array, Array]:
        """The lower and upper limits, each `[n, k]`, of a central interval on `exceedance`.

        For a new group, `transfer` and `fit_hierarchical` bound that group's own curves. The
        other methods have no model of groups, and bound the curves of all groups together.
        """
        require_level(level)
        if not self.has_interval:
            raise ValueError(f"this {type(self).__name__} carries no uncertainty")
        inputs, shape = Inputs.checked(im, group, covariates, self.hazards, self.needs)
        limits = self._interval(inputs, level).reshape(*shape, 2, self.n_states - 1)
        return limits[..., 0, :], limits[..., 1, :]

    @property
    def has_interval(self) -> bool:
        """Whether the model carries the uncertainty that `interval` needs."""
        return False

    def merge_states(self, mapping: Sequence[int] | Mapping[int, int]) -> Self:
        """Join neighbouring states: `[0, 1, 2, 3, 4, 4]` or `{5: 4}` joins the top two of six."""
        return self._merged(state_mapping(mapping, self.n_states))

    def at(self, group: Any = None, covariates: Any = None) -> AbstractFragility:
        """The curves of one group and one value of each covariate, as for export."""
        from jaxfrag.wrappers import Conditional

        return Conditional(self, group, covariates)

    def plot(
        self,
        observed: Observations | None = None,
        *,
        group: Any = None,
        covariates: Any = None,
        level: float = 0.9,
        ax: Any = None,
    ) -> Figure:
        """The curves and their bands, over the data if given."""
        from jaxfrag.plot import plot_curves

        return plot_curves(self, observed, group, covariates, level, ax)

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    @abstractmethod
    def _exceedance(self, inputs: Inputs) -> Array:
        """`[n, k]`, falling along the last axis."""

    def _keep(self, thresholds: np.ndarray) -> Self:
        """The model with only these of its k curves. One made of others overrides `_merged`."""
        raise NotImplementedError

    def _merged(self, mapping: np.ndarray) -> Self:
        kept = self._keep(np.flatnonzero(np.diff(mapping)))
        return replace(kept, names=self.names.merged(mapping))

    def _state_probabilities(self, inputs: Inputs) -> Array:
        exceedance = self._exceedance(inputs)
        xp = namespace(exceedance)
        return xp.maximum(-xp.diff(exceedance, prepend=1.0, append=0.0), 0.0)

    def _interval(self, inputs: Inputs, level: float) -> Array:
        """`[n, 2, k]`."""
        raise NotImplementedError

    def _details(self) -> list[str]:
        return [self.to_frame().to_string(float_format="%.4g", max_rows=30)]

    def __repr__(self) -> str:
        measures = " and ".join(self.names.axis_label(i) for i in range(self.hazards))
        title = f"{type(self).__name__} of {measures}, {self.n_states} states"
        if is_traced(self):
            return title
        return "\n".join([title, *self._details(), *(f"Note: {note}" for note in self.notes)])
