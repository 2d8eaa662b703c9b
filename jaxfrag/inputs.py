"""The rows at which a model is evaluated: intensities, covariates and groups."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxfrag.arrays import Array, finite, namespace, not_negative, require


def group_label(value: Any) -> str:
    """Groups are text, so that 7, 7.0 and "7" are one group."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value).strip()


def group_codes(group: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's index into the sorted labels, and those labels."""
    import pandas as pd

    values = np.asarray(group)
    codes, uniques = pd.factorize(values.ravel())
    labels, merged = np.unique(["", *map(group_label, uniques)], return_inverse=True)
    codes = merged[codes + 1].reshape(values.shape) - 1
    require("group", values, codes >= 0, "name a group")
    return codes, tuple(labels[1:].tolist())


def listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def covariate_columns(covariates: Any) -> dict[str, Any]:
    if covariates is None:
        return {}
    if not hasattr(covariates, "items"):
        raise TypeError("covariates must be a dict or a data frame, with a name for each column")
    return {str(name): values for name, values in covariates.items()}


class Inputs(NamedTuple):
    """`im` is `[n, hazards]`, and each covariate `[n]`. `group` holds labels."""

    im: Array
    covariates: Mapping[str, Array]
    group: np.ndarray | None = None

    @classmethod
    def checked(
        cls, im: Any, group: Any, covariates: Any, hazards: int, needed: tuple[str, ...]
    ) -> tuple["Inputs", tuple[int, ...]]:
        """Flatten a caller's arguments, and give the shape to which they broadcast."""
        im, given = not_negative(im, "im"), covariate_columns(covariates)
        if hazards == 1:
            im = im[..., None]
        elif im.shape[-1:] != (hazards,):
            raise ValueError(f"im needs a last axis of {hazards} hazards, but has shape {im.shape}")
        if missing := [name for name in needed if name not in given]:
            raise ValueError(f"this model needs the covariates {missing}: pass covariates=")
        columns = {name: finite(given[name], f"covariate {name!r}") for name in needed}
        shapes = {"im": im.shape[:-1], "group": np.shape(group)}
        shapes |= {name: column.shape for name, column in columns.items()}
        try:
            shape = np.broadcast_shapes(*shapes.values())
        except ValueError:
            raise ValueError(f"the arguments' lengths differ: {shapes}") from None
        if group is not None:
            codes, labels = group_codes(group)
            group = np.broadcast_to(np.array(labels)[codes], shape).ravel()
        im = namespace(im).broadcast_to(im, (*shape, hazards)).reshape(-1, hazards)
        columns = {name: namespace(x).broadcast_to(x, shape).ravel() for name, x in columns.items()}
        return cls(im, columns, group), shape

    def take(self, rows: Any) -> "Inputs":
        covariates = {name: column[rows] for name, column in self.covariates.items()}
        return Inputs(self.im[rows], covariates, None if self.group is None else self.group[rows])
