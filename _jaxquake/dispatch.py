"""Running one of a program's commands, with its errors as one line.

A command's module imports nothing heavy until it runs, so that `--help` answers at once.
"""

import argparse
import re
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from _jaxquake import compilations, interruption

# How XLA and Python's threads say that memory has run out.
_OUT_OF_MEMORY = re.compile("RESOURCE_EXHAUSTED|[A-Z_]+: .*Out of memory|can't start new thread")


def dispatch(
    program: str, description: str, modules: Sequence[ModuleType], arguments: Sequence[str] | None
) -> int:
    """Each module is a command of its name, with a docstring, `add_options` and `run`.

    With no `arguments` the process is the command, and gets its cache and its Ctrl-C.
    """
    parser = argparse.ArgumentParser(prog=program, description=description)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in modules:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_options(command)
        command.set_defaults(run=module.run, command=f"{program}-{name}")
    options = parser.parse_args(arguments)
    run, notice = vars(options).pop("run"), interruption.Notice(program)
    try:
        if arguments is None:
            interruption.end_promptly(notice)
            _show_warnings_as_lines(program)
            compilations.keep()
        return int(run(options))
    except KeyboardInterrupt:
        notice.give()
        return interruption.STATUS
    except (ValueError, OSError, FloatingPointError, ModuleNotFoundError) as error:
        # JAX raises some of XLA's errors as a ValueError.
        message = _out_of_memory(error) or str(error)
    except (MemoryError, RuntimeError) as error:
        if not (message := _out_of_memory(error)):
            raise
    print(f"{program}: {message}", file=sys.stderr)
    return 1


def _out_of_memory(error: Exception) -> str:
    if not (isinstance(error, MemoryError) or _OUT_OF_MEMORY.match(str(error))):
        return ""
    detail = str(error).partition("\n")[0][:200]
    return f"out of memory: give it less at a time, or more memory. {detail}".strip()


def _show_warnings_as_lines(program: str) -> None:
    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        print(f"{program}: warning: {message}", file=sys.stderr)

    warnings.showwarning = show
