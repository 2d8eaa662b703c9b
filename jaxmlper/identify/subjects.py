"""The buildings of a prediction, and their results side by side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm.auto import tqdm

from jaxmlper.arrays import Array
from jaxmlper.batches import padded_union
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.identify.periodogram import NoBuildingError
from jaxmlper.identify.posterior import Posterior


class Identified(NamedTuple):
    """A building's posterior and draws: a batch per number of storeys, the central one first."""

    posterior: Posterior
    batches: list[ShearBuilding]
    storeys_given: bool

    @property
    def buildings(self) -> ShearBuilding | list[ShearBuilding]:
        if self.storeys_given:
            return self.batches[0]
        return [batch[index] for batch in self.batches for index in range(len(batch))]


@dataclass(frozen=True, eq=False)
class Subjects:
    """The buildings of a prediction. They stay concrete when the motions are traced."""

    members: list[Identified | NoBuildingError]
    inventory: bool

    def gather(self, take: Callable[[Identified], Any], doing: str | None = None) -> Any:
        members = tqdm(self.members, doing, disable=None if doing else True, delay=5, leave=False)
        return self.stack(
            [take(each) if isinstance(each, Identified) else None for each in members]
        )

    def stack(self, found: list[Any]) -> Any:
        """Add an inventory's axis: NaN for refused buildings, zeros for missing storeys."""
        if not self.inventory:
            return found[0]
        places = [index for index, each in enumerate(found) if each is not None]
        blank = np.array([0 if each is not None else np.nan for each in found], "f4")

        def join(*pieces: Array) -> Array:
            whole = padded_union(
                [x[None] for x in pieces], [np.array([i]) for i in places], len(found)
            )
            return whole + blank.reshape(-1, *[1] * (whole.ndim - 1))

        return jax.tree.map(join, *(found[index] for index in places))
