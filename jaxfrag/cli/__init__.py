"""The `jaxfrag` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from jaxfrag.cli import commands, options
from jaxfrag.fitting import FitWarning


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="jaxfrag", description="Fragility curves from a survey.")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    for run, extra in [
        (commands.fit, [options.add_fitting]),
        (commands.transfer, [options.add_sources, options.add_method]),
        (commands.compare, [options.add_sources, options.add_comparing]),
    ]:
        command = choices.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        for add in [options.add_survey, *extra, options.add_output]:
            add(command)
        command.set_defaults(run=run)
    given = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings():
            # The notes are printed with the model.
            warnings.simplefilter("ignore", FitWarning)
            given.run(given)
    except (ValueError, OSError) as error:
        print(f"jaxfrag: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
