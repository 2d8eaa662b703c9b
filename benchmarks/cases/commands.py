"""The three commands, and the imports. Each run is a new process."""

from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.harness.case import Command, Work, case, sizeless

STORAGE = ["array_record", "grain"]
SURVEY = "survey.csv --im im --state state --group group --im-name PGA --unit g"
BUILDING = "--mass 3e5 --stiffness 5e8 4.4e8 3.1e8 --yield-displacement 0.016"


def command(line: str) -> Command:
    words = line.split()
    return Command(" ".join(words[:2]), ["-m", *words, "--out", "{out}"])


@sizeless
def starting() -> Work:
    for package in ("jax", "jaxmlper", "jaxmlper.mlper", "jaxfrag", "ffe"):
        yield Command(f"import {package}", ["-c", f"import {package}"])
    # Names are imported on first use, so these are what a program waits for.
    for name in ("jaxmlper.simulate", "jaxmlper.predict", "jaxfrag.fit", "ffe.run_monte_carlo"):
        package, _, member = name.partition(".")
        yield Command(f"import {name}", ["-c", f"from {package} import {member}"])
    for program in ("jaxmlper", "jaxfrag", "ffe"):
        yield Command(f"{program} --help", ["-m", program, "--help"])


@case(2, 8, "samples at each of two intensities")
def ffe_run(samples: int) -> Work:
    yield command(f"ffe run {inputs.write_frame_settings()} --samples {samples}")


def grid_options(cells: int) -> str:
    first, second, grid = inputs.grid(cells)
    columns = {"sa": np.repeat(first, len(second)), "load": np.tile(second, len(first))}
    return inputs.write_table("grid.csv", columns | {"p": grid.ravel()}) + " --columns sa load p"


@case(36, 225, "cells")
def ffe_fit(cells: int) -> Work:
    yield command(f"ffe fit {grid_options(cells)}")


@case(36, 225, "cells")
def ffe_synthesize(cells: int) -> Work:
    yield command(f"ffe synthesize {grid_options(cells)}")


@case(1, 10, "records")
def simulate(count: int) -> Work:
    yield command(f"jaxmlper simulate {inputs.record_folder(count)} {BUILDING} --hardening 0.08")


@case(1, 10, "records")
def spectrum(count: int) -> Work:
    yield command(f"jaxmlper spectrum {inputs.record_folder(count)}")


@case(1, 2, "records")
def predict(count: int) -> Work:
    ambient = inputs.write_at2(Path("ambient.AT2"), inputs.ambient(5))
    yield command(f"jaxmlper predict {ambient} {inputs.record_folder(count)} --storeys 5")


@case(8, 30, "buildings", needs=STORAGE)
def dataset(count: int) -> Work:
    frequencies = " ".join(map(str, np.linspace(1.3, 6.1, count)))
    buildings = f"--storeys 3 --frequency {frequencies} --samples 2000"
    yield command(f"jaxmlper dataset {inputs.record_folder(5, stride=11, seconds=18)} {buildings}")


@case(8, 12, "buildings, and steps of training", needs=STORAGE)
def training(count: int) -> Work:
    from benchmarks.cases.mlper import SAMPLES, design
    from jaxmlper import mlper

    data, run = inputs.new_folder(), inputs.new_folder()
    stored = mlper.write_dataset(data, design(count), progress=False)
    yield command(f"jaxmlper train {data} --steps {count}")
    recipe = mlper.Recipe.compact(architecture=mlper.Architecture.compact(samples=SAMPLES), steps=1)
    mlper.train(stored, run, recipe, progress=False)
    yield command(f"jaxmlper evaluate {run} {data}")


def survey_options(rows: int, sources: bool = True) -> str:
    import jaxfrag as jf
    from benchmarks.cases import transfer

    inputs.write_table("survey.csv", inputs.survey(rows))
    path = inputs.new_folder() / "sources.json"
    jf.write_fragility({f"source{i}": x for i, x in enumerate(transfer.sources())}, path)
    return f"{SURVEY} --sources {path}" if sources else SURVEY


@case(60, 3000, "rows")
def jaxfrag_fit(rows: int) -> Work:
    yield command(f"jaxfrag fit {survey_options(rows, sources=False)}")


@case(35, 110, "rows")
def jaxfrag_transfer(rows: int) -> Work:
    yield command(f"jaxfrag transfer {survey_options(rows)}")


@case(35, 100, "rows")
def jaxfrag_compare(rows: int) -> Work:
    yield command(f"jaxfrag compare {survey_options(rows)} --folds 3 --methods transfer")
