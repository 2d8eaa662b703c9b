"""A building's response to earthquakes, with intervals, from its roof's ambient vibration."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import jaxmlper as jm
from _jaxquake import output
from jaxmlper.cli import buildings, records

if TYPE_CHECKING:
    import pandas as pd

    from _jaxquake.pieces import Pieces

_TABLES = ["peaks.csv", "storeys.csv", "history.csv", "floor_spectrum.csv"]
_FIGURE = "prediction.png"
_HEADINGS = ["roof (m/s2)", "lower", "upper", "drift ratio", "lower", "upper", "collapse"]
_MOTIONS_AT_ONCE = 64


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("ambient vibration")
    group.add_argument("ambient", type=Path, metavar="AMBIENT", help="the roof's acceleration")
    group.add_argument(
        "--window", type=Path, action="append", default=[], help="a further recording"
    )
    group.add_argument("--ambient-dt", type=float, help="time step in s, if the file states none")
    group.add_argument("--ambient-units", help="if the file states none; they only scale the plot")
    group.add_argument("--ambient-channel", type=int, help="which channel or column, from 1")
    group.add_argument("--ambient-inventory", type=Path, help="StationXML, for a file in counts")
    records.add_options(parser)
    group = parser.add_argument_group(
        "what is known of the building",
        "An option marked * takes one value, or one per storey from the ground up.",
    )
    group.add_argument("--storeys", type=int, help="from 1 to 20 (default: identified)")
    group.add_argument("--uniform", action="store_true", help="its floors and storeys are equal")
    buildings.add_storey_options(group, "a prior")
    group.add_argument("--elastic", action="store_true", help="it does not yield")
    group.add_argument("--damping", type=float, help="ratio in earthquakes (default: identified)")
    group.add_argument("--rayleigh", action="store_true", help="that ratio is of modes 1 and 2")
    group.add_argument("--no-discrepancy", action="store_true", help="it is a simulated building")
    parser.add_argument("--level", type=float, default=0.9, help="of the intervals (default: 0.9)")
    parser.add_argument("--seed", type=int, default=0, help="of the posterior's draws")
    output.add_options(parser)


def _known(options: Namespace) -> dict[str, Any]:
    law = buildings.law(options)
    if options.elastic and not isinstance(law, jm.Elastic):
        raise ValueError("give --elastic or --yield-displacement, not both")
    if options.rayleigh and options.damping is None:
        raise ValueError("--rayleigh goes with --damping")
    return {
        "storeys": options.storeys,
        "law": law if options.elastic or options.yield_displacement else None,
        "damping": jm.Rayleigh(options.damping) if options.rayleigh else options.damping,
        "storey_height": options.storey_height,
        "uniform": options.uniform,
        "discrepancy": not options.no_discrepancy,
    }


def _arrays(prediction: jm.Prediction, level: float) -> dict[str, Any]:
    """The columns of peaks.csv, and each other result as `[estimate or bound, motion, place]`."""

    def bounded(name: str) -> list[Any]:
        return [getattr(prediction, name), *prediction.interval(level, name)]

    peaks = prediction.to_frame(level).drop(columns=["building", "motion"])
    return dict(peaks.items()) | {
        "peak drift ratio": bounded("peak_drift_ratio"),
        "peak floor accel (m/s2)": bounded("peak_floor_accel"),
        "roof accel (m/s2)": bounded("roof_accel"),
        "roof psa (m/s2)": prediction.floor_spectrum(level=level)[1:],
    }


def _tables(found: dict[str, np.ndarray], motions: list[jm.GroundMotion]) -> list[pd.DataFrame]:
    import pandas as pd

    from jaxmlper.identify.prediction import FLOOR_PERIODS

    def table(axis: str, places: list[Any], *names: str) -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame(
                {"motion": motion.name, axis: place}
                | {
                    name + suffix: values[index, : len(place)]
                    for name in names
                    for suffix, values in zip(["", ", lower", ", upper"], found[name], strict=True)
                }
            )
            for index, (motion, place) in enumerate(zip(motions, places, strict=True))
        )

    peaks = pd.DataFrame({name: values for name, values in found.items() if values.ndim == 1})
    peaks.insert(3, "motion", [motion.name for motion in motions])
    storeys = [1 + np.arange(count) for count in found["storeys"]]
    return [
        peaks,
        table("storey", storeys, "peak drift ratio", "peak floor accel (m/s2)"),
        table("time (s)", [motion.time for motion in motions], "roof accel (m/s2)"),
        table("period (s)", [FLOOR_PERIODS] * len(motions), "roof psa (m/s2)"),
    ]


def _in_blocks(
    predict: Callable[[int, int], jm.Prediction],
    motions: list[jm.GroundMotion],
    level: float,
    pieces: Pieces,
) -> list[pd.DataFrame]:
    """The tables, from blocks of motions at which an interrupted command resumes."""
    import pandas as pd
    from tqdm import tqdm

    from jaxmlper.batches import even_slices

    def block(part: slice) -> list[pd.DataFrame]:
        found = pieces.kept(part.start, lambda: _arrays(predict(part.start, part.stop), level))
        return _tables(found, motions[part])

    parts = tqdm(even_slices(len(motions), _MOTIONS_AT_ONCE), unit="block", delay=5, disable=None)
    return [pd.concat(each) for each in zip(*map(block, parts), strict=True)]


def run(options: Namespace) -> int:
    from jaxmlper.batches import refuse_oversized
    from jaxmlper.identify.predicting import DRAWS
    from jaxmlper.identify.prediction import tails

    tails(options.level, DRAWS)
    paths = [options.ambient, *options.window]
    reading = {
        "dt": options.ambient_dt,
        "units": options.ambient_units,
        "channel": options.ambient_channel,
        "inventory": options.ambient_inventory,
    }
    try:
        ambient = [jm.read_record(path, **reading) for path in paths]
    except ValueError as error:
        raise ValueError(
            f"{error} (for this file: --ambient-dt, --ambient-units, --ambient-channel, "
            "--ambient-inventory)"
        ) from None
    motions, known = records.load(options), _known(options)
    samples = sum(motion.samples for motion in motions)
    refuse_oversized(
        len(motions), output.BYTES_PER_ROW * samples // len(motions), "give fewer at a time"
    )

    @lru_cache(1)
    def predict(start: int, stop: int) -> jm.Prediction:
        return jm.predict(ambient, motions[start:stop], windows=True, seed=options.seed, **known)

    with output.claimed(options, [*_TABLES, _FIGURE], paths + records.inputs(options)) as results:
        pieces = results.pieces(records.identity(ambient + motions))
        tables = _in_blocks(predict, motions, options.level, pieces)
        worst = int(np.argmax(tables[0]["max drift ratio"].to_numpy()))
        shown = predict(worst, worst + 1)
        printed = tables[0].set_index("motion").iloc[:, 3:]
        printed.columns = _HEADINGS
        print(f"{shown.storeys} storeys, {shown.frequency:.3g} Hz, {shown.damping:.1%} damping")
        print(printed.to_string(float_format="%.3g", max_rows=50))
        figure = shown.plot(0, options.level)
        results.write(dict(zip(_TABLES, tables, strict=True)) | {_FIGURE: figure})
    return 0
