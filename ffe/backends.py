"""The programs that can analyse a realisation."""

import warnings
from collections.abc import Callable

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
