"""A surface from its two boundary curves, by the paper's hazard-neutral tree ensemble.

The trees predict a cell from its two boundary probabilities. Alone they give steps, and can break
the rules of a fragility surface. So they are read once on a table of knots, the table is made to
obey the rules, and cells are interpolated in it, which keeps them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np

from ffe.boundaries import edges
from ffe.checks import between, intensities
from ffe.scores import score
from ffe.trees import Trees
from jaxmlper.arrays import (
    Requirement,
    as_floats,
    enforce,
    is_traced,
    namespace,
    positive,
    whole_number,
)

if TYPE_CHECKING:
    import pandas as pd

METHODS = ("trees", "independence")
MOST_CELLS = 25_000_000
# Closer at the ends, where a little probability can stand for much intensity.
_KNOTS = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2
# Rounding in float32 is no fall.
_ROUNDING = 1e-6


def synthesize(
    p_first: Any,
    p_second: Any,
    method: str | Trees = "trees",
    *,
    im1: Any = None,
    im2: Any = None,
    state: int | None = None,
) -> Any:
    """The probability of damage under one hazard and then another, `[first, second]`.

    It equals one input where the other is zero, rises with both, and is never below either.

    Args:
        p_first, p_second: Each hazard's probabilities along its increasing intensities, or its
            fragility curve from `jaxfrag`.
        method: "trees", "independence" for 1 − (1 − P₁)(1 − P₂), or the result of `train_trees`.
        im1, im2: Where to evaluate curves. By default at `curve_axis(curve)`.
        state: Which of a curve's damage states, from 1. By default the most severe.

    >>> synthesize([0, 0.5], [0, 0.2, 1], "independence")
    array([[0. , 0.2, 1. ],
           [0.5, 0.6, 1. ]])
    """
    first = _boundary("p_first", p_first, im1, state)
    second = _boundary("p_second", p_second, im2, state)
    if first.size * second.size > MOST_CELLS:
        raise ValueError(f"the grid would have more than {MOST_CELLS:,} cells")
    if not isinstance(method, Trees) and not (isinstance(method, str) and method in METHODS):
        raise ValueError(f"method must be one of {list(METHODS)} or trained trees, got {method!r}")
    xp, column = namespace(first, second), first[:, None]
    if isinstance(method, Trees) or method == "trees":
        table = _tabulate(method) if isinstance(method, Trees) else _shipped_table()
        grid = _interpolate(_interpolate(table.T, second).T, first)
    else:
        grid = _independent(column, second)
    # These only undo rounding.
    grid = xp.where(grid < column, column, xp.where(grid > 1, 1, grid))
    grid = xp.where((grid < second) | (column == 0), second, xp.where(second == 0, column, grid))
    if is_traced(grid):
        valid = xp.stack([each.met.all() for p in (first, second) for each in _requirements("", p)])
        return xp.where(valid.all(), grid, xp.nan)
    return np.maximum.accumulate(np.maximum.accumulate(grid, 0), 1)


def score_synthesis(
    probability: Any, samples: Any = None, trees: str | Trees = "trees"
) -> pd.DataFrame:
    """Score both methods against a simulated grid, from that grid's own boundaries.

    The rows cover all cells; those with 0.05 < P < 0.95; and of these, the ones where both
    hazards do damage alone, since the rest are copies of an input. `noise` is the root-mean-square
    standard error of those cells, if `samples` gives the trials behind them.

    >>> import ffe
    >>> scores = ffe.score_synthesis(ffe.example_study().probability, samples=200)
    >>> len(scores)  # two methods, on three sets of cells
    6
    """
    import pandas as pd

    grid = np.asarray(as_floats(probability, "probability"), float)
    if grid.ndim != 2:
        raise ValueError(f"probability must be a grid, but has shape {grid.shape}")
    enforce(
        [between("probability", grid, 0, 1), positive("samples", 1 if samples is None else samples)]
    )
    variance = grid * (1 - grid) / (np.nan if samples is None else np.asarray(samples))
    subsets = {"all": np.ones(grid.shape, bool), "0.05 < P < 0.95": (grid > 0.05) & (grid < 0.95)}
    boundaries = edges(grid)
    subsets["and both hazards act"] = subsets["0.05 < P < 0.95"] & (np.outer(*boundaries) > 0)
    return pd.DataFrame(
        {"cells": subset, "count": cells.sum(), "method": name}
        | score(synthesize(*boundaries, method)[cells], grid[cells])._asdict()
        | {"noise": np.sqrt(variance[cells].mean())}
        for subset, cells in subsets.items()
        if cells.any()
        for name, method in zip(METHODS, (trees, "independence"), strict=True)
    )


def curve_axis(curve: Any, state: int | None = None, points: int = 50) -> np.ndarray:
    """Even steps from zero to where a fragility curve reaches 99.9%.

    >>> from jaxfrag import LognormalFragility
    >>> curve_axis(LognormalFragility([1.0], 0.4), points=4).round()
    array([0., 1., 2., 3.])
    """
    trial = np.geomspace(1e-6, 1e9, 3001)
    reached = _exceedance(curve, trial, state) >= 0.999
    if not reached.any():
        raise ValueError("the curve never reaches 99.9%: pass its intensities as im1 or im2")
    return np.linspace(0, trial[reached.argmax()], points)


def _exceedance(curve: Any, im: np.ndarray, state: int | None) -> Any:
    states = curve.exceedance(im)
    return states[:, -1 if state is None else whole_number("state", state, 1, states.shape[1]) - 1]


def _boundary(name: str, given: Any, im: Any, state: int | None) -> Any:
    if hasattr(given, "exceedance"):
        axis = (
            curve_axis(given, state)
            if im is None
            else intensities(f"the intensities of {name}", im, np.inf, "")
        )
        given = _exceedance(given, axis, state)
    elif im is not None:
        raise ValueError(f"{name} holds probabilities already, so it takes no intensities")
    probability = as_floats(given, name)
    if not is_traced(probability):
        probability = np.asarray(probability, float)
    if probability.shape[1:] == (1,):
        probability = probability[:, 0]
    if probability.ndim != 1 or not probability.size:
        raise ValueError(
            f"{name} must be a list of probabilities, but has shape {probability.shape}"
        )
    enforce(_requirements(name, probability))
    return probability


def _requirements(name: str, probability: Any) -> Iterable[Requirement]:
    yield between(name, probability, 0, 1)
    change = namespace(probability).diff(probability, prepend=0)
    wording = "not fall as intensity rises (boundaries() smooths a study's sampling noise)"
    yield Requirement(name, probability, change >= -_ROUNDING, wording)


def _independent(first: Any, second: Any) -> Any:
    return 1 - (1 - first) * (1 - second)


def _interpolate(table: Any, probability: Any) -> Any:
    """Along the table's first axis."""
    xp = namespace(table, probability)
    knots, table = xp.asarray(_KNOTS), xp.asarray(table)
    below = xp.clip(xp.searchsorted(knots, probability, side="right") - 1, 0, len(knots) - 2)
    share = (probability - knots[below]) / (knots[below + 1] - knots[below])
    return table[below] + share[:, None] * (table[below + 1] - table[below])


def _tabulate(trees: Trees) -> np.ndarray:
    first, second = np.meshgrid(_KNOTS, _KNOTS, indexing="ij")
    share = trees.predict(np.c_[first.ravel(), second.ravel()]).reshape(first.shape)
    table = 1 - (1 - first) * (1 - second) * (1 - share)
    table = np.clip(table, np.maximum(first, second), 1)
    table[0], table[:, 0] = _KNOTS, _KNOTS
    return np.maximum.accumulate(np.maximum.accumulate(table, 0), 1)


@cache
def _shipped_table() -> np.ndarray:
    with (files("ffe") / "data" / "synthesis_trees.npz").open("rb") as file:
        return _tabulate(Trees.read(file))


def train_trees(surfaces: Sequence[Any], weights: Any = 1.0, seed: int = 0) -> Trees:
    """Train a random forest on grids of probabilities whose axes start at zero intensity.

    It learns what share of those that independence spares fail all the same, weighted so that
    its squared error is that of the probability. `weights` gives each surface its say.
    """
    from sklearn.ensemble import RandomForestRegressor

    cells = []
    enforce([positive("weights", weights)])
    for surface, say in zip(surfaces, np.broadcast_to(weights, len(surfaces)), strict=True):
        grid = np.asarray(as_floats(surface, "each surface"), float)
        if grid.ndim != 2:
            raise ValueError(f"each surface must be a grid, but one has shape {grid.shape}")
        enforce([between("each surface", grid, 0, 1)])
        first, second = np.meshgrid(*edges(grid), indexing="ij")
        # The boundaries need no trees, and a surface's say does not depend on its size.
        inside = (first > 0) & (second > 0) & (np.maximum(first, second) < 1)
        weight = np.full(grid.shape, say / max(inside.sum(), 1))
        cells.append(np.stack([first, second, grid, weight], -1)[inside])
    if not sum(map(len, cells)):
        raise ValueError(
            "no surface has a cell where both hazards' probabilities are between 0 and 1"
        )
    first, second, probability, weight = np.concatenate(cells).T
    spared = 1 - _independent(first, second)
    forest = RandomForestRegressor(
        100, min_weight_fraction_leaf=0.02, max_features=1, random_state=seed
    )
    forest.fit(np.c_[first, second], 1 - (1 - probability) / spared, weight * spared**2)
    return Trees.from_forest(forest)
