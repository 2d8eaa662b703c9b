"""Checks of the project as a whole: imports, devices, the docs' code and the example."""

import ast
import re

import pytest

from tests.processes import ROOT, run_python

# A module may import from its own layer and from those before it.
LAYERS = ["arrays", "batches", "engine", "motions", "dynamics", "plot"]
LAYERS += ["files", "training", "mlper", "identify", "analysis"]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    allowed = {f"jaxmlper.{name}" for name in LAYERS[: LAYERS.index(layer) + 1]}
    paths = [*ROOT.glob(f"jaxmlper/{layer}.py"), *ROOT.glob(f"jaxmlper/{layer}/**/*.py")]
    assert paths
    for path in paths:
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", node.names[0].name)
                top = ".".join(module.split(".")[:2])
                assert not top.startswith("jaxmlper") or top in allowed, path


@pytest.mark.parametrize(
    "package, forbidden",
    [
        ("_jaxquake", "jaxfrag|jaxmlper|ffe"),
        ("jaxfrag", "jaxmlper|ffe"),
        ("jaxmlper", "jaxfrag|ffe"),
    ],
)
def test_packages_import_one_way(package, forbidden):
    for path in ROOT.glob(f"{package}/**/*.py"):
        source = path.read_text(encoding="utf-8")
        if path.parent.name == "analysis":
            source = re.sub(r"(from|import) jaxfrag", "", source)
        assert not re.search(rf"^\s*(from|import) ({forbidden})\b", source, re.MULTILINE), path


def test_importing_is_light_and_changes_no_global_state():
    script = """
import os, sys, jax
before = dict(os.environ), dict(jax.config.values)
import ffe, jaxfrag, jaxmlper
jaxmlper.simulate, jaxmlper.read_record, jaxmlper.response_spectrum
assert before[0] == os.environ and before[1].items() <= jax.config.values.items()
heavy = "diffrax flax grain matplotlib numpyro openseespy optax orbax pandas scipy sklearn"
print([name for name in heavy.split() if name in sys.modules])
"""
    assert run_python("-c", script).strip() == "[]"
