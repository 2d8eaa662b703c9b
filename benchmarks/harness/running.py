"""Giving each case a new process, with empty caches and a time limit."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import matplotlib
import psutil

from benchmarks import cases
from benchmarks.harness import measuring

ROOT = Path(__file__).parents[2]


def child_environment(folder: Path | str) -> dict[str, str]:
    kept = {name: x for name, x in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    return kept | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), kept.get("PYTHONPATH")])),
        "XDG_CACHE_HOME": str(Path(folder, "cache")),
        # Matplotlib lists the fonts once for a user, not once for a run.
        "MPLCONFIGDIR": matplotlib.get_cachedir(),
        "MPLBACKEND": "agg",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


def _trouble(arguments: Sequence[str], folder: Path, limit: float | None) -> str | None:
    """Run the measuring process, and say why if it did not finish."""
    with (folder / "log").open("w+") as log:
        process = psutil.Popen(
            [sys.executable, "-m", measuring.__name__, *arguments],
            cwd=folder,
            env=child_environment(folder),
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        try:
            status = process.wait(limit)
        except psutil.TimeoutExpired:
            for each in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()
            return f"it passed the limit of {limit:g} s"
        log.seek(0)
        return f"exit status {status}: {log.read()[-500:].strip()}" if status else None


def run_case(
    name: str, sizes: Sequence[str], lock: Path, jobs: int, limit: float
) -> dict[str, Any]:
    case, start = cases.named(name), time.perf_counter()
    about = {"unit": case.unit, "sizes": list(sizes), "jobs": jobs}
    if missing := [module for module in case.needs if not find_spec(module)]:
        reason = f"it needs {', '.join(missing)}"
        return about | {"status": "unavailable", "reason": reason, "seconds": 0, "rows": []}
    with tempfile.TemporaryDirectory() as folder:
        (written := Path(folder, measuring.ROWS)).touch()
        arguments = [name, str(lock), str(jobs), *sizes]
        reason = _trouble(arguments, Path(folder), None if case.on_request else limit)
        rows = [json.loads(line) for line in written.read_text().splitlines()]
    failed = reason or any(row["status"] == "failed" for row in rows)
    status = {"status": "failed" if failed else "ok", "reason": reason}
    return about | status | {"seconds": time.perf_counter() - start, "rows": rows}


def run_cases(
    sizes: dict[str, list[str]], jobs: int, limit: float
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each named case at its sizes, as it finishes."""
    with tempfile.TemporaryDirectory() as folder:
        pool, lock = ThreadPoolExecutor(jobs), Path(folder, "quiet.lock")
        try:
            names = {pool.submit(run_case, x, sizes[x], lock, jobs, limit): x for x in sizes}
            for future in as_completed(names):
                yield names[future], future.result()
        finally:
            pool.shutdown(cancel_futures=True)
