"""Text in a CSV cell, kept from running as a spreadsheet's formula."""

import re

_FORMULA = re.compile(r"'*[=+@\t\r-]")


def inert(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def as_written(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text
