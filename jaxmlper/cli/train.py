"""Train the MLPER network. The same command again resumes it."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields, replace
from pathlib import Path

from jaxmlper.cli import dataset


def add_options(parser: ArgumentParser) -> None:
    dataset.add_source(parser)
    parser.add_argument("--out", type=Path, default=Path("run"), help="folder (default: run)")
    parser.add_argument(
        "--save-every", type=int, default=500, metavar="STEPS", help="(default: 500)"
    )
    group = parser.add_argument_group("recipe", "Each option replaces the preset's value.")
    group.add_argument(
        "--preset",
        choices=["compact", "paper"],
        default="compact",
        help="the paper's has 284 million parameters and needs a GPU (default: compact)",
    )
    group.add_argument("--split", choices=["independent", "paper"], help="(default: independent)")
    length = group.add_mutually_exclusive_group()
    length.add_argument("--epochs", type=int)
    length.add_argument("--steps", type=int)
    group.add_argument("--batch-size", type=int, help="over all devices")
    group.add_argument("--learning-rate", type=float)
    group.add_argument(
        "--extreme-weight", type=float, help="extra weight on black and white pixels"
    )
    group.add_argument("--seed", type=int)
    group.add_argument("--anneal", action=BooleanOptionalAction, help="cosine learning rate")
    group.add_argument("--quantise", action=BooleanOptionalAction, help="8-bit images")
    group.add_argument(
        "--mixed-precision", action=BooleanOptionalAction, help="(default: on a GPU)"
    )
    group = parser.add_argument_group("several hosts", "Run on each, with a shared --out.")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    group.add_argument("--processes", type=int, help="how many")
    group.add_argument("--process-id", type=int, help="from 0")


def _join_hosts(options: Namespace) -> None:
    given = [options.coordinator, options.processes, options.process_id]
    if given == [None] * 3:
        return
    if None in given or not 0 <= options.process_id < options.processes:
        raise ValueError("give --coordinator, --processes and a --process-id below it, together")
    import jax

    # JAX would listen on every interface.
    address, count, rank = given
    jax.distributed.initialize(address, count, rank, coordinator_bind_address=address)


def run(options: Namespace) -> int:
    _join_hosts(options)
    from jaxmlper import mlper

    names = {field.name for field in fields(mlper.Recipe)}
    changes = {name: x for name, x in vars(options).items() if name in names and x is not None}
    recipe = (mlper.Recipe.compact if options.preset == "compact" else mlper.Recipe)(**changes)
    data = dataset.load_source(options)
    recipe = replace(
        recipe, architecture=replace(recipe.architecture, samples=data.catalogue.samples)
    )
    network = mlper.train(data, options.out, recipe, save_every=options.save_every)
    print(f"{options.out} holds a trained network of {network.parameter_count:,} parameters")
    return 0
