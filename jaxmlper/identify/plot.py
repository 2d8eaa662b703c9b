"""The figure of a prediction."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from _jaxquake.figures import floor_axis, gridded, literal, plain_log_ticks
from jaxmlper.batches import listed
from jaxmlper.identify.ensemble import Peaks
from jaxmlper.identify.prediction import Prediction
from jaxmlper.identify.subjects import Identified
from jaxmlper.motions.record import GroundMotion

_CLOSE_PERIODS = 5


def plot_prediction(prediction: Prediction, motion: Any, level: float) -> Figure:
    if prediction.subjects.inventory:
        raise ValueError("this plot is of one building: index the inventory first")
    (building,) = prediction.subjects.members
    assert isinstance(building, Identified)
    record = prediction.motions
    if prediction.shape:
        records = listed(record, GroundMotion)
        numbers = np.arange(records.size).reshape(records.shape)
        if np.ndim(number := numbers[motion]):
            raise ValueError(f"motion must pick one of the motions, whose shape is {records.shape}")
        item, within = divmod(int(number), records.size // len(records.items))
        record = records.items[item]
        if record.batch_shape:
            record = record[np.unravel_index(within, record.batch_shape)]
        peaks = Peaks(
            *(each[:, *np.unravel_index(number, records.shape)] for each in prediction.draws)
        )
        roof = prediction.roof_accel[motion][: record.samples]
        prediction = Prediction(roof, peaks, record, prediction.subjects)

    figure, axes = plt.subplot_mosaic("SSSDD;HHHZZ", figsize=(11, 6.5), layout="constrained")
    _spectrum(axes["S"], building)
    _drifts(axes["D"], prediction, level)
    time, roof, band = np.asarray(record.time), prediction.roof_accel, prediction.interval(level)
    peak = time[np.nanargmax(np.abs(roof))]
    near = np.abs(time - peak) <= max(_CLOSE_PERIODS / prediction.frequency, 2 * record.dt)
    for ax, shown in [(axes["H"], time >= 0), (axes["Z"], near)]:
        lower, upper = (np.asarray(each)[shown] for each in band)
        ax.fill_between(
            time[shown], lower, upper, color="C0", alpha=0.4, linewidth=0, label=f"{level:.0%} band"
        )
        ax.plot(time[shown], roof[shown], "k", linewidth=0.6, label="Most probable building")
        ax.set_xlabel("Time (s)")
        ax.margins(x=0)
    axes["H"].set(ylabel="Roof acceleration (m/s²)", title=literal(record.name))
    axes["H"].legend(loc="upper right")
    axes["Z"].set_title("Around the peak")
    for ax in axes.values():
        gridded(ax)
    return figure


def _spectrum(ax: Axes, building: Identified) -> None:
    measured, central = building.posterior.measured, building.batches[0]
    frequency, damping = np.exp(building.posterior.hypotheses[0].fit.vector[:2])
    shown = measured.frequency > frequency / 6
    for power, style in [
        (measured.power, {"color": "0.6", "linewidth": 0.6, "label": "Measured"}),
        (building.posterior.spectrum, {"color": "C3", "label": "Identified"}),
    ]:
        ax.loglog(measured.frequency[shown], measured.unit * power[shown], **style)  # type: ignore[arg-type]
    ax.set(
        xlabel="Frequency (Hz)",
        ylabel="Ambient spectrum ((m/s²)²/Hz)",
        title=f"{central.storeys}-storey model, {frequency:.3g} Hz, {100 * damping:.2g}% damping",
    )
    ax.margins(x=0)
    plain_log_ticks(ax.xaxis)
    ax.legend()


def _drifts(ax: Axes, prediction: Prediction, level: float) -> None:
    levels = floor_axis(ax, int(prediction.storeys))
    median, lower, upper = (
        100 * np.repeat(each, 2)
        for each in (prediction.peak_drift_ratio, *prediction.interval(level, "peak_drift_ratio"))
    )
    ax.fill_betweenx(levels, lower, upper.clip(max=10), color="C0", alpha=0.4, linewidth=0)
    ax.plot(median.clip(max=10), levels, "k")
    collapse = prediction.collapse_probability
    title = f"Median and {level:.0%} interval" + (f"; {collapse:.0%} collapse" if collapse else "")
    ax.set(xlabel="Peak drift ratio (%)", xlim=(0, None), title=title)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
