"""The `ffe` command."""

from collections.abc import Sequence

from _jaxquake.dispatch import dispatch
from ffe.cli import fit, run, synthesize


def main(arguments: Sequence[str] | None = None) -> int:
    description = "Fragility surfaces for an earthquake followed by a fire."
    return dispatch("ffe", description, [run, fit, synthesize], arguments)
