"""What the fragility benchmarks and validations share: the L'Aquila survey, and simulated ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import jaxfrag as jf

DATA = Path(__file__).parents[2] / "shared" / "data"
CLASSES = ("A-L", "A-MH", "B-L", "B-MH", "C1-L", "C1-MH")


def laquila(data: Path = DATA) -> dict[str, jf.Observations]:
    """Each building class in six states, with its municipalities as groups."""
    path, columns = data / "damage/laquila2009.csv", {"im": "pga_g", "state": "damage_state"}
    rows = jf.read_observations(path, **columns, group="municipality", n_states=6)
    kinds = jf.read_observations(path, **columns, group="building_class").group
    return {name: rows[kinds == name] for name in CLASSES}


def hazus_masonry(data: Path = DATA) -> dict[str, Any]:
    models = jf.read_fragility(data / "formats/dlml/hazus61_buildings_pga.csv")
    return {name: model for name, model in models.items() if name.startswith("LF.URM.")}


def simulated(
    truth: Any, im: np.ndarray, random: np.random.Generator, **columns: Any
) -> jf.Observations:
    chances = truth.exceedance(im, covariates=columns.get("covariates"))
    state = (random.random((len(im), 1)) < chances).sum(1)
    return jf.Observations(im, state, n_states=truth.n_states, **columns)


def log_loss(model: Any, observed: jf.Observations, known_groups: bool = False) -> float:
    rows = (observed if known_groups else observed.ungrouped()).compressed()
    given = model.state_probabilities(rows.im, rows.group)[np.arange(len(rows)), rows.state]
    return float(-np.average(np.log(np.maximum(given, 1e-15)), weights=rows.count))


def splits(
    observed: jf.Observations, size: int, one_town: bool, draws: int = 40
) -> Iterator[tuple[jf.Observations, jf.Observations]]:
    """Random rows against the rest; or rows of a town of 100 or more against the other towns.

    The town matters far more than its rows, so all take equal turns, in at least `draws` in all.
    """
    random, everyone = np.random.default_rng(2009), np.ones(len(observed), bool)
    towns = np.flatnonzero(np.bincount(observed.group_index) >= 100)
    pools = [observed.group_index == town for town in towns] if one_town else [everyone]
    for pool in pools * -(-draws // len(pools)):
        trained = random.choice(np.flatnonzero(pool), size, replace=False)
        yield (
            observed[trained],
            observed[~pool if one_town else np.delete(everyone.nonzero()[0], trained)],
        )
