"""The rows of a text table, whatever separates its cells."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from jaxfrag.formats.headers import HEAD_ROWS, Row, find_header, matches, usual_width

MOST_LINE_LENGTH = 2**20
# In order of preference, since commas and spaces also occur within cells.
_SEPARATORS = "\t;,| "


def text_rows(file: TextIO, columns: Sequence[str]) -> tuple[list[Row], Iterator[Row], str]:
    """The rows down to the header, those below it, and the separator."""
    lines = _lines(file)
    first = list(itertools.islice(lines, HEAD_ROWS))
    declared = re.fullmatch(r'"?sep=(.)"?[,;\s]*', first[0], re.IGNORECASE) if first else None
    if declared:
        first[0] = ""
    heads = {mark: _head(first, mark) for mark in (declared[1] if declared else _SEPARATORS)}

    def merit(mark: str) -> tuple[int, int]:
        named = matches(find_header(heads[mark], columns)[1], columns)
        return named, 0 if mark == " " and not named and spaced else usual_width(heads[mark])[1]

    # Spaces separate only where they reveal a wanted column, or most lines have nothing else.
    spaced = 2 * sum(bool(re.search("[\t;,|]", line)) for line in first) > len(first)
    heads = {mark: head for mark, head in heads.items() if head} or {",": []}
    separator = max(heads, key=merit)
    head = heads[separator]
    header = find_header(head, columns)
    below = _body(itertools.chain(first[header[0] :], lines), separator, header)
    return head[: head.index(header) + 1], below, separator


def _lines(file: TextIO) -> Iterator[str]:
    for number in itertools.count(1):
        line = file.readline(MOST_LINE_LENGTH)
        if not line:
            return
        if len(line) == MOST_LINE_LENGTH:
            raise ValueError(f"line {number} reaches the limit of {MOST_LINE_LENGTH:,} characters")
        if "\0" in line:
            raise ValueError(f"line {number} holds a NUL character. Save the table as UTF-8 text")
        yield line


def _split(lines: Iterable[str], separator: str, strict: bool) -> Iterator[Row]:
    """Each row with the number of its last line, since a quoted cell can span several."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, cells) for cells in reader)


def _head(lines: Sequence[str], separator: str) -> list[Row]:
    head = []
    try:
        for row in _split((line.removeprefix("# ") for line in lines), separator, strict=False):
            if "".join(row[1]).strip():
                head.append(row)
    except csv.Error:
        pass  # The wrong separator can make a cell too long; with the right one, _body says so.
    return head


def _body(lines: Iterable[str], separator: str, header: Row) -> Iterator[Row]:
    """Rows that fill the header's width, each with the number of its first line."""
    offset, width = header[0], len(header[1])
    named = max(i for i, heading in enumerate(header[1]) if heading.strip()) + 1
    start, longer, ends_empty = offset + 1, None, False
    try:
        for end, cells in _split(lines, separator, strict=True):
            line, start = start, offset + end + 1
            if not "".join(cells).strip():
                continue
            if start > line + 1:
                _refuse_swallowed_rows(line, cells, separator)
            if len(cells) == width:
                ends_empty = ends_empty or not cells[-1]
            elif len(cells) < named or "".join(cells[named:]).strip():
                raise _ragged(line, cells, named)
            elif len(cells) > width:
                longer = longer or (line, cells)
            # A row that ends in an empty cell hides a split one, such as an unquoted 0,5.
            if longer and ends_empty and separator == ",":
                raise _ragged(*longer, width)
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
    except csv.Error as error:
        raise ValueError(
            f"line {start}: a quote is misplaced or never closed, or a cell is too long ({error})"
        ) from None


def _ragged(line: int, cells: list[str], width: int) -> ValueError:
    fix = (
        "Complete the row, or remove it if it holds no data"
        if len(cells) < width
        else "Put quotes around any cell that holds the separator"
    )
    shown = " | ".join(cells)[:80]
    return ValueError(
        f"line {line} has {len(cells)} cells ({shown!r}), but the header has {width}. {fix}"
    )


def _refuse_swallowed_rows(line: int, cells: list[str], separator: str) -> None:
    """Two lone quotes in one column, such as ditto marks, join the rows between into a cell."""
    for before, cell in enumerate(cells):
        counts = [part.count(separator) for part in re.split(r"\r\n?|\n", cell)]
        if len(counts) > 1 and (counts[0], counts[-1]) == (len(cells) - 1 - before, before):
            raise ValueError(f"line {line}: a lone quote in cell {before + 1} hides the next rows")
