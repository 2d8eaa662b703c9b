"""Time histories of shear buildings, to runs.csv, storeys.csv, history.csv and response.png."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

import jaxmlper as jm
from _jaxquake import output
from jaxmlper.cli import buildings, records

if TYPE_CHECKING:
    import pandas as pd

    from _jaxquake.pieces import Pieces

_FILES = ["runs.csv", "storeys.csv", "history.csv", "response.png"]
_PEAKS = ["status", "peak_drift_ratio", "peak_floor_accel", "rest_drift_ratio", "substeps", "dt"]
_MOST_PRINTED = 50
_RUNS_AT_ONCE = 1 << 16


def add_options(parser: ArgumentParser) -> None:
    records.add_options(parser)
    buildings.add_options(parser)
    parser.add_argument(
        "--substeps", type=int, help="use average acceleration, with this many steps per sample"
    )
    output.add_options(parser)


def _history(run: jm.Response, motion: jm.GroundMotion) -> pd.DataFrame:
    import pandas as pd

    columns = {"time (s)": motion.time, "ground accel (m/s2)": motion.accel}
    for label, values in [
        ("floor {} accel (m/s2)", run.floor_accel),
        ("storey {} drift ratio", run.drift_ratio),
        ("storey {} force (N)", run.storey_force),
    ]:
        columns |= {label.format(i + 1): column for i, column in enumerate(np.asarray(values).T)}
    return pd.DataFrame(columns)


def _peaks(
    batch: jm.ShearBuilding, motions: list[jm.GroundMotion], solver: Any, pieces: Pieces
) -> jm.Response:
    """In blocks of buildings and motions, from which an interrupted command resumes."""
    from tqdm import tqdm

    from jaxmlper.batches import Labels, even_slices

    width = min(len(motions), max(_RUNS_AT_ONCE // len(batch), 1))
    bar = tqdm(total=len(batch) * len(motions), unit="run", delay=5, disable=None)

    def block(rows: slice, columns: slice) -> dict[str, np.ndarray]:
        def compute() -> dict[str, Any]:
            response = jm.simulate(batch[rows], motions[columns], solver=solver, output="peaks")
            return {name: getattr(response, name) for name in _PEAKS}

        found = pieces.kept([rows.start, columns.start], compute)
        bar.update(found["status"].size)
        return found

    with bar:
        blocks = [
            [block(rows, columns) for columns in even_slices(len(motions), width)]
            for rows in even_slices(len(batch), _RUNS_AT_ONCE)
        ]
    arrays: dict[str, Any] = {
        name: np.vstack([np.hstack([each[name] for each in row]) for row in blocks])
        for name in _PEAKS
    }
    return jm.Response(
        **arrays,
        storeys=Labels.of(batch.storeys),
        samples=Labels.of([motion.samples for motion in motions]),
        names=Labels.of([motion.name for motion in motions]),
    )


def run(options: Namespace) -> int:
    from jaxmlper.batches import refuse_oversized

    motions, batch = records.load(options), buildings.load(options)
    solver = None if options.substeps is None else jm.Newmark(options.substeps)
    runs = len(batch) * len(motions)
    refuse_oversized(runs, output.BYTES_PER_ROW * (1 + batch.storeys), "give fewer at a time")
    with output.claimed(options, _FILES, records.inputs(options)) as results:
        if runs == 1:
            response = jm.simulate(batch, motions, solver=solver, output="full")
        else:
            response = _peaks(batch, motions, solver, results.pieces(records.identity(motions)))
        tables = {"runs.csv": response.to_frame(), "storeys.csv": response.to_frame(True)}
        for table in tables.values():
            table.insert(0, "frequency (Hz)", batch.frequencies[table.index.get_level_values(0), 0])
        if runs == 1:
            tables["history.csv"] = _history(response[0, 0], motions[0])
        print(
            tables["runs.csv"].to_string(index=False, max_rows=_MOST_PRINTED, float_format="%.4g")
        )
        results.write(tables | {"response.png": (response[0, 0] if runs == 1 else response).plot()})
    if failed := int((~(response.ok | response.collapsed)).sum()):
        print(f"jaxmlper: {failed} runs failed; see their status", file=sys.stderr)
    return int(failed > 0)
