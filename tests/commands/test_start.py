"""What a command or an import does before any work."""

import importlib

import pytest

from tests.processes import run_python

COMMANDS = {
    "jaxmlper": ["predict", "simulate", "spectrum", "dataset", "train", "evaluate"],
    "jaxfrag": ["fit", "transfer", "compare"],
    "ffe": ["run", "fit", "synthesize"],
}


@pytest.mark.parametrize("program", COMMANDS)
def test_help_needs_no_jax(program):
    script = f"""
import contextlib, runpy, sys
for command in [[], *([name] for name in {COMMANDS[program]})]:
    sys.argv = ["{program}", *command, "--help"]
    with contextlib.suppress(SystemExit):
        runpy.run_module("{program}", run_name="__main__")
assert not {{"jax", "scipy", "pandas", "matplotlib"}} & set(sys.modules)
"""
    printed = run_python("-c", script)
    assert all(f"usage: {program} {name} " in printed for name in COMMANDS[program])


def test_the_choices_in_the_help_are_the_librarys():
    from ffe import families, fire, fitting, limits
    from ffe.cli import fit, grids
    from jaxmlper.cli import records
    from jaxmlper.motions.formats import collection

    offered = fit.FAMILIES, fit.LOSSES, grids.FIRES, grids.DAMAGE_STATES, records.COMPONENTS
    known = families.FAMILIES, fitting.LOSSES, fire.FIRES, limits.DAMAGE_STATES
    assert offered == tuple(map(tuple, (*known, collection.COMPONENTS)))


@pytest.mark.parametrize("name", ["ffe", "jaxfrag"])
def test_lazy_names_are_listed_and_none_is_hidden_by_a_module(name):
    package, imported = importlib.import_module(name), {}
    exec(f"from {name} import *", imported)
    assert set(package.__all__) <= set(dir(package)) & set(imported)
    assert all(callable(imported[public]) for public in package.__all__)
