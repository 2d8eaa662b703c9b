import ast
import json
import re
from importlib import import_module
from pathlib import Path

import jax
import numpy as np
import pytest
from filelock import FileLock

from benchmarks import cases
from benchmarks.__main__ import main
from benchmarks.harness import measuring, meters, report, results, running
from benchmarks.harness.case import Call, Peer, case

SOURCES = [path.read_text() for path in Path(cases.__file__).parent.glob("*.py")]
ALIASES = {"jaxmlper": "jm", "jaxmlper.mlper": "mlper", "jaxfrag": "jf", "ffe": "ffe"}
# Results, settings and base classes: they do no work but in the calls that take or return them.
EXEMPT = {
    "jaxmlper": "AbstractLaw Cycles Modes Prediction Pushover Requirement Response Spectrum Status",
    "jaxmlper.mlper": "Convolution Evaluation Signals",
    "jaxfrag": "Ensemble",
    "ffe": "Exposure Limit Outcome Phase Precision Solver Status Surface",
}


@pytest.mark.parametrize("package", ALIASES)
def test_every_public_call_has_a_case(package):
    nodes = (node for source in SOURCES for node in ast.walk(ast.parse(source)))
    used = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    module, missing = import_module(package), set()
    for name in module.__all__:
        member = getattr(module, name)
        is_error = isinstance(member, type) and issubclass(member, Exception)
        if callable(member) and not is_error and f"{ALIASES[package]}.{name}" not in used:
            missing.add(name)
    assert missing == set(EXEMPT[package].split())


@pytest.mark.parametrize("program", ["jaxmlper", "jaxfrag", "ffe"])
def test_every_subcommand_has_a_case(program, capsys):
    with pytest.raises(SystemExit):
        import_module(f"{program}.cli").main(["unknown"])
    offered = re.findall(r"\w+", capsys.readouterr().err.partition("choose from")[2])
    timed = re.findall(rf'command\(\s*f"{program} (\w+)', "".join(SOURCES))
    assert offered and set(offered) == set(timed)


def test_a_case_runs_to_a_file_and_is_not_run_again(tmp_path, capsys, monkeypatch):
    out = tmp_path / "results.json"
    arguments = ["dynamics.cycles", "--sizes", "small", "--out", str(out)]
    assert main(arguments) == 0
    saved, printed = json.loads(out.read_text()), capsys.readouterr().out
    row = saved["cases"]["dynamics.cycles"]["rows"][0]
    assert (row["call"], row["size"], row["status"]) == ("cyclic", "small", "ok")
    assert row["compilations"] > 0 and row["cold_s"] > row["compile_s"] > 0
    assert saved["versions"]["jax"] == jax.__version__

    setting = {key: saved[key] for key in ("hardware", "versions", "source_sha256")}
    monkeypatch.setattr(results, "setting", lambda: setting)
    assert main(arguments) == 0
    assert json.loads(out.read_text()) == saved and capsys.readouterr().out == printed

    setting["source_sha256"] = "other code"
    assert main(arguments) == 1
    assert "--overwrite" in capsys.readouterr().err and json.loads(out.read_text()) == saved


def test_a_case_past_its_limit_is_recorded_as_failed(tmp_path):
    result = running.run_case("dynamics.cycles", ["small"], tmp_path / "lock", 1, limit=0.01)
    assert result["status"] == "failed" and "limit" in result["reason"]


def test_trouble_stops_no_other_call_and_only_peers_that_agree_count(tmp_path):
    double = jax.jit(lambda x: 2 * x)

    @case(2, 3, "values")
    def work(count):
        yield Call("broken", lambda: 1 / 0)
        yield Call("absent", lambda: import_module("no_such_peer"))
        peers = [
            Peer("wrong", lambda: np.ones(count), np.asarray, 0.01),
            Peer("right", lambda: np.full(count, 2), np.asarray, 0.01),
        ]
        yield Call("double", lambda: double(np.ones(count)), peers)

    quiet = FileLock(tmp_path / "lock")
    broken, absent, row = measuring.rows_of(work, "usual", quiet, alone=True)
    assert (broken["status"], absent["status"]) == ("failed", "unavailable")
    assert (row["compilations"], row["warm_compilations"]) == (1, 0)
    report.add_ratios([row := row | {"size": "usual"}])
    assert row["peers"]["wrong"]["status"] == "failed" and row["fastest_peer"]["name"] == "right"


def test_nested_and_parallel_compilation_counts_once():
    assert meters.covered_seconds([(2, 3), (1, 5), (4, 6), (8, 9)]) == 6
