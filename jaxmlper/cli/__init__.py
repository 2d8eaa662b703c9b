"""The `jaxmlper` command."""

from collections.abc import Sequence

from jaxmlper.cli import simulate, spectrum
from jaxmlper.cli.dispatch import dispatch


def main(arguments: Sequence[str] | None = None) -> int:
    description = "Earthquake response of buildings. All units are SI."
    return dispatch(
        "jaxmlper", description, {"simulate": simulate, "spectrum": spectrum}, arguments
    )
