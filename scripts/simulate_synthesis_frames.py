"""Simulate the frames that `ffe.synthesize` is trained on, and one that is held out.

    python -m scripts.simulate_synthesis_frames

Studies already in scripts/synthesis_studies are kept. All five take about 15 minutes of a core.
"""

from pathlib import Path

import numpy as np

import ffe
from jaxmlper.arrays import STANDARD_GRAVITY

FOLDER = Path(__file__).with_name("synthesis_studies")
HELD_OUT = "four_storeys"

W8X24 = ffe.WideFlange.from_inches(7.93, 0.245, 6.5, 0.40)
W8X31 = ffe.WideFlange.from_inches(8.0, 0.285, 8.0, 0.435)
W10X33 = ffe.WideFlange.from_inches(9.73, 0.29, 7.96, 0.435)
W10X45 = ffe.WideFlange.from_inches(10.1, 0.35, 8.02, 0.62)
W12X26 = ffe.WideFlange.from_inches(12.2, 0.23, 6.49, 0.38)
W14X30 = ffe.WideFlange.from_inches(13.8, 0.27, 6.73, 0.385)

FRAMES = {
    "one_storey": ffe.Frame.regular(
        1, 2, columns=W8X24, beams=W14X30, line_load=55e3, storey_height=4.0
    ),
    "two_storeys": ffe.Frame.regular(
        2, 1, columns=W8X31, beams=W12X26, line_load=30e3, yield_strength=345e6
    ),
    "one_bay_alight": ffe.Frame.regular(
        2, 2, columns=W8X24, beams=W12X26, line_load=35e3, bay_width=5.0, heated_bays=[1]
    ),
    "upper_fire": ffe.Frame.regular(
        3, 1, columns=W10X33, beams=W14X30, line_load=40e3, storey_height=3.2, heated_storey=2
    ),
    HELD_OUT: ffe.Frame.regular(
        4, 1, columns=W10X45, beams=W14X30, line_load=28e3, storey_height=3.3, yield_strength=380e6
    ),
}


def simulate(frame: ffe.Frame, checkpoint: Path) -> ffe.Study:
    """Intensities lie around the Sa at which an elastic frame would reach its drift limit."""
    sway = ffe.Limits().drift_ratios(frame.storeys)[-1] * frame.storey_heights.sum()
    sway *= 0.9 if frame.storeys == 1 else 0.55
    sa_g = sway * (2 * np.pi / frame.periods()[0]) ** 2 / STANDARD_GRAVITY
    axis = np.round(sa_g * np.array([0, 0.35, 0.55, 0.75, 0.95, 1.2, 1.55, 2.2]), 2)
    return ffe.run_monte_carlo(frame, axis, [0, 400], samples=44, seed=1, checkpoint=checkpoint)


if __name__ == "__main__":
    for name, frame in FRAMES.items():
        if not (path := FOLDER / f"{name}.npz").exists():
            simulate(frame, checkpoint := path.with_suffix(".sqlite")).save(path)
            checkpoint.unlink()
        print(name, ffe.load_study(path))
