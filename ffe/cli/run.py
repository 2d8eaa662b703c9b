"""Simulate a frame, to study.npz, surface.csv and runs.csv. If interrupted, repeat to resume."""

from argparse import ArgumentParser, Namespace
from importlib.resources import files
from pathlib import Path

import ffe
from _jaxquake import output
from ffe.cli.grids import EXAMPLE, add_fire_options, chosen_fire

_OVERRIDES = ("sa_g", "fire_load", "samples", "seed", "backend", "workers", "timeout")


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("frame", help=f"a TOML file, or '{EXAMPLE}'")
    study = parser.add_argument_group("study (these replace the file's values)")
    study.add_argument("--sa-g", type=float, nargs="+", metavar="G", help="values of Sa(T1) in g")
    add_fire_options(study)
    size = study.add_mutually_exclusive_group()
    size.add_argument("--samples", type=int, help="per earthquake intensity (default: 200)")
    size.add_argument("--error", type=float, help="sample until each cell is known this closely")
    study.add_argument("--seed", type=int, help="default: 0")
    study.add_argument("--backend", help="jax (the default), or opensees")
    parser.add_argument("--workers", type=int, help="default: one per core")
    parser.add_argument(
        "--timeout", type=float, help="for one run of OpenSees, in s (default: 600)"
    )
    output.add_options(parser)


def run(options: Namespace) -> int:
    example = files("ffe") / "data" / "example.toml"
    path = Path(str(example if options.frame == EXAMPLE else options.frame))
    settings = ffe.read_settings(path)
    settings |= {key: value for key in _OVERRIDES if (value := getattr(options, key)) is not None}
    settings["fire"] = chosen_fire(options, settings.get("fire", "parametric"))
    if options.error is not None:
        settings["samples"] = ffe.Precision(options.error)
    for key in ("sa_g", "fire_load"):
        if key not in settings:
            raise ValueError(
                f"{key} is missing: put it in [study], or pass --{key.replace('_', '-')}"
            )
    checkpoint = options.out / "checkpoint.sqlite"
    with output.claimed(options, ["study.npz", "surface.csv", "runs.csv"], [path]) as results:
        try:
            study = ffe.run_monte_carlo(**settings, checkpoint=checkpoint)
        except TypeError as error:
            raise ValueError(f"{path}: {error}") from None
        tables = {"surface.csv": study.to_frame(), "runs.csv": study.runs()}
        results.write({"study.npz": study.save} | tables)
    print(f"First period {study.period:.3f} s. {study}")
    # Crashes and time-outs are tried again on resuming, so their checkpoint is worth keeping.
    if any(
        status in study.outcomes.status for status in (ffe.Status.CRASHED, ffe.Status.TIMED_OUT)
    ):
        print("To try the crashed and timed-out runs again, repeat the command with --overwrite.")
    else:
        checkpoint.unlink()
    return int(study.failed_runs > 0.01 * study.sample_counts.sum())
