"""The process that measures one case. It appends a line of JSON for each call and size."""

import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from filelock import FileLock

from benchmarks import cases
from benchmarks.harness import meters
from benchmarks.harness.case import Call, Case, Command, Peer, Script

ROWS = "rows.jsonl"
# Warm rounds go on until there have been this many, or they have taken this long.
_MOST_ROUNDS, _ENOUGH_SECONDS = 5, 0.3

Row = dict[str, Any]


def best_time(function: Callable[[], Any], quiet: FileLock) -> Row:
    seconds: list[float] = []
    with quiet, meters.compilation() as compiled:
        while len(seconds) < _MOST_ROUNDS and sum(seconds) < _ENOUGH_SECONDS:
            seconds.append(meters.timed(function)[0])
    return {"warm_s": min(seconds), "warm_compilations": compiled["compilations"]}


def problem(error: Exception) -> Row:
    status = "unavailable" if isinstance(error, ModuleNotFoundError) else "failed"
    return {"status": status, "reason": "".join(traceback.format_exception_only(error)).strip()}


def measure_peer(peer: Peer, ours: Any, quiet: FileLock) -> Row:
    try:
        theirs, ours = np.asarray(peer.run(), float), np.asarray(peer.ours(ours), float)
        difference = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
        if not difference <= peer.tolerance:
            raise ValueError(f"the results differ by {difference:.2g}, over {peer.tolerance:g}")
        seconds = best_time(peer.run, quiet)["warm_s"] / peer.share
    except Exception as error:
        return problem(error)
    return {"status": "ok", "seconds": seconds, "difference": difference, "share": peer.share}


def measure_call(call: Call, size: str, quiet: FileLock, alone: bool) -> Row:
    start = time.process_time()
    with meters.memory() as held, meters.compilation() as compiled:
        seconds, result = meters.timed(call.run)
    row = {"cold_s": seconds, "cold_cpu_s": time.process_time() - start} | compiled | held
    # A long call that a smaller one went before, and that compiled nothing, was already warm.
    if alone and size == "large" and seconds > 1 and not compiled["compilations"]:
        row |= {"warm_s": seconds, "warm_compilations": 0}
    else:
        row |= best_time(call.run, quiet)
    row |= meters.device_peak()
    if call.peers and size != "large":
        row["peers"] = {peer.name: measure_peer(peer, result, quiet) for peer in call.peers}
    return row


def run_python(arguments: Sequence[str], **environment: str) -> Row:
    with tempfile.TemporaryDirectory(dir=".") as folder:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *(each.replace("{out}", f"{folder}/out") for each in arguments)],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        with meters.memory(process.pid) as held:
            printed, log = process.communicate()
            seconds = time.perf_counter() - start
    if process.returncode:
        last_words = (log.strip().splitlines() or [""])[-1]
        failure = ModuleNotFoundError if "No module named" in last_words else ChildProcessError
        raise failure(f"exit status {process.returncode}: {last_words}")
    figures = {"cold_s": seconds, "peak_mb": held["peak_mb"], "printed": printed}
    return figures | meters.logged_compilation(log)


def measure_command(command: Command, size: str, quiet: FileLock) -> Row:
    """The small size runs twice. Larger ones run once, with whatever the earlier runs cached."""
    row = run_python(command.arguments, JAX_LOG_COMPILES="1")
    del row["printed"]
    if size == "small":
        with quiet:
            second = run_python(command.arguments, JAX_LOG_COMPILES="1")
        row |= {"warm_s": second["cold_s"], "warm_compilations": second["compilations"]}
    return row


def measure(job: Call | Command | Script, size: str, quiet: FileLock, alone: bool) -> Row:
    match job:
        case Call():
            # Starting the backend is no part of a call.
            jax.devices()
            return measure_call(job, size, quiet, alone)
        case Command():
            return measure_command(job, size, quiet)
        case Script():
            with quiet:
                row = run_python(["-m", f"benchmarks.{job.name}"])
            return {key: row[key] for key in ("cold_s", "peak_mb", "printed")}


def rows_of(case: Case, size: str, quiet: FileLock, alone: bool) -> Iterator[Row]:
    try:
        for job in case.work(case.counts[size]):
            try:
                row = {"status": "ok"} | measure(job, size, quiet, alone)
            except Exception as error:
                row = problem(error)
            yield {"call": job.name} | row
    except Exception as error:
        yield {"call": "making the input"} | problem(error)


def main(name: str, lock: str, jobs: str, *sizes: str) -> None:
    warnings.simplefilter("ignore")
    case, quiet = cases.named(name), FileLock(lock)
    with Path(ROWS).open("a", buffering=1) as file:
        for size in sizes:
            for row in rows_of(case, size, quiet, alone=jobs == "1"):
                print(json.dumps({"size": size, "count": case.counts[size]} | row), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
