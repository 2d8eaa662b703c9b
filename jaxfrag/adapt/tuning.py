"""Choosing among penalties by cross-validation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxfrag.arrays import not_negative, positive
from jaxfrag.folds import held_out_counts
from jaxfrag.forms import Form
from jaxfrag.likelihood import Rows, padded
from jaxfrag.observations import Observations
from jaxfrag.priors import AbstractPenalty
from jaxfrag.scores import weighted_f1
from jaxfrag.solve import solve_many


class Validated(NamedTuple):
    """Of each candidate, as means over the held-out structures."""

    log_loss: np.ndarray
    f1: np.ndarray


def grid(values: Any, name: str, zero_allowed: bool = False) -> list[float]:
    """One value, or several to choose among."""
    found = np.ravel((not_negative if zero_allowed else positive)(values, name)).tolist()
    if not 1 <= len(found) <= 50:
        raise ValueError(f"{name} must be one number, or up to 50 to choose among")
    return found


def cross_validated(
    form: Form,
    rows: Rows,
    observed: Observations,
    candidates: Sequence[AbstractPenalty],
    start: np.ndarray,
    folds: int,
    seed: int,
) -> Validated:
    held = padded(held_out_counts(observed, folds, seed, leave_one_out=True).T, len(rows.state)).T

    def problem(index: int) -> Any:
        candidate, fold = divmod(index, len(held))
        return rows.count - held[fold], held[fold], candidates[candidate], start

    found, (loss, confusion) = solve_many(form, rows, len(candidates) * len(held), problem)
    loss = np.where(found.converged, loss, np.inf).reshape(len(candidates), -1).sum(1)
    confusion = confusion.reshape(len(candidates), len(held), form.k + 1, -1).sum(1)
    return Validated(loss / held.sum(), np.array([weighted_f1(each) for each in confusion]))
