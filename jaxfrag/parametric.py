"""Models that have a parameter vector, and so can be fitted and carry standard errors."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

import equinox as eqx
import numpy as np

from jaxfrag.arrays import Array, namespace, replace, special
from jaxfrag.forms import Form
from jaxfrag.inputs import Inputs
from jaxfrag.model import AbstractFragility, uncrossed
from jaxfrag.terms import Terms

if TYPE_CHECKING:
    import pandas as pd


class Estimate(eqx.Module):
    """What a fit knows besides its parameters. `covariance` is that of the model's `vector`."""

    covariance: Array
    log_likelihood: Array
    regularised: Array
    clusters: int = eqx.field(static=True, default=0)
    """The effective number of groups that the covariance rests on, or 0 for independent rows."""
    notes: tuple[str, ...] = eqx.field(static=True, default=())


def _sensitivity(function: Callable[[Array], Array], vector: Array) -> Array:
    """`[p, ...]`: the derivatives of a function that takes a batch of vectors."""
    step = float(np.finfo(vector.dtype).eps) ** (1 / 3)
    nudges = step * np.eye(len(vector))
    return (function(vector + nudges) - function(vector - nudges)) / (2 * step)


class ParametricFragility(AbstractFragility):
    """`slopes` are on the standardised `terms`."""

    slopes: Array
    terms: Terms
    estimate: Estimate | None

    @property
    @abstractmethod
    def form(self) -> Form: ...

    @property
    @abstractmethod
    def vector(self) -> Array:
        """The parameters, unconstrained, as `form` reads them."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Array]:
        """The parameters in the user's units, by name."""

    @property
    def log_entries(self) -> dict[str, int]:
        """The parameters whose logarithms are entries of `vector`, and where."""
        return {}

    @abstractmethod
    def _fields(self, vector: Array) -> dict[str, Array]:
        """The fields, other than `slopes`, that a vector stands for."""

    @abstractmethod
    def design(self, inputs: Inputs) -> Array:
        """The rows `x` that `form` reads."""

    def with_vector(self, vector: Array, estimate: Estimate | None = None) -> Self:
        slopes = self.form.slopes(vector)
        return replace(self, **self._fields(vector), slopes=slopes, estimate=estimate)

    def with_terms(self, indices: Sequence[int]) -> Self:
        """The model with only these terms, the others' slopes being zero."""
        first = self.form.size - len(self.terms)
        kept, estimate = np.r_[:first, first + np.array(indices, int)], self.estimate
        if estimate is not None:
            estimate = replace(estimate, covariance=estimate.covariance[np.ix_(kept, kept)])
        slopes = self.slopes[kept[first:] - first]
        return replace(self, slopes=slopes, terms=self.terms.take(indices), estimate=estimate)

    @property
    def n_states(self) -> int:
        return self.form.k + 1

    @property
    def needs(self) -> tuple[str, ...]:
        return self.terms.needs

    @property
    def coefficients(self) -> dict[str, Array]:
        """Each term's slope, per unit of that term."""
        raw = self.slopes / self.terms.scale
        return {name: raw[..., i] for i, name in enumerate(self.terms.names)}

    @property
    def reference(self) -> dict[str, Array]:
        """The value of each term at which it has no effect: for a fit, its mean."""
        return dict(zip(self.terms.names, self.terms.centre, strict=True))

    @property
    def notes(self) -> tuple[str, ...]:
        return () if self.estimate is None else self.estimate.notes

    @property
    def regularised(self) -> Array:
        """Whether the data left the fit undetermined, so that a weak prior completed it."""
        return self.estimate is not None and self.estimate.regularised

    @property
    def has_interval(self) -> bool:
        return self.estimate is not None

    @property
    def standard_error(self) -> dict[str, Array]:
        """Of each of `parameters`, and NaN for one that is held at a bound."""
        if self.estimate is None:
            raise ValueError("only a fitted model has standard errors")

        def of(name: str) -> Array:
            spread = self._spread(lambda vectors: self.with_vector(vectors).parameters[name])
            return namespace(spread).where(spread > 0, spread, np.nan)

        return {name: of(name) for name in self.parameters}

    def _spread(self, function: Callable[[Array], Array]) -> Array:
        """The delta method."""
        assert self.estimate is not None
        covariance = self.estimate.covariance
        slopes = _sensitivity(function, self.vector)
        xp = namespace(slopes, covariance)
        return xp.sqrt(xp.maximum((xp.tensordot(covariance, slopes, 1) * slopes).sum(0), 0.0))

    def _scores(self, inputs: Inputs) -> Array:
        return self.form.scores(self.vector, self.design(inputs))

    def _exceedance(self, inputs: Inputs) -> Array:
        self._refuse_batch()
        return self.form.link.cdf(self._scores(inputs))

    def _state_probabilities(self, inputs: Inputs) -> Array:
        self._refuse_batch()
        return self.form.link.state_probabilities(self._scores(inputs))

    def _refuse_batch(self) -> None:
        if self.slopes.ndim > 1:
            raise ValueError("this is a batch of models: evaluate it under jax.vmap")

    def _interval(self, inputs: Inputs, level: float) -> Array:
        assert self.estimate is not None
        x, scores, clusters = self.design(inputs), self._scores(inputs), self.estimate.clusters
        spread = self._spread(lambda vectors: self.form.scores(vectors[:, None], x))
        reach = special().stdtrit(clusters - 1 if clusters else np.inf, (1 + level) / 2) * spread
        xp = namespace(scores)
        # At zero intensity the curve is zero whatever its parameters.
        reach = xp.where(scores < -500, 0.0, reach)
        return uncrossed(self.form.link.cdf(xp.stack([scores - reach, scores + reach], 1)))

    def _merged(self, mapping: np.ndarray) -> Self:
        merged = super()._merged(mapping)
        if self.estimate is None:
            return merged
        kept, covariance = np.flatnonzero(np.diff(mapping)), self.estimate.covariance
        slopes = _sensitivity(
            lambda vectors: self.with_vector(vectors)._keep(kept).vector, self.vector
        )
        estimate = replace(self.estimate, covariance=slopes.T @ covariance @ slopes)
        return replace(merged, estimate=estimate)

    def flattened(self, parameters: dict[str, Array]) -> dict[str, Array]:
        """One entry per number, as in "median 2"."""
        flat, batch = {}, self.slopes.ndim - 1
        for name, value in parameters.items():
            if np.ndim(value) == batch:
                flat[name] = value
            else:
                flat |= {f"{name} {i + 1}": value[..., i] for i in range(value.shape[-1])}
        return flat

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        columns = {"value": self.parameters}
        columns |= {"standard error": self.standard_error} if self.has_interval else {}
        flat = {name: self.flattened(column) for name, column in columns.items()}
        return pd.DataFrame(flat).map(lambda x: np.asarray(x).tolist()).rename_axis("parameter")
