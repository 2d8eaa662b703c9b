"""Instruments: for time, for compilation, and for memory."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import jax
import psutil

_STAGES = {
    "/jax/core/compile/jaxpr_trace_duration": "trace_s",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "lower_s",
    "/jax/core/compile/backend_compile_duration": "backend_s",
}
_SECONDS_BETWEEN_LOOKS = 0.01


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = jax.block_until_ready(function())
    return time.perf_counter() - start, result


def covered_seconds(spans: Iterable[tuple[float, float]]) -> float:
    """The length of their union: traces nest, and threads compile side by side."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


@contextmanager
def compilation() -> Iterator[dict[str, Any]]:
    """What JAX compiles in this process. The figures are filled in on leaving."""
    spans: dict[str, list[tuple[float, float]]] = {stage: [] for stage in _STAGES.values()}

    def listen(event: str, start_time: float, end_time: float, **_: Any) -> None:
        if event in _STAGES:
            spans[_STAGES[event]].append((start_time, end_time))

    figures: dict[str, Any] = {}
    jax.monitoring.register_event_time_span_listener(listen)
    try:
        yield figures
    finally:
        jax.monitoring.unregister_event_time_span_listener(listen)
    figures |= {stage: covered_seconds(each) for stage, each in spans.items()}
    figures["compile_s"] = covered_seconds(span for each in spans.values() for span in each)
    figures["compilations"] = len(spans["backend_s"])


def logged_compilation(log: str) -> dict[str, Any]:
    """The same from what `JAX_LOG_COMPILES` prints, less tracing, whose nesting it hides."""
    lowered, built = (
        [float(each) for each in re.findall(rf"Finished {stage} .* in (\S+) sec", log)]
        for stage in ("jaxpr to MLIR module conversion", "XLA compilation of")
    )
    return {
        "lower_s": sum(lowered),
        "backend_s": sum(built),
        "compile_s": sum(lowered) + sum(built),
        "compilations": len(built) - log.count("Persistent compilation cache hit"),
    }


@contextmanager
def memory(pid: int | None = None) -> Iterator[dict[str, float]]:
    """A process's resident memory. It is sampled, because the system's peak cannot be reset."""
    process, done = psutil.Process(pid), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while not done.wait(_SECONDS_BETWEEN_LOOKS):
                seen.append(process.memory_info().rss)
            seen.append(process.memory_info().rss)

    figures: dict[str, float] = {}
    (watcher := threading.Thread(target=watch)).start()
    try:
        yield figures
    finally:
        done.set()
        watcher.join()
    figures |= {"peak_mb": max(seen) / 1e6, "added_mb": (max(seen) - seen[0]) / 1e6}


def device_peak() -> dict[str, float]:
    """The most that this process has held on an accelerator so far."""
    stats = jax.local_devices()[0].memory_stats() or {}
    return {"device_peak_mb": stats["peak_bytes_in_use"] / 1e6} if stats else {}
