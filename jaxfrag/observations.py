"""Damage observations."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import equinox as eqx
import numpy as np

from _jaxquake.arrays import summed_at
from jaxfrag.arrays import (
    Array,
    RowError,
    finite,
    is_traced,
    namespace,
    not_negative,
    replace,
)
from jaxfrag.inputs import Inputs, covariate_columns, group_codes, listed
from jaxfrag.names import Label, Named, Names, split_heading, state_mapping
from jaxfrag.states import checked_states

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_ROWS = 20_000_000
LEAST_GROUPS = 5


class Observations(eqx.Module, Named):
    """Structures, each with the intensity that it met and the damage state that it reached.

    Args:
        im: `[n]` intensities, or `[n, 2]` for two hazards.
        state: `[n]` states from 0 (no damage) to k, or their names.
        count: the number of structures that each row stands for.
        group: a label per row, such as its town.
        covariates: a dict or data frame of numeric columns.
        n_states: k + 1. By default it comes from `state_names`, the sources or the data.
        state_names: from no damage up.

    >>> Observations(im=[0.1, 0.3, 0.6], state=[0, 0, 2], im_name="PGA", unit="g")
    Observations(3 structures, PGA (g), per state: 2, 0, 1)
    """

    im: Array
    state: Array
    count: Array
    covariates: dict[str, Array]
    group_index: Array
    """Into `group_labels`, or None without groups."""
    group_labels: tuple[str, ...] = eqx.field(static=True)
    n_states: int = eqx.field(static=True)
    states_declared: bool = eqx.field(static=True)
    names: Names = eqx.field(static=True)

    def __init__(
        self,
        im: Any,
        state: Any,
        *,
        count: Any = None,
        group: Any = None,
        covariates: Any = None,
        n_states: int | None = None,
        im_name: Label = None,
        unit: Label = None,
        state_names: Sequence[str] | None = None,
    ) -> None:
        im = not_negative(im, "im")
        if im.ndim == 0 or im.shape[1:] not in [(), (1,), (2,)]:
            raise ValueError(f"im must have shape [n], or [n, 2] for two hazards, not {im.shape}")
        if not 1 <= len(im) <= MOST_ROWS:
            raise ValueError(f"there must be 1 to {MOST_ROWS:,} rows, not {len(im):,}")
        self.im = im[:, 0] if im.shape[1:] == (1,) else im
        self.state, n_states, state_names = checked_states(state, n_states, state_names)
        self.count = np.ones(len(im)) if count is None else not_negative(count, "count")
        self.covariates = {
            name: finite(column, f"covariate {name!r}")
            for name, column in covariate_columns(covariates).items()
        }
        self.group_index, self.group_labels = (None, ()) if group is None else group_codes(group)
        columns = {"state": self.state, "count": self.count, "group": self.group_index}
        for name, column in [*columns.items(), *self.covariates.items()]:
            if column is not None and column.shape != (len(im),):
                raise ValueError(f"{name} has shape {column.shape}, but im has {len(im)} rows")
        if not is_traced(self.count) and not self.count.any():
            raise ValueError("every count is zero")
        self.states_declared = n_states is not None
        self.n_states = max(int(self.state.max()) + 1, 2) if n_states is None else n_states
        self.names = Names.of(self.im.ndim, im_name, unit, state_names, self.n_states)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        im: str | Sequence[str],
        state: str,
        count: str | None = None,
        group: str | None = None,
        covariates: Sequence[str] = (),
        im_name: Label = None,
        unit: Label = None,
        **options: Any,
    ) -> Observations:
        """From named columns. A heading such as `pga_g` or `PGA (g)` gives the measure and unit.

        An error names the column, and the row by its index label.
        """
        ims = listed(im)
        covariates = listed(covariates)
        measures, units = zip(*(split_heading(str(name)) for name in ims), strict=True)
        stated = Names(measures, units, None)
        given = Names.of(len(ims), im_name, unit, None, 2)
        stated = stated._replace(measures=given.measures if im_name else measures)
        names = given.agreed(stated, f"the column {im!r}", "the arguments")
        try:
            return cls(
                np.stack([np.asarray(_column(frame, name)) for name in ims], axis=-1),
                _column(frame, state),
                count=None if count is None else _column(frame, count),
                group=None if group is None else _column(frame, group),
                covariates={name: _column(frame, name) for name in covariates},
                im_name=names.measures,
                unit=names.units,
                **options,
            )
        except RowError as error:
            headings = {"state": state, "count": count, "group": group}
            headings |= {f"covariate {name!r}": name for name in covariates}
            heading = ims[error.index[1]] if error.name == "im" else headings[error.name]
            where = f"{frame.index.name or 'row'} {frame.index[error.index[0]]}"
            raise ValueError(f"{where}: the column {heading!r} {error.fault}") from None

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, rows: Any) -> Observations:
        """Some of the rows, by slice, indices or mask."""
        if not (isinstance(rows, np.ndarray) and rows.dtype.kind == "i" and rows.ndim == 1):
            rows = np.atleast_1d(np.arange(len(self))[rows])
        if not rows.size:
            raise ValueError("no row is selected")
        index, labels = self.group_index, self.group_labels
        if index is not None:
            kept, index = np.unique(index[rows], return_inverse=True)
            labels = tuple(labels[i] for i in kept)
        return replace(
            self,
            im=self.im[rows],
            state=self.state[rows],
            count=self.count[rows],
            covariates={name: column[rows] for name, column in self.covariates.items()},
            group_index=index,
            group_labels=labels,
        )

    @property
    def group(self) -> np.ndarray | None:
        """Each row's group, as text."""
        return None if self.group_index is None else np.array(self.group_labels)[self.group_index]

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.im.reshape(len(self), -1), self.covariates)

    @property
    def clusters(self) -> int:
        """The number of groups, if there are enough for folds and resamples to follow; else 0."""
        return len(self.group_labels) * (len(self.group_labels) >= LEAST_GROUPS)

    @property
    def effective_groups(self) -> float:
        """The number of equal groups that these are worth. Traced groups count as equal."""
        if self.group_index is None or is_traced(self.group_index, self.count):
            return len(self.group_labels)
        sizes = np.bincount(self.group_index, self.count)
        return float(sizes.sum() ** 2 / (sizes @ sizes))

    @property
    def state_counts(self) -> Array:
        """The number of structures in each state, `[k + 1]`."""
        return summed_at(self.n_states, self.state, self.count)

    @property
    def mean_covariates(self) -> dict[str, float]:
        return {name: np.average(x, weights=self.count) for name, x in self.covariates.items()}

    def ungrouped(self) -> Observations:
        """The same rows without their groups."""
        return replace(self, group_index=None, group_labels=())

    def by_group(self) -> dict[str, Observations]:
        """Each group's own observations, by its label."""
        if self.group_index is None:
            return {}
        order = np.argsort(self.group_index, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(self.group_index))[:-1])
        return {label: self[rows] for label, rows in zip(self.group_labels, parts, strict=True)}

    def with_counts(self, count: np.ndarray) -> Observations:
        """The rows that still stand for something under other counts."""
        return replace(self, count=count)[count > 0]

    def resampled_counts(self, random: np.random.Generator) -> np.ndarray:
        """One bootstrap resample: of groups where there are at least five, else of structures."""
        if groups := self.clusters:
            drawn = np.bincount(random.integers(groups, size=groups), minlength=groups)
            return self.count * drawn[self.group_index]
        total = self.count.sum()
        draws = max(round(total), 1)
        if draws == len(self) and np.all(self.count == 1):
            return np.bincount(random.integers(draws, size=draws), minlength=draws).astype(float)
        return random.multinomial(draws, self.count / total) * (total / draws)

    def compressed(self) -> Observations:
        """The same structures, with equal rows joined into one count."""
        groups = [] if self.group_index is None else [self.group_index]
        keys = np.array([self.state, *self.inputs.im.T, *self.covariates.values(), *groups])
        order = np.lexsort(keys)
        starts = np.flatnonzero(np.r_[True, np.diff(keys[:, order]).any(0)])
        return self[order[starts]].with_counts(np.add.reduceat(self.count[order], starts))

    def merge_states(self, mapping: Sequence[int] | Mapping[int, int]) -> Observations:
        """Join neighbouring states: `[0, 1, 2, 3, 4, 4]` or `{5: 4}` joins the top two of six."""
        new = state_mapping(mapping, self.n_states, self.states_declared)
        return replace(
            self,
            state=namespace(self.state).asarray(new)[self.state],
            n_states=int(new[-1]) + 1,
            states_declared=self.states_declared or not isinstance(mapping, Mapping),
            names=self.names.merged(new),
        )

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        ims = ["im"] if self.hazards == 1 else ["im1", "im2"]
        columns = dict(zip(ims, self.inputs.im.T, strict=True))
        columns |= {"state": self.state, "count": self.count}
        columns |= {} if self.group is None else {"group": self.group}
        return pd.concat([pd.DataFrame(columns), pd.DataFrame(self.covariates)], axis=1)

    def plot(self, ax: Any = None) -> Figure:
        """The share of structures that reach each state, in bins of intensity."""
        from jaxfrag.plot import plot_observations

        return plot_observations(self, ax)

    def __repr__(self) -> str:
        if is_traced(self):
            return f"Observations({len(self)} traced rows)"
        parts = [f"{self.count.sum():,.10g} structures"]
        parts += [self.names.axis_label(hazard) for hazard in range(self.hazards)]
        parts += [f"{len(self.group_labels)} groups"] * bool(self.group_labels)
        parts += [f"covariates {list(self.covariates)}"] * bool(self.covariates)
        counts = ", ".join(f"{count:.10g}" for count in self.state_counts)
        return f"Observations({', '.join(parts)}, per state: {counts})"


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    headings = [str(heading) for heading in frame.columns]
    found = [i for i, heading in enumerate(headings) if heading == str(name)]
    bare = [heading.strip().lower() for heading in headings]
    found = found or [i for i, heading in enumerate(bare) if heading == str(name).strip().lower()]
    if len(found) > 1:
        raise ValueError(f"there are {len(found)} columns named {name!r}")
    if not found:
        nearest = difflib.get_close_matches(str(name), headings, n=20, cutoff=0)
        raise ValueError(f"there is no column {name!r}. The columns, nearest first: {nearest}")
    return frame.iloc[:, found[0]]
