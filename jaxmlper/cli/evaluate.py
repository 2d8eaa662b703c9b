"""Score a trained MLPER network beside two baselines, and draw the paper's figures."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from _jaxquake import output
from jaxmlper.cli import dataset

if TYPE_CHECKING:
    from jaxmlper.mlper import Evaluation, Predictor
    from jaxmlper.mlper.dataset import Dataset

_TABLES = ["summary.csv", "by_frequency.csv", "by_record.csv", "samples.csv"]
_FIGURES = ["losses.png", "by_frequency.png", "by_record.png", "spectrograms.png", "histories.png"]


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="a folder from `jaxmlper train`")
    dataset.add_source(parser)
    parser.add_argument(
        "--part",
        choices=["validation", "training", "all"],
        default="validation",
        help="of the run's split; all also takes another data set (default: validation)",
    )
    output.add_options(parser)


def _figures(predictor: Predictor, data: Dataset, evaluation: Evaluation, losses: Any) -> list[Any]:
    from jaxmlper.mlper import plot

    # The building of median error, under each of its records.
    rows = evaluation.table.query("method == 'network' and window == 0")
    errors = rows.groupby("building")["relative L2 error (%)"].mean().sort_values()
    rows = rows[rows["building"] == errors.index[len(errors) // 2]]
    signals, transform = data[rows["sample"].to_numpy()], predictor.recipe.architecture.spectrogram
    predicted = np.asarray(predictor.roof_accel(signals.ambient, signals.earthquake))
    histories = plot.plot_predictions(signals.response, predicted, list(rows["motion"]))
    building = rows.iloc[-1]
    histories.suptitle(
        f"The {building['storeys']}-storey building of median error, "
        f"at {building['frequency (Hz)']:.3g} Hz"
    )
    sample = data[int(building["sample"])]
    images = predictor.images(sample.ambient[None], sample.earthquake[None])[0]
    return [
        plot.plot_losses(losses),
        evaluation.plot(),
        evaluation.plot("motion"),
        plot.plot_spectrograms(sample, images, transform),
        histories,
    ]


def run(options: Namespace) -> int:
    from jaxmlper import mlper
    from jaxmlper.mlper.evaluation import scored

    predictor = mlper.Predictor(options.folder)
    losses = predictor.run.losses().loc[: predictor.step]
    with output.claimed(options, _TABLES + _FIGURES, []) as results:
        data = dataset.load_source(options)
        trained = predictor.run.settings(), losses.to_numpy()
        pieces = results.pieces(trained, data.catalogue.fingerprint, data.catalogue.event)
        evaluation = scored(predictor, data, options.part, True, pieces.kept)
        print(evaluation)
        tables = [
            evaluation.summary().reset_index(names="metric"),
            evaluation.by("frequency (Hz)").reset_index(),
            evaluation.by("motion").reset_index(),
            evaluation.to_frame(),
        ]
        figures = _figures(predictor, data, evaluation, losses)
        results.write(dict(zip(_TABLES + _FIGURES, tables + figures, strict=True)))
    return 0
