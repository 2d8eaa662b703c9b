"""The programs that can analyse realisations."""

import warnings
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import jax

from ffe import workers
from ffe.mesh import Mesh
from ffe.opensees import library, sequence
from ffe.outcome import Outcome, Realisation, Status
from jaxmlper.engine.batching import available_cores
from jaxmlper.engine.compiling import device_number

DEFAULT_BACKEND, DEFAULT_TIMEOUT = "jax", 600.0
# A batch of this many elements in all keeps its lanes full, and takes a few seconds of a core.
_ELEMENTS_AT_ONCE, _FEWEST_AT_ONCE, _ACCELERATOR_FACTOR = 25_000, 64, 27
# One thread prepares a batch while the device runs another.
_THREADS_PER_ACCELERATOR = 3
_batches = count()


class Backend(NamedTuple):
    """
    Attributes:
        analyse: Takes realisations of one frame and a time-out in s. Any executor may call it.
        batch_size: How many realisations of a mesh it is best given at once.
        workers: How many calls of `analyse` at a time keep the machine busy.
    """

    analyse: Callable[[Sequence[Realisation], float], list[Outcome]]
    batch_size: Callable[[Mesh], int]
    workers: int


def backend_named(name: str) -> Backend:
    if name == "jax":
        threads = _THREADS_PER_ACCELERATOR * jax.local_device_count()
        on_cpu = jax.default_backend() == "cpu"
        return Backend(_in_jax, _jax_batch_size, available_cores() if on_cpu else threads)
    if name != "opensees":
        raise ValueError(f"backend must be 'jax' or 'opensees', got {name!r}")
    library.require()
    return Backend(_in_opensees, lambda mesh: 1, available_cores())


def _in_jax(realisations: Sequence[Realisation], timeout: float) -> list[Outcome]:
    """It needs no time-out, because its iterations are bounded."""
    from ffe.native.sequence import analyse

    device_number.set(next(_batches))
    return analyse(realisations)


def _jax_batch_size(mesh: Mesh) -> int:
    runs = max(_ELEMENTS_AT_ONCE // max(len(mesh.elements), 50), _FEWEST_AT_ONCE)
    return runs if jax.default_backend() == "cpu" else runs * _ACCELERATOR_FACTOR


def _in_opensees(realisations: Sequence[Realisation], timeout: float) -> list[Outcome]:
    return [_in_a_worker(each, timeout) for each in realisations]


def _in_a_worker(realisation: Realisation, timeout: float) -> Outcome:
    # A worker may be killed from outside, so a sample gets a second one.
    for _ in range(2):
        try:
            outcome: Outcome = workers.call(sequence.analyse, realisation, timeout)
            return outcome
        except workers.TimedOut:
            return Outcome(Status.TIMED_OUT)
        except workers.Crashed as crash:
            last_words = str(crash)
    warnings.warn(f"a run crashed twice: {last_words}", stacklevel=1)
    return Outcome(Status.CRASHED)
