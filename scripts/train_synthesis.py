"""Retrain the trees that `ffe.synthesize` ships with, and score them.

    python -m scripts.train_synthesis PATH/earthquake_tsunami_30x30.csv

The grid is Harati and van de Lindt's (2024), from mharati1987/INCORE_Surface_Optimization (MIT),
with the columns sa, tsunami_intensity and p_state1 to p_state3. The frames' studies come from
`scripts.simulate_synthesis_frames`. The example frame and the held-out frame are never trained on.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import ffe
from ffe.trees import Trees
from jaxfrag.files import write_atomically
from scripts.simulate_synthesis_frames import FOLDER, FRAMES, HELD_OUT

TARGET = Path(ffe.__file__).with_name("data") / "synthesis_trees.npz"
# The tsunami's hazards interact far more than a frame's. Of 1, 0.3, 0.1 and 0.03, this weight did
# best when each training frame was left out in turn.
TSUNAMI_WEIGHT = 0.03
# Each fire has loads that span its own rise from no failures to all.
FIRES = {
    "Annex A, bare": (ffe.ParametricFire(), np.r_[0, np.linspace(150, 700, 19)]),
    "Annex A, protected": (
        ffe.ParametricFire(protection=ffe.Protection(0.012)),
        np.r_[0, np.linspace(300, 2200, 19)],
    ),
    "paper": (ffe.PaperFire(), np.r_[0, np.linspace(400, 2600, 19)]),
}


def smooth_surface(study: ffe.Study, state: str) -> np.ndarray:
    """Every run against every sample's fire, which is fair because the two are independent."""
    finished = study.outcomes.status == ffe.Status.OK
    critical = study.outcomes.temperature[..., ffe.limits.DAMAGE_STATES.index(state)]
    return np.array(
        [
            np.mean(study.peak_temperature >= row[kept, None, None], axis=(0, 1))
            for row, kept in zip(critical, finished, strict=True)
        ]
    )


def train(tsunami_grid: Path) -> Trees:
    table = pd.read_csv(tsunami_grid)
    surfaces = [
        table.pivot(index="sa", columns="tsunami_intensity", values=f"p_state{state}").to_numpy()
        for state in (1, 2, 3)
    ]
    for name in [name for name in FRAMES if name != HELD_OUT]:
        for fire in FIRES.values():
            study = ffe.load_study(FOLDER / f"{name}.npz").with_fire(*fire)
            surfaces += [smooth_surface(study, state) for state in ("extensive", "complete")]
    return ffe.train_trees(surfaces, [TSUNAMI_WEIGHT] * 3 + [1] * (len(surfaces) - 3))


if __name__ == "__main__":
    trees = train(Path(sys.argv[1]))
    write_atomically(TARGET, trees.to_bytes())
    unseen = {"example": ffe.example_study(), HELD_OUT: ffe.load_study(FOLDER / f"{HELD_OUT}.npz")}
    for name, runs in unseen.items():
        for label, fire in FIRES.items():
            study = runs.with_fire(*fire)
            scores = ffe.score_synthesis(study.probability, study.counts()[1], trees)
            print(f"\n{name}; {label}\n{scores.to_string(index=False, float_format='%.4f')}")
