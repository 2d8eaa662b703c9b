"""The `jaxmlper` command."""

from collections.abc import Sequence

from _jaxquake.dispatch import dispatch
from jaxmlper.cli import dataset, evaluate, predict, simulate, spectrum, train


def main(arguments: Sequence[str] | None = None) -> int:
    description = "Earthquake response of buildings. All units are SI."
    modules = [predict, simulate, spectrum, dataset, train, evaluate]
    return dispatch("jaxmlper", description, modules, arguments)
