"""The `jaxmlper` command."""

import argparse
import sys
from collections.abc import Sequence

from jaxmlper.cli import simulate, spectrum


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="jaxmlper", description="Earthquake response of buildings. All units are SI."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in {"simulate": simulate, "spectrum": spectrum}.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_options(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except (ValueError, OSError) as error:
        print(f"jaxmlper: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
