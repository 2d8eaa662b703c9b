"""Tables in CSV, text and Excel files, as people save them."""

from __future__ import annotations

import array
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from _jaxquake.reading import require_size
from jaxfrag.formats.delimited import text_rows
from jaxfrag.formats.headers import Row, is_filled, positions, tidy
from jaxfrag.formats.numerals import CellError, Numerals, is_number
from jaxfrag.formats.reading import ENCODING, MOST_BYTES, PathLike, located
from jaxfrag.formats.workbooks import sheet_rows
from jaxfrag.inputs import group_label

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 20_000_000
_CELLS_AT_ONCE = 2**16
_TOTAL = re.compile(r"\s*((grand )?total(s|e)?|sum|summe|gesamt)\b", re.IGNORECASE)


def read_table(
    path: PathLike,
    columns: Sequence[str] = (),
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    text: Sequence[str] | bool = (),
    others: bool = True,
) -> pd.DataFrame:
    """A table, indexed by the file's own "line" numbers, or "row" numbers for Excel.

    Columns of numbers become floats, and the rest stay text, as do labels such as 007. Only an
    empty cell is missing. Empty rows, titles above the header and unnamed columns are left out.

    Args:
        columns: those that the table must have. They identify the header, match it in any letter
            case, and come back spelt as given.
        sheet: a name, or a position from 0. By default, the only sheet that has `columns`.
        decimal: "." or ",", for a file whose own numbers leave that open.
        text: columns to keep as written, or True for all.
        others: whether to read the other columns too.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    columns = [columns] if isinstance(columns, str) else [*dict.fromkeys(map(str, columns))]
    with located(path), _rows(Path(path), columns, sheet) as (head, below, separator):
        import pandas as pd

        line = "line" if separator else "row"
        places = _places(head, columns, others or not columns, line)
        numbers, cells, last = _gathered(below, places, len(head[-1][1]))
        index = pd.Index(numbers, name=line)
        as_text = [*places] if text is True else [text] if isinstance(text, str) else text or ()
        values = _typed(cells, index, columns, as_text, decimal, separator)
        _refuse_totals(values, last, f"{line} {numbers[-1]}")
        series = {name: pd.Series(x, index, x.dtype) for name, x in values.items()}
        return pd.DataFrame(series, copy=False)


@contextmanager
def _rows(
    path: Path, columns: Sequence[str], sheet: str | int | None
) -> Iterator[tuple[list[Row], Iterator[Row], str]]:
    """The rows down to the header, those below it, and the separator: none for a workbook."""
    require_size(path, MOST_BYTES)
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        with sheet_rows(path, columns, sheet) as (head, below):
            yield head, below, ""
    elif suffix in (".xls", ".xlsb", ".ods", ".numbers", ".gz", ".zip", ".parquet"):
        raise ValueError(f"{suffix} files are not read. Save the table as .xlsx or .csv")
    elif sheet is not None:
        raise ValueError("sheet= is for .xlsx workbooks, and this is a text file")
    else:
        with path.open(encoding=ENCODING, newline="") as file:
            yield text_rows(file, columns)


def _places(head: list[Row], columns: Sequence[str], others: bool, line: str) -> dict[str, int]:
    """The position of each column to be read."""
    number, header = head[-1]
    headings = [tidy(str(cell)) for cell in header]
    with located(f"{line} {number}"):
        places = positions(headings, columns)
        if not columns and all(is_number(heading) for heading in headings if heading):
            raise ValueError("the table needs a header that names its columns")
        needed = [*places.values()] or [i for i, heading in enumerate(headings) if heading]
    taken = set(places.values())
    for place, heading in enumerate(headings if others else ()):
        if heading and place not in taken:
            places[f"{heading} (column {place + 1})" if heading in places else heading] = place
    for above, cells in head[:-1]:
        held = [cells[i] for i in needed if i < len(cells) and is_filled(cells[i])]
        as_full = sum(map(is_filled, cells)) > min(2, sum(map(bool, headings)) - 1)
        if as_full and len(held) == len(needed) and any(map(is_number, held)):
            raise ValueError(
                f"{line} {above} looks like data, but lies above the header in {line} {number}. "
                "Move it below, or remove it"
            )
    return dict(sorted(places.items(), key=lambda item: item[1]))


def _gathered(
    rows: Iterator[Row], places: dict[str, int], width: int
) -> tuple[np.ndarray, dict[str, tuple[np.ndarray, list[Any]]], list[Any]]:
    """Line numbers; each column as codes into its distinct cells; and the whole last row."""
    import pandas as pd

    numbers, blocks, wanted = array.array("q"), [], [*places.values()]
    while True:
        # One flat list, since a list per row would keep the garbage collector busy.
        block: list[Any] = []
        for number, last in itertools.islice(rows, max(_CELLS_AT_ONCE // width, 1)):
            numbers.append(number)
            block += last
        if not block:
            break
        if len(numbers) * len(places) > MOST_CELLS:
            raise ValueError(f"the table has more than the limit of {MOST_CELLS:,} cells")
        kept = np.fromiter(block, object).reshape(-1, width)[:, wanted]
        # Equal cells share one string, which keeps a long survey small.
        codes, distinct = pd.factorize(kept.ravel())
        blocks.append(distinct[codes].reshape(kept.shape))
    if not blocks:
        raise ValueError("there are no rows below the header")
    columns = {}
    for place, name in enumerate(places):
        codes, distinct = pd.factorize(np.concatenate([part[:, place] for part in blocks]))
        columns[name] = codes, [tidy(x) or None if isinstance(x, str) else x for x in distinct]
    return np.array(numbers), columns, last


def _typed(
    columns: dict[str, tuple[np.ndarray, list[Any]]],
    index: pd.Index,
    required: Sequence[str],
    text: Sequence[str],
    decimal: str | None,
    separator: str,
) -> dict[str, np.ndarray]:
    numerals = {}
    for name, (_, cells) in columns.items():
        # A required column with a stray word is still converted, for the error to name that word.
        enough = any if name in required else all
        if name not in text and enough(is_number(cell) for cell in cells if cell is not None):
            numerals[name] = Numerals(cells)
    proved = {mark for column in numerals.values() for mark in column.proofs}
    # Semicolons are the habit of countries that write decimal commas.
    likely = None if separator == ";" and not proved else "."
    if "," in proved:
        likely = "," if len(proved) == 1 else None
    typed = {}
    for name, (codes, cells) in columns.items():
        values = None
        if name in numerals and not numerals[name].are_identifiers:
            try:
                values = numerals[name].values(decimal or numerals[name].decimal_mark(likely))
            except CellError as error:
                if name in required or not required:
                    where = f"{index.name} {index[np.argmax(codes == cells.index(error.cell))]}"
                    raise ValueError(
                        f"{where}: the column {name!r} holds {error.cell!r}, {error}"
                    ) from None
        if values is None:
            values = np.array([None if x is None else group_label(x) for x in cells], object)
        typed[name] = values[codes]
    return typed


def _refuse_totals(columns: dict[str, np.ndarray], last: list[Any], where: str) -> None:
    if not any(isinstance(cell, str) and _TOTAL.match(cell) for cell in last):
        return
    for name, values in columns.items():
        if values.dtype == float and len(values) > 2 and values[-1] > np.nanmax(values[:-1]):
            total = np.nansum(values[:-1])
            if np.isclose(values[-1], total, rtol=0.01):
                raise ValueError(f"{where} holds the total of the column {name!r}. Remove it")
