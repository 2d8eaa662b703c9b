"""Compiled calls that threads and callbacks can make, whatever their caller has set in JAX."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from typing import Any

import jax
from jaxlib import xla_client

# XLA keeps to 256 bits unless told that wider vectors, where there are any, are welcome.
_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
# Which of `local_devices()` takes this thread's calls, counting round.
device_number = ContextVar("device_number", default=0)


_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


@contextmanager
def stoppable_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose jobs end at their next `call_compiled` once it is left, as by Ctrl-C."""
    stop = threading.Event()
    pool = ThreadPoolExecutor(count, initializer=_stop.set, initargs=(stop,))
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def in_plain_context(x64: bool, device: Any, function: Callable[[], Any]) -> Any:
    """Call in a new thread, so that no mesh or other setting of the caller's is cached."""

    def call() -> Any:
        with jax.enable_x64(x64), jax.default_device(device):
            return function()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


@cache
def private_cpu() -> Any:
    """A synchronous runtime with a thread pool of its own.

    A callback occupies a thread of JAX's pool, so sending its work to that pool could deadlock.
    """
    client: Any = xla_client.make_cpu_client(asynchronous=False)
    return client.local_devices()[0]


def local_devices() -> list[Any]:
    found = jax.local_devices()
    return [private_cpu()] if len(found) == 1 and found[0].platform == "cpu" else found


class _Program:
    """Compiled by the first thread that needs it, while the others wait."""

    def __init__(self) -> None:
        self.lock, self.compiled = threading.Lock(), None


_program = lru_cache(maxsize=256)(lambda *key: _Program())
_finding = threading.Lock()


def compiled(trace: Callable[..., Any], key: tuple[Any, ...], x64: bool, device: Any) -> Any:
    """What `trace(*key)` returns, compiled once for this precision and device."""
    with _finding:
        program = _program(trace, key, x64, device)
    with program.lock:
        if program.compiled is None:
            options = _CPU_OPTIONS if device.platform == "cpu" else None
            program.compiled = in_plain_context(
                x64, device, lambda: trace(*key).lower().compile(options)
            )
    return program.compiled


def current_device() -> Any:
    with _finding:
        devices = local_devices()
    return devices[device_number.get() % len(devices)]


def _trace(function: Callable[..., Any], static: Any, tree: Any, shapes: Any) -> Any:
    given = jax.tree.unflatten(tree, [jax.ShapeDtypeStruct(*each) for each in shapes])
    return jax.jit(partial(function, static)).trace(*given)


def call_compiled(function: Callable[..., Any], static: Any, *arrays: Any) -> Any:
    """`function(static, *arrays)`, with float64 allowed, compiled once for each set of shapes."""
    if (stop := _stop.get()) and stop.is_set():
        raise CancelledError
    leaves, tree = jax.tree.flatten(arrays)
    shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    program = compiled(_trace, (function, static, tree, shapes), True, current_device())
    with jax.enable_x64(True), jax.disable_jit(False):
        return program(*arrays)
