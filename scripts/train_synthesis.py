"""Retrain the trees that `ffe.synthesize` ships with, and score them.

    python -m scripts.train_synthesis PATH/earthquake_tsunami_30x30.csv

The grid is Harati and van de Lindt's (2024), from mharati1987/INCORE_Surface_Optimization (MIT),
with the columns sa, tsunami_intensity and p_state1 to p_state3. The frames' surfaces come from
`scripts.synthesis_surfaces`.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import ffe
from _jaxquake.files import write_atomically
from ffe.boundaries import edges
from ffe.trees import Trees
from scripts.simulate_synthesis_frames import HELD_OUT_SAMPLES
from scripts.synthesis_surfaces import load_surfaces

TARGET = Path(ffe.__file__).with_name("data") / "synthesis_trees.npz"
# Errors below this are as good as none.
_NEGLIGIBLE = 0.005


def tsunami_surfaces(path: Path) -> list[np.ndarray]:
    table = pd.read_csv(path)
    return [
        table.pivot(index="sa", columns="tsunami_intensity", values=f"p_state{state}").to_numpy()
        for state in (1, 2, 3)
    ]


def train(surfaces: Iterable[np.ndarray]) -> Trees:
    """These weights turn the sum of squared errors into about the sum of the surfaces' RMSEs.

    Otherwise the few surfaces whose hazards interact strongly would spoil all the others.
    """
    grids = list(surfaces)
    errors = [ffe.score(ffe.synthesize(*edges(x), "independence"), x).rmse for x in grids]
    return ffe.train_trees(grids, 1 / (np.array(errors) + _NEGLIGIBLE))


def scores(surfaces: dict[tuple[str, ...], np.ndarray], trees: Trees | str) -> pd.DataFrame:
    """A row for each surface. It meets the aim if it is close, and beats independence or noise."""
    rows = {}
    for name, grid in surfaces.items():
        table = ffe.score_synthesis(grid, HELD_OUT_SAMPLES, trees).set_index(["cells", "method"])
        whole, middle = table.loc["all"], table.loc["0.05 < P < 0.95"]
        enough = max(middle.rmse.independence / 2, middle.noise.trees)
        rows[name] = {
            "trees": whole.rmse.trees,
            "independence": whole.rmse.independence,
            "middle, trees": middle.rmse.trees,
            "middle, independence": middle.rmse.independence,
            "noise": middle.noise.trees,
            "meets": whole.rmse.trees < 0.01 and middle.rmse.trees <= enough,
        }
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows))


if __name__ == "__main__":
    tsunami, frames = tsunami_surfaces(Path(sys.argv[1])), load_surfaces("trained").values()
    unseen = {name: x for name, x in load_surfaces("held_out").items() if "complete" in name}
    write_atomically(TARGET, (trees := train([*tsunami, *frames])).to_bytes())
    tables = {
        "Frames held out": scores(unseen, trees),
        "The same, trained on the tsunami alone": scores(unseen, train(tsunami)),
        "The tsunami, trained on frames alone": scores(
            {("state", str(number)): grid for number, grid in enumerate(tsunami, 1)}, train(frames)
        ).drop(columns=["noise", "meets"]),
    }
    for title, table in tables.items():
        print(f"\n{title}\n{table.to_string(float_format='%.4f')}")
