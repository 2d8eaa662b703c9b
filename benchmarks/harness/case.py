"""What a case is made of. A case is a generator: given a size, it yields the things to time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

SIZES = ("small", "usual", "large")


class Peer(NamedTuple):
    """Another tool on the same job. Its time counts only if the two results agree.

    Attributes:
        ours: Picks from our result what `run` returns.
        tolerance: Of the relative L2 difference between the two.
        share: The part of the job that `run` does, for tools too slow to do it all.
    """

    name: str
    run: Callable[[], Any]
    ours: Callable[[Any], Any]
    tolerance: float
    share: float = 1.0


class Call(NamedTuple):
    """A function to time in the case's own process."""

    name: str
    run: Callable[[], Any]
    peers: Sequence[Peer] = ()


class Command(NamedTuple):
    """Python's arguments, to time in new processes. Each gets a new folder in place of `{out}`."""

    name: str
    arguments: Sequence[str]


class Script(NamedTuple):
    """A module of `benchmarks` that prints its own tables. It runs once."""

    name: str


Work = Iterator[Call | Command | Script]


class Case(NamedTuple):
    """One process, which takes the sizes from small to large.

    Attributes:
        counts: The number that `work` is given at each size.
        unit: What that number counts.
        needs: Optional modules, without which the case is unavailable.
        on_request: It is too long to run unless a pattern asks for it.
    """

    work: Callable[[int], Work]
    counts: dict[str, int]
    unit: str = ""
    needs: Sequence[str] = ()
    on_request: bool = False


def case(
    small: int, usual: int, unit: str, needs: Sequence[str] = ()
) -> Callable[[Callable[[int], Work]], Case]:
    """Declare a case. Its large size is ten times the usual one."""
    counts = dict(zip(SIZES, (small, usual, 10 * usual), strict=True))
    return lambda work: Case(work, counts, unit, needs)


def sizeless(work: Callable[[], Work], on_request: bool = False) -> Case:
    """Declare a case that has no input to grow."""
    return Case(lambda _: work(), {"small": 1}, on_request=on_request)


def script(name: str) -> Case:
    return sizeless(lambda: iter([Script(name)]), on_request=True)
