"""What other tools' formats share: plain curves in the tool's own terms, and warnings of loss."""

import re
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxfrag.arrays import Array
from jaxfrag.capacities import CapacityFragility
from jaxfrag.curves import LognormalFragility, TabulatedFragility
from jaxfrag.inputs import Inputs
from jaxfrag.model import AbstractFragility, uncrossed
from jaxfrag.names import standard_measure, standard_unit
from jaxfrag.tabulation import TOLERANCE, innermost
from jaxfrag.wrappers import Adapted, Conditional

NOTABLE_CROSSING = 0.01
"""Published curves often cross in their tails, so on reading only more than this is announced."""


class ExchangeWarning(UserWarning):
    """A file holds something that will not carry over to, or from, another tool."""


def caution(message: str) -> None:
    warnings.warn(message, ExchangeWarning, stacklevel=2)


def number(value: Array) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value))


def single_curves(model: AbstractFragility) -> AbstractFragility:
    """The curves of a new group, which must depend on one intensity and nothing else."""
    if model.hazards != 1:
        raise ValueError("this format cannot hold two hazards. Write our own, with a .json suffix")
    while isinstance(model, Adapted):
        model = model.model
    if model.needs:
        raise ValueError(
            f"this format has no covariates. Fix {list(model.needs)} first, with "
            "model.at(covariates={...}), or write our own format, with a .json suffix"
        )
    model.exceedance(1.0)  # Refuses a batch of models.
    return model


def as_capacities(model: AbstractFragility) -> CapacityFragility | None:
    """The same curves as a distribution per state, if they have that form."""
    inner = innermost(model)
    if not isinstance(inner, LognormalFragility):
        return inner if isinstance(inner, CapacityFragility) else None
    covariates: dict[str, Array] = {}
    while isinstance(model, Adapted | Conditional):
        covariates |= model.covariates if isinstance(model, Conditional) else {}
        model = model.model
    shift = (inner.terms(Inputs(np.ones((1, 1)), covariates)) * inner.slopes).sum()
    return CapacityFragility(
        ["lognormal"] * len(inner.median),
        list(zip(inner.median * np.exp(-shift), inner.dispersion, strict=True)),
        im_range=inner.im_range,
        no_damage_limit=inner.no_damage_limit,
    )


class Lognormals(NamedTuple):
    median: np.ndarray
    dispersion: np.ndarray
    im_range: tuple[float, float] | None
    no_damage_limit: float | None

    @classmethod
    def of(cls, model: AbstractFragility) -> "Lognormals | None":
        """The model's parameters, if it is exactly lognormal."""
        found = as_capacities(model)
        if found is None or {*found.families, *found.truncation} != {"lognormal", (None, None)}:
            return None
        median, dispersion = np.transpose(found.parameters)
        return cls(median, dispersion, found.im_range, found.no_damage_limit)


def caution_if_crossing(
    name: str, model: AbstractFragility, tool: str, fix: str = "", allowed: float = TOLERANCE
) -> None:
    """Warn where the stated curves cross, which `tool` resolves in its own way."""
    if isinstance(model, TabulatedFragility):
        curves = model.probability
    else:
        found = as_capacities(model)
        assert found is not None
        median, dispersion = np.transpose(found.parameters)
        scores = np.linspace(-6, 6, 241)[:, None]
        curves = found.curves((median * np.exp(scores * dispersion)).ravel())
    if (gap := (uncrossed(curves) - curves).max()) > allowed:
        caution(
            f"the curves of {name!r} cross by up to {gap:.2g}. jaxfrag raises the lower state's "
            f"curve there, so {tool} can give other probabilities. {fix}".strip()
        )


def spectral_period(name: str) -> str | None:
    """The period of a spectral acceleration, as "0.3"."""
    found = re.fullmatch(r"sa\((.+)\)", standard_measure(name))
    if found and re.fullmatch(r"p?sa_?[1-9]\d+", name.strip().lower()):
        return None  # sa10 is 1.0 s to some, and 10 s to others.
    return number(found[1]) if found else None


class Labels(NamedTuple):
    """The caller's `im_name` and `unit`, for models that lack them."""

    im_name: str | None
    unit: str | None

    def measure_of(self, model: AbstractFragility, term: Callable[[str], str | None]) -> str:
        """`im_name` can replace a name that has no `term` in the tool, but not contradict one."""
        own = model.names.measures[0]
        if own and self.im_name and term(own) not in (None, term(self.im_name)):
            raise ValueError(f"its intensity measure is {own!r}, but im_name is {self.im_name!r}")
        if not (name := self.im_name or own):
            raise ValueError("it has no intensity measure. Give one, as in im_name='PGA', unit='g'")
        return name

    def unit_of(self, model: AbstractFragility) -> str | None:
        own = model.names.units[0]
        if own and self.unit and standard_unit(own) != standard_unit(self.unit):
            raise ValueError(f"it is in {own!r}, but unit is {self.unit!r}. Nothing is converted")
        return own or self.unit

    def required_unit_of(self, model: AbstractFragility) -> str:
        if not (unit := self.unit_of(model)):
            raise ValueError("it has no unit. Give one, as in unit='g', or unit='unitless'")
        return unit
