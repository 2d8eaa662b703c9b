"""The rows of an Excel workbook."""

import itertools
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from _jaxquake.reading import require_unpacked_size
from jaxfrag.formats.headers import HEAD_ROWS, Row, find_header, is_filled, matches
from jaxfrag.formats.reading import MOST_BYTES

_MOST_ROWS = 2**20  # Excel's own limit.


@contextmanager
def sheet_rows(
    path: Path, columns: Sequence[str], sheet: str | int | None
) -> Iterator[tuple[list[Row], Iterator[Row]]]:
    """The rows down to the header, and those below it. A formula gives its last saved value."""
    import openpyxl

    try:
        require_unpacked_size(path, 2 * MOST_BYTES)
        with warnings.catch_warnings():
            # They concern styles and validation rules that saving would lose.
            warnings.filterwarnings("ignore", module="openpyxl")
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
                rows = _rows(_chosen(book.worksheets, columns, sheet))
                head = list(itertools.islice(rows, HEAD_ROWS))
                split = head.index(find_header(head, columns)) + 1
                width = len(head[split - 1][1])
                below = itertools.chain(head[split:], rows)
                yield head[:split], ((n, (cells + [""] * width)[:width]) for n, cells in below)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, EOFError) as error:
        raise ValueError(
            f"this is not a whole .xlsx workbook, or it has a password ({error})"
        ) from None


def _rows(sheet: Any) -> Iterator[Row]:
    # Some programs record the wrong extent, which would hide rows.
    sheet.reset_dimensions()
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _MOST_ROWS:
            raise ValueError(f"the sheet has more than {_MOST_ROWS:,} rows")
        cells = [x if type(x) in (int, float) else "" if x is None else str(x) for x in values]
        if any(map(is_filled, cells)):
            yield number, cells


def _chosen(sheets: Sequence[Any], columns: Sequence[str], wanted: str | int | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        for index, title in enumerate(titles):
            if wanted == index if isinstance(wanted, int) else matches([title], [wanted]):
                return sheets[titles.index(wanted) if wanted in titles else index]
        raise ValueError(f"there is no sheet {wanted!r} among {titles}")
    named = {}
    for sheet in sheets:
        if head := list(itertools.islice(_rows(sheet), HEAD_ROWS)):
            named[sheet.title] = matches(find_header(head, columns)[1], columns)
    best = [title for title, count in named.items() if count == max(named.values())]
    if not best:
        raise ValueError("there is no table: every sheet is empty")
    if len(best) > 1 and named[best[0]] == len(columns):
        raise ValueError(f"the sheets {best} could each be the table. Choose one with sheet=")
    return sheets[titles.index(best[0])]
