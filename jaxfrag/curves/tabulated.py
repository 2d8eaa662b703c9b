"""Curves through points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jaxfrag.arrays import (
    Array,
    namespace,
    not_negative,
    replace,
    require,
)
from jaxfrag.inputs import Inputs
from jaxfrag.model import AbstractFragility, uncrossed
from jaxfrag.names import Label, Names

if TYPE_CHECKING:
    import pandas as pd


class TabulatedFragility(AbstractFragility):
    """Curves through points, straight between them in intensity, and level past the last.

    Args:
        im: `[m]` rising intensities.
        probability: `[m, k]`, of reaching each state.
        no_damage_limit: the curves start from zero at this intensity. By default they start
            from zero intensity.

    >>> TabulatedFragility([0.1, 0.3], [0.2, 0.6]).exceedance([0.05, 0.2, 9.0]).ravel()
    array([0.1, 0.4, 0.6])
    """

    im: Array
    probability: Array

    def __init__(
        self,
        im: Any,
        probability: Any,
        *,
        im_name: Label = None,
        unit: Label = None,
        state_names: Sequence[str] | None = None,
        no_damage_limit: float | None = None,
    ) -> None:
        im, probability = not_negative(im, "im"), not_negative(probability, "probability")
        probability = probability[:, None] if probability.ndim == 1 else probability
        if im.ndim != 1 or probability.ndim != 2 or len(probability) != len(im) or not im.size:
            raise ValueError(
                f"im must be [m] and probability [m, k], not {im.shape} and {probability.shape}"
            )
        xp = namespace(im, probability)
        require("im", im, xp.diff(im, prepend=-1.0) > 0, "rise")
        require("probability", probability, probability <= 1, "be at most 1")
        start = float(not_negative(no_damage_limit or 0.0, "no_damage_limit"))
        if xp is not np or start < im[0]:
            im = xp.concatenate([xp.array([start]), im])
            probability = xp.concatenate([0 * probability[:1], probability])
        elif start:
            raise ValueError(f"no_damage_limit, {start:g}, must be below the first intensity")
        self.im, self.probability = im, probability
        self.names = Names.of(1, im_name, unit, state_names, probability.shape[1] + 1)

    @property
    def n_states(self) -> int:
        return int(self.probability.shape[1]) + 1

    def _exceedance(self, inputs: Inputs) -> Array:
        xp = namespace(self, inputs)
        curves = [xp.interp(inputs.im[:, 0], self.im, column) for column in self.probability.T]
        return uncrossed(xp.stack(curves, -1))

    def _keep(self, thresholds: np.ndarray) -> Self:
        return replace(self, probability=self.probability[:, thresholds])

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        index = pd.Index(self.im, name=self.names.axis_label())
        states = (self.state_names or range(self.n_states))[1:]
        return pd.DataFrame(self.probability, index, [f"P(state >= {name})" for name in states])
