"""Models that answer through other models."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import equinox as eqx
import numpy as np

from jaxfrag.arrays import Array, namespace, replace
from jaxfrag.inputs import Inputs
from jaxfrag.model import AbstractFragility

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    import pandas as pd


class _Wrapper(AbstractFragility):
    model: AbstractFragility
    remarks: tuple[str, ...] = eqx.field(static=True)

    @property
    def n_states(self) -> int:
        return self.model.n_states

    @property
    def notes(self) -> tuple[str, ...]:
        return self.remarks + self.model.notes

    @property
    def has_interval(self) -> bool:
        return self.model.has_interval

    def _merged(self, mapping: np.ndarray) -> Self:
        inner = {n: x._merged(mapping) for n, x in vars(self).items() if hasattr(x, "_merged")}
        return replace(self, names=self.names.merged(mapping), **inner)


class Adapted(_Wrapper):
    """The result of a transfer: `model` for a new group, and `groups` for those that were seen.

    What `model` has, such as `median` or `coefficients`, can be read from the result too.
    """

    groups: Mapping[str, AbstractFragility]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "model":
            raise AttributeError(name)
        return getattr(self.model, name)

    @property
    def needs(self) -> tuple[str, ...]:
        every = [self.model, *self.groups.values()]
        return tuple(dict.fromkeys(name for model in every for name in model.needs))

    def _by_group(self, inputs: Inputs, ask: Callable[[AbstractFragility, Inputs], Array]) -> Array:
        if inputs.group is None or not self.groups or not inputs.group.size:
            return ask(self.model, inputs)
        seen = np.where(np.isin(inputs.group, list(self.groups)), inputs.group, "")
        order = np.argsort(seen, kind="stable")
        labels, starts = np.unique(seen[order], return_index=True)
        parts = [
            ask(self.groups.get(label, self.model), inputs.take(rows))
            for label, rows in zip(labels, np.split(order, starts[1:]), strict=True)
        ]
        return namespace(parts).concatenate(parts)[np.argsort(order)]

    def _exceedance(self, inputs: Inputs) -> Array:
        return self._by_group(inputs, lambda model, rows: model._exceedance(rows))

    def _state_probabilities(self, inputs: Inputs) -> Array:
        return self._by_group(inputs, lambda model, rows: model._state_probabilities(rows))

    def _interval(self, inputs: Inputs, level: float) -> Array:
        return self._by_group(inputs, lambda model, rows: model._interval(rows, level))

    def _merged(self, mapping: np.ndarray) -> Self:
        groups = {label: model._merged(mapping) for label, model in self.groups.items()}
        return replace(super()._merged(mapping), groups=groups)

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        if not self.groups:
            return self.model.to_frame()
        models = {"new group": self.model, **self.groups}
        return pd.concat({name: x.to_frame() for name, x in models.items()}, names=["group"])

    def _details(self) -> list[str]:
        heading = [f"{len(self.groups)} groups have their own curves. For a new group:"]
        return heading * bool(self.groups) + self.model._details()


class Conditional(_Wrapper):
    """A model at one group and one value of each covariate: see `AbstractFragility.at`."""

    covariates: dict[str, Array]

    def __init__(self, model: AbstractFragility, group: Any, covariates: Any) -> None:
        im = 1.0 if model.hazards == 1 else [1.0, 1.0]
        inputs, shape = Inputs.checked(im, group, covariates, model.hazards, model.needs)
        if np.prod(shape) != 1:
            raise ValueError("give one group, and one value of each covariate")
        self.names, self.covariates = model.names, dict(inputs.covariates)
        self.remarks = model.remarks if isinstance(model, Adapted) else ()
        if isinstance(model, Adapted):
            label = "" if inputs.group is None else inputs.group[0]
            model = model.groups.get(label, model.model)
        self.model = model

    def _completed(self, inputs: Inputs) -> Inputs:
        ones = np.ones(len(inputs.im))
        return Inputs(inputs.im, {name: value * ones for name, value in self.covariates.items()})

    def _exceedance(self, inputs: Inputs) -> Array:
        return self.model._exceedance(self._completed(inputs))

    def _state_probabilities(self, inputs: Inputs) -> Array:
        return self.model._state_probabilities(self._completed(inputs))

    def _interval(self, inputs: Inputs, level: float) -> Array:
        return self.model._interval(self._completed(inputs), level)

    def to_frame(self) -> pd.DataFrame:
        return self.model.to_frame()

    def _details(self) -> list[str]:
        fixed = [f"At {name} = {value[0]:g}" for name, value in self.covariates.items()]
        return fixed + self.model._details()
