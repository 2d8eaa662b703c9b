"""Damage states as surveys give them: numbers, names, grades or yes and no."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxfrag.arrays import (
    Array,
    is_traced,
    numbers,
    require,
)
from jaxfrag.names import MOST_STATES

_HAZUS_STATES = ("none", "slight", "moderate", "extensive", "complete")


def checked_states(
    state: Any, n_states: int | None, names: Sequence[str] | None
) -> tuple[Array, int | None, Sequence[str] | None]:
    """Whole-numbered states; and their number and names, where those are declared."""
    categories: Any = getattr(state, "dtype", None)
    if getattr(categories, "ordered", False) and names is None:
        names = [*categories.categories] if categories.categories.dtype.kind not in "iuf" else None
    if not is_traced(state) and np.asarray(state).dtype.kind in "OUS":
        state, names = _numbered(np.asarray(state, object), names)
    if n_states is None and names is not None:
        n_states = len(names)
    n_states = None if n_states is None else operator.index(n_states)
    state = numbers(state, "state")
    if is_traced(state) and n_states is None:
        raise ValueError("traced states need n_states=")
    top = max(n_states or MOST_STATES, 2) - 1
    known = (state >= 0) & (state <= top) & (state == state.round())
    require("state", state, known, f"be a whole number from 0 to {top}")
    return state.astype(int), n_states, names


def _numbered(
    state: np.ndarray, names: Sequence[str] | None
) -> tuple[np.ndarray, Sequence[str] | None]:
    import pandas as pd

    codes, uniques = pd.factorize(state.ravel())
    words = [str(word).strip().lower() for word in uniques]
    if names is None and set(words) & set(_HAZUS_STATES[1:]):
        names = _HAZUS_STATES
    known = {str(name).strip().lower(): number for number, name in enumerate(names or ())}
    if names is None and set(words) & {"true", "false", "yes", "no"}:
        known = {"false": 0, "true": 1, "no": 0, "yes": 1}
    # "D3" beside the names D1 to D5 is not state 3, so a prefix counts only without names.
    prefix = "" if known else r"(?:(?:ds|dg|d|grade)[ _-]?)?"
    numeric = [re.fullmatch(prefix + r"(\d+)(?:\.0*)?", word) for word in words]
    if any(name.isdigit() for name in known):
        numeric = [None] * len(words)
    values = [
        known.get(word, float(found[1]) if found else np.nan)
        for word, found in zip(words, numeric, strict=True)
    ]
    numbered = np.array([*values, np.nan])[codes].reshape(state.shape)
    wording = f"be one of {list(names)}" if names else "be a number, or listed in state_names"
    require("state", state, ~np.isnan(numbered), wording)
    return numbered, names
