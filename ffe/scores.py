"""How closely one grid of probabilities follows another."""

from __future__ import annotations

from typing import Any, NamedTuple

from jaxmlper.arrays import namespace


class Scores(NamedTuple):
    """R², and the root-mean-square, mean and worst absolute errors."""

    r2: Any
    rmse: Any
    mae: Any
    worst: Any

    def __str__(self) -> str:
        return "R² {:.4f}, RMSE {:.4f}, MAE {:.4f}, worst {:.4f}".format(*self)


def score(predicted: Any, observed: Any) -> Scores:
    """Score predicted probabilities against observed ones of the same shape.

    R² is NaN if the observed values are all the same.

    >>> print(f"{score([0.1, 0.9], [0.0, 1.0]).rmse:.2f}")
    0.10
    """
    xp = namespace(predicted, observed)
    predicted, observed = xp.asarray(predicted), xp.asarray(observed)
    if predicted.shape != observed.shape or not observed.size:
        raise ValueError(f"cannot score shape {predicted.shape} against {observed.shape}")
    error, variance = xp.abs(predicted - observed), observed.var()
    square = xp.mean(error**2)
    varies = observed.max() > observed.min()
    r2 = xp.where(varies, 1 - square / xp.where(varies, variance, 1), xp.nan)
    return Scores(r2[()], xp.sqrt(square), error.mean(), error.max())
