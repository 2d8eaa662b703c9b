"""The MLPER paper's 1,197 buildings under nine real earthquakes: 10,773 time histories.

Usage: python examples/paper_buildings.py [FIGURE.png]
"""

import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import jaxmlper as jm
from jaxmlper.plot import plot_history, plot_hysteresis

STOREYS = range(1, 8)
MASSES = 110.78e3 * np.linspace(0.8, 1.2, 9)
FREQUENCIES = np.linspace(1, 10, 19)
# FEMA P-695 components, scaled to the peaks of the paper's nine records in m/s². The last four
# are from the same earthquakes as the paper's; the first five stand in for records we do not have.
PEAKS = {
    "A-TMZ000": 0.1579,
    "HEC000": 0.1750,
    "ARC000": 0.1973,
    "DZC180": 1.2467,
    "ABBAR--L": 3.4509,
    "CHY101-E": 3.5414,
    "NIS090": 3.3815,
    "ERZ_032": 5.0536,
    "MUL279": 5.5750,
}


def earthquakes() -> list[jm.GroundMotion]:
    """Each is 60 s at 100 Hz, as in the paper."""
    shipped = {motion.name.split(", ")[-1]: motion for motion in jm.far_field() + jm.near_field()}
    motions = []
    for component, peak in PEAKS.items():
        accel = shipped[component].resampled(0.01).accel[:6000]
        motion = jm.GroundMotion(
            np.pad(accel, (0, 6000 - len(accel))), 0.01, shipped[component].name
        )
        motions.append(motion.scaled(peak / motion.pga))
    return motions


def buildings() -> list[jm.ShearBuilding]:
    """One batch of masses × frequencies for each number of storeys."""
    law = jm.StiffnessDrop(yield_displacement=0.0105, remaining=0.5)
    return [
        jm.ShearBuilding.uniform(n, FREQUENCIES, mass=MASSES[:, None], law=law) for n in STOREYS
    ]


def save_figure(response: jm.Response, example: jm.Response, path: Path) -> None:
    figure, axes = plt.subplot_mosaic("DDAA;HHHL", figsize=(12, 7), layout="constrained")
    nominal, last = len(MASSES) // 2, len(PEAKS) - 1
    for key, label, values in [
        ("D", "Peak drift ratio (%)", 100 * np.asarray(response.peak_drift_ratio)),
        ("A", "Peak floor acceleration (m/s²)", np.asarray(response.peak_floor_accel)),
    ]:
        for storeys, peaks in zip(STOREYS, values[:, nominal, :, last].max(-1), strict=True):
            axes[key].plot(
                FREQUENCIES, peaks, ".-", color=plt.cm.viridis(storeys / 8), label=storeys
            )
        axes[key].set(xlabel="First frequency (Hz)", ylabel=label, ylim=(0, None))
        axes[key].grid(alpha=0.3)
    axes["D"].legend(title="Storeys")
    plot_history(example, ax=axes["H"])
    plot_hysteresis(example, ax=axes["L"])
    axes["H"].set(title="Four storeys, 2 Hz", xlim=(0, 30))
    figure.suptitle(f"Simulated response to {example.names.values[0]}, scaled to 5.6 m/s²")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def main(path: Path) -> None:
    designs, motions = buildings(), earthquakes()
    print("Compiling for each of the seven storey counts...", flush=True)
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        response = jm.simulate(designs, motions)
        seconds.append(time.perf_counter() - start)

    table = response.to_frame()
    summary = table.groupby("motion", sort=False)[["peak drift ratio", "peak floor accel (m/s2)"]]
    print(summary.agg(["median", "max"]).to_string(float_format="%.3g"))
    print(response)
    print(
        f"{len(table):,} runs of 6,000 samples in {seconds[1]:.2f} s: "
        f"{len(table) / seconds[1]:,.0f} runs a second. The first call took {seconds[0]:.1f} s."
    )
    save_figure(response, jm.simulate(designs[3][4, 2], motions[-1], output="full"), path)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "output/paper_buildings.png"))
