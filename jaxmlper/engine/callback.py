"""Calling NumPy code from a compiled program without losing float64."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.interpreters import mlir


def lower_callback(context: Any, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Lower a primitive to `function`, which takes and returns flat NumPy arrays.

    `jax.enable_x64` does not reach the thread that calls back, where JAX would cut results to
    float32. So wide ones travel as pairs of 32-bit words.
    """
    wanted = context.avals_out
    sent = [
        jax.core.ShapedArray((*x.shape, 2), np.uint32) if x.dtype.itemsize == 8 else x
        for x in wanted
    ]

    def send(*arrays: np.ndarray) -> list[np.ndarray]:
        results = zip(function(*arrays), sent, strict=True)
        return [x.view(aval.dtype).reshape(aval.shape) for x, aval in results]

    def receive(*arrays: jax.Array) -> list[jax.Array]:
        pairs = zip(arrays, wanted, strict=True)
        return [
            x if x.dtype == to.dtype else lax.bitcast_convert_type(x, to.dtype) for x, to in pairs
        ]

    words, _, _ = mlir.emit_python_callback(
        context.replace(avals_out=sent),
        send,
        None,
        list(operands),
        context.avals_in,
        sent,
        has_side_effect=False,
        returns_token=False,
    )
    return mlir.lower_fun(receive)(context.replace(avals_in=sent), *words)
