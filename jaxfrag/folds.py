"""Cross-validation folds, each given as the count that it holds out of every row."""

import numpy as np

from jaxfrag.observations import Observations

LEAVE_ONE_OUT_BELOW = 25
MOST_CELLS = 200_000_000


def held_out_counts(
    observed: Observations, folds: int = 5, seed: int = 0, leave_one_out: bool = False
) -> np.ndarray:
    """`[folds, n]`. Folds are whole groups where there are five or more, else stratified by state.

    With `leave_one_out`, fewer than 25 structures are held out one at a time.
    """
    if folds < 2:
        raise ValueError(f"there must be at least 2 folds, not {folds}")
    random, count = np.random.default_rng(seed), observed.count
    if min(folds, observed.clusters or count.sum()) * len(count) > MOST_CELLS:
        raise ValueError(f"folds times rows is over the limit of {MOST_CELLS:,}: use fewer folds")
    if observed.clusters:
        sizes = np.bincount(observed.group_index, count)
        fold_of = np.zeros(len(sizes), int)
        filled = np.zeros(min(folds, int(np.count_nonzero(sizes))))
        for group in np.lexsort([random.random(len(sizes)), -sizes]):
            fold_of[group] = filled.argmin()
            filled[fold_of[group]] += sizes[group]
        return count * (fold_of[observed.group_index] == np.arange(len(filled))[:, None])
    total = int(np.ceil(count.sum()))
    folds = total if leave_one_out and total < LEAVE_ONE_OUT_BELOW else min(folds, total)
    # Deal the structures round the folds like cards, so that a row's count is shared out too.
    order = np.lexsort([random.random(len(count)), observed.state])
    dealt = np.r_[0.0, np.cumsum(count[order])]
    received = dealt // folds + np.clip(dealt % folds - np.arange(folds)[:, None], 0, 1)
    held = np.empty((folds, len(count)))
    held[:, order] = np.clip(np.diff(received), 0, count[order])
    return np.where(np.isclose(held, count), count, held)
