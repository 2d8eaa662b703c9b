"""The programs that can analyse a realisation."""

from collections.abc import Callable
from contextlib import suppress

from ffe import workers
from ffe.opensees import library, sequence
from ffe.outcome import Outcome, Realisation, Status

Backend = Callable[[Realisation, float], Outcome]
DEFAULT_TIMEOUT = 600.0


def backend_named(name: str) -> Backend:
    """A function of a realisation and a time-out in s, which any executor may call."""
    if name != "opensees":
        raise ValueError(f"the only backend is 'opensees', got {name!r}")
    library.require()
    return _in_opensees


def _in_opensees(realisation: Realisation, timeout: float) -> Outcome:
    try:
        # A worker may be killed from outside, so a sample gets a second one.
        for _ in range(2):
            with suppress(workers.Crashed):
                return workers.call(sequence.analyse, realisation, timeout)
    except workers.TimedOut:
        return Outcome(Status.TIMED_OUT)
    return Outcome(Status.CRASHED)
