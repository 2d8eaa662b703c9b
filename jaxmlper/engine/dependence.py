"""Which inputs of a traced function its outputs really use."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import jax
from jax.interpreters.partial_eval import dce_jaxpr


def used_keys(function: Callable[..., Any], inputs: dict[Any, Any], *others: Any) -> Any:
    """For each leaf of `function(inputs, *others)`, the set of keys of `inputs` behind it."""
    traced, outputs = jax.make_jaxpr(function, return_shape=True)(inputs, *others)
    keys = [path[0].key for path, _ in jax.tree.leaves_with_path(inputs)]
    count = len(traced.jaxpr.outvars)

    def behind(output: int) -> set[Any]:
        _, used = dce_jaxpr(traced.jaxpr, [index == output for index in range(count)])
        return {key for key, is_used in zip(keys, used, strict=False) if is_used}

    return jax.tree.unflatten(jax.tree.structure(outputs), map(behind, range(count)))


def all_used_keys(function: Callable[..., Any], inputs: dict[Any, Any], *others: Any) -> set[Any]:
    return set().union(*jax.tree.leaves(used_keys(function, inputs, *others)))


def upstream(keys: set[Any], sources: Mapping[Hashable, set[Any]]) -> set[Any]:
    """The keys, and all that they come to depend on as a step is repeated."""
    wider = keys.union(*(sources.get(key, ()) for key in keys))
    return keys if wider == keys else upstream(wider, sources)
