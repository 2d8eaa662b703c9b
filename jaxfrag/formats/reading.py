"""What the readers share: limits on size, errors that say where they lie, and names of states."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

type PathLike = str | os.PathLike[str]

MOST_BYTES = 256 * 2**20
ENCODING = "utf-8-sig"


@contextmanager
def located(place: object) -> Iterator[None]:
    """Start the message of any ValueError with `place`."""
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{place}: this is not UTF-8 text. Save it again as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def with_no_damage(limit_states: Sequence[str]) -> list[str] | None:
    """The names of all states from those of the damaged ones, if they tell the states apart."""
    names = ["none", *limit_states]
    distinct = {name.strip().lower() for name in names} - {""}
    return names if len(distinct) == len(names) else None
