"""The `jaxfrag` command."""

from collections.abc import Sequence

from _jaxquake.dispatch import dispatch
from jaxfrag.cli import compare, fit, transfer


def main(arguments: Sequence[str] | None = None) -> int:
    description = "Fragility curves from a survey."
    return dispatch("jaxfrag", description, [fit, transfer, compare], arguments)
