"""Numbers as people write them: with a decimal point or comma, and with grouped thousands."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

_OTHER_MARK = {".": ",", ",": "."}
_PATTERNS = {
    mark: rf"[-+−]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    rf"|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+(?:[{mark}]\d*)?)"
    for mark, other in _OTHER_MARK.items()
}
_NUMBER = {mark: re.compile(pattern) for mark, pattern in _PATTERNS.items()}
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}−", ".-", f"{other} '’") for mark, other in _OTHER_MARK.items()
}
_EITHER_WAY = r"[-+−]?[1-9]\d{{0,2}}[{}]\d{{3}}$"
_NOT_PLAIN = re.compile(r"[^-+0-9.eE\n]")
_IDENTIFIER = re.compile(r"^(?:0\d+|\d{16,})$", re.MULTILINE)


def is_number(cell: Any) -> bool:
    if not isinstance(cell, str):
        return cell is not None
    return any(pattern.fullmatch(cell.strip()) for pattern in _NUMBER.values())


class CellError(ValueError):
    """A cell that cannot be read for certain."""

    def __init__(self, cell: str, fault: str) -> None:
        super().__init__(fault)
        self.cell = cell


class Numerals:
    """The distinct cells of one column: text without line breaks, or a workbook's numbers."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = cells
        self._text = "\n".join(cell for cell in cells if isinstance(cell, str))
        self._is_plain = not _NOT_PLAIN.search(self._text)
        # For each decimal mark, a cell that makes sense with no other.
        self.proofs = {
            mark: found
            for mark, pattern in _PATTERNS.items()
            if (mark == "." or not self._is_plain)
            and (found := self._find(rf"(?=.*[.,])(?!{_EITHER_WAY.format('.,')}){pattern}$"))
        }

    def _find(self, pattern: str) -> str | None:
        found = re.search("^" + pattern, self._text, re.MULTILINE)
        return found[0] if found else None

    @property
    def are_identifiers(self) -> bool:
        """Whether some cell, such as 007, would lose digits as a number."""
        return bool(_IDENTIFIER.search(self._text))

    def decimal_mark(self, likely: str | None) -> str:
        """The mark that this column proves, or else the `likely` one of its file."""
        if len(self.proofs) > 1:
            raise CellError(
                self.proofs[","], f"but also {self.proofs['.']!r}. Use one decimal mark throughout"
            )
        mark = next(iter(self.proofs), likely)
        # Even in a file of decimal points, 1,234 may be a slip rather than a thousand.
        if cell := self._find(_EITHER_WAY.format(_OTHER_MARK[mark] if mark else ".,")):
            raise CellError(
                cell,
                f"which may mean {cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}. "
                "Give the file's decimal mark, as decimal='.' or decimal=','",
            )
        return mark or "."

    def values(self, mark: str) -> np.ndarray:
        """Floats; or, where some cells are no numbers, objects with those cells as they were."""
        if self._is_plain and mark == ".":
            with contextlib.suppress(ValueError):
                return np.array(self.cells, float)
        matches, plain = _NUMBER[mark].fullmatch, _TO_PYTHON[mark]
        values = [
            float(cell.translate(plain)) if isinstance(cell, str) and matches(cell) else cell
            for cell in self.cells
        ]
        if (cell := self.proofs.get(_OTHER_MARK[mark])) is not None:
            raise CellError(cell, f"which is no number with decimal={mark!r}")
        return np.array(values, object if any(isinstance(x, str) for x in values) else float)
