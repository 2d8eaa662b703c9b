"""A network as plain arrays in nested dictionaries, and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
from flax import nnx


def glorot_uniform(key: jax.Array, shape: Sequence[int], dtype: Any = float) -> jax.Array:
    """As in `jax.nn`, but small layers draw from one shape: each new one compiles for a second."""
    size = math.prod(shape)
    limit = math.sqrt(6 / (size / shape[-1] + size / shape[-2]))
    drawn = jax.random.uniform(key, (max(size, 1 << 17),), dtype, -limit, limit)
    return drawn[:size].reshape(shape)


def _is_key(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


class Skeleton[Network: nnx.Module]:
    """The structure of what `build` returns, found without allocating it."""

    def __init__(self, build: Callable[[], Network]) -> None:
        self.build = build
        abstract = nnx.eval_shape(build)
        self._graph, self._state = nnx.split(abstract)
        self.shapes = jax.eval_shape(
            lambda state: self.arrays(nnx.merge(self._graph, state)), self._state
        )

    @staticmethod
    def arrays(network: Network) -> dict[str, Any]:
        """The trained `parameters`, and the `statistics` and random keys that are not."""
        states = nnx.state(network, nnx.Param, ...)
        arrays = dict(zip(("parameters", "statistics"), map(nnx.to_pure_dict, states), strict=True))
        return jax.tree.map(lambda x: jax.random.key_data(x) if _is_key(x) else x, arrays)

    def network(self, arrays: dict[str, Any]) -> Network:
        state = jax.tree.map(lambda x: x, self._state)
        for part in arrays.values():
            nnx.replace_by_pure_dict(state, part)
        state = jax.tree.map(
            lambda x, like: jax.random.wrap_key_data(x) if _is_key(like) else x, state, self._state
        )
        return nnx.merge(self._graph, state)


def named(tree: Any) -> dict[str, Any]:
    """Arrays by their paths, so that what is stored does not depend on any library's classes."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): array
        for path, array in jax.tree.leaves_with_path(tree)
    }
