"""The `ffe` command."""

from collections.abc import Sequence

from ffe.cli import fit, run, synthesize
from jaxmlper.cli.dispatch import dispatch


def main(arguments: Sequence[str] | None = None) -> int:
    description = "Fragility surfaces for an earthquake followed by a fire."
    return dispatch(
        "ffe", description, {"run": run, "fit": fit, "synthesize": synthesize}, arguments
    )
