"""Finding a table's header among titles, and its columns among other spellings."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from jaxfrag.formats.numerals import is_number

type Row = tuple[int, list[Any]]
"""A line number, and cells that are text (empty for no value) or a workbook's numbers."""

HEAD_ROWS = 200
"""The header is sought among this many rows."""


def tidy(text: str) -> str:
    """One spelling of accents and of white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def heading_key(heading: Any) -> str:
    """Equal for `pga_g` and `PGA (g)`, but not for `PGA (%g)`."""
    return re.sub(r"[\s_()\[\]#-]+", " ", tidy(str(heading)).casefold()).strip()


def matches(cells: Sequence[Any], columns: Sequence[str]) -> int:
    """How many of `columns` these cells name."""
    keys = set(map(heading_key, filter(is_filled, cells)))
    return sum(heading_key(name) in keys for name in columns)


def usual_width(head: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def find_header(head: Sequence[Row], columns: Sequence[str]) -> Row:
    """The first of the rows that name most of `columns`, and then have most words."""
    head = [row for row in head if any(map(is_filled, row[1]))]
    if not head:
        raise ValueError("there is no table: the file is empty")

    def merit(row: Row) -> tuple[int, int]:
        words = sum(is_filled(cell) and not is_number(cell) for cell in row[1])
        return matches(row[1], columns), words

    return max(head, key=merit)


def positions(headings: Sequence[str], columns: Sequence[str]) -> dict[str, int]:
    found = {}
    for name in columns:
        places = [i for i, heading in enumerate(headings) if heading == name]
        places = places or [i for i, heading in enumerate(headings) if matches([heading], [name])]
        if len(places) > 1:
            raise ValueError(f"there are {len(places)} columns named {name!r}")
        if not places:
            named = [heading[:60] for heading in headings if heading]
            nearest = difflib.get_close_matches(name, named, n=20, cutoff=0)
            raise ValueError(f"there is no column {name!r}. The columns, nearest first: {nearest}")
        found[name] = places[0]
    return found
