"""One substep and its reverse, cut down to the parts of the state that a gradient needs.

XLA does not find dead values inside nested loops, so they are found here, from the traced step.
A state is a dictionary of named leaves, from which any can be left out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.interpreters.partial_eval import dce_jaxpr

from jaxmlper.engine.kernels import like
from jaxmlper.engine.marching import Stepper, take_substep

type Named = dict[str, Any]


class Varies(NamedTuple):
    """Which of the stepper's leaves, the first state's leaves and the ground are differentiated."""

    stepper: Any
    state: Any
    ground: bool


class PrunedStep:
    """Besides the state's leaves, inputs and cotangents are named "stepper" and "target".

    Attributes:
        repeated: The leaves that have to be computed again.
        taped: Those of them that the reverse reads.
        carried: Those of them that have cotangents.
    """

    def __init__(
        self, stepper: Stepper, state: Any, varies: Varies, state_bar: Any, seen_bar: Any
    ) -> None:
        self._varied, self._fixed = eqx.partition(stepper, varies.stepper)
        self._structure: Any = jax.tree.structure(state)
        self._names = [f"state {index}" for index in range(len(jax.tree.leaves(state)))]
        self._seen = seen_bar
        self.zeros = jax.tree.map(jnp.zeros_like, self.named(state))
        self._ground = {"target"} if varies.ground else set()

        target = jnp.zeros_like(jax.tree.leaves(state)[0], shape=stepper.substeps.shape)
        example = self.zeros | {"stepper": self._varied, "target": target}
        when = target > 0, stepper.substeps[0]
        sources = _used_keys(self.advance, example, *when)
        seeds = set(self.named(state_bar)) | _all_used_keys(self._observe, example)
        moved = {key for key, flag in self.named(varies.state).items() if flag}
        origins = {"stepper"} | self._ground | moved
        self.repeated = _upstream(seeds, sources) & set(self.zeros)
        self.carried = {key for key in self.repeated if _upstream({key}, sources) & origins}
        read = _all_used_keys(self.advance_back, example, only(self.zeros, self.carried), *when)
        self.taped = self.repeated & (read | _all_used_keys(self.observe_back, example, seen_bar))

    def named(self, state: Any) -> Named:
        leaves = self._structure.flatten_up_to(state)
        return {key: x for key, x in zip(self._names, leaves, strict=True) if x is not None}

    def unnamed(self, named: Named) -> Any:
        return self._structure.unflatten(map(named.get, self._names))

    def _parts(self, inputs: Named) -> tuple[Stepper, Any]:
        stepper = eqx.combine(inputs.get("stepper", self._varied), self._fixed)
        return stepper, self.unnamed(self.zeros | inputs)

    def advance(self, inputs: Named, live: Array, left: Array) -> Named:
        return self.named(take_substep(*self._parts(inputs), inputs["target"], live, left))

    def _observe(self, inputs: Named) -> Any:
        stepper, state = self._parts(inputs)
        return like(stepper.observe(state), self._seen)

    def _pull_back(self, function: Any, inputs: Named, keys: set[str], bar: Any) -> Named:
        free = {"stepper": self._varied} | only(self.zeros | inputs, keys)
        return jax.vjp(lambda free: function(inputs | free), free)[1](bar)[0]

    def advance_back(self, inputs: Named, state_bar: Named, live: Array, left: Array) -> Named:
        def advance(inputs: Named) -> Named:
            return only(self.advance(inputs, live, left), self.carried)

        return self._pull_back(advance, inputs, self.carried | self._ground, state_bar)

    def observe_back(self, state: Named, seen_bar: Any) -> Named:
        return self._pull_back(self._observe, state, self.carried, seen_bar)


def only(named: Named, keys: set[str]) -> Named:
    return {key: value for key, value in named.items() if key in keys}


def _used_keys(function: Callable[..., Any], inputs: Named, *others: Any) -> Any:
    """For each leaf of `function(inputs, *others)`, the set of keys of `inputs` behind it."""
    traced, outputs = jax.make_jaxpr(function, return_shape=True)(inputs, *others)
    keys = [path[0].key for path, _ in jax.tree.leaves_with_path(inputs)]
    count = len(traced.jaxpr.outvars)

    def behind(output: int) -> set[str]:
        _, used = dce_jaxpr(traced.jaxpr, [index == output for index in range(count)])
        return {key for key, is_used in zip(keys, used, strict=False) if is_used}

    return jax.tree.unflatten(jax.tree.structure(outputs), map(behind, range(count)))


def _all_used_keys(function: Callable[..., Any], inputs: Named, *others: Any) -> set[str]:
    return set().union(*jax.tree.leaves(_used_keys(function, inputs, *others)))


def _upstream(keys: set[str], sources: dict[str, set[str]]) -> set[str]:
    """The keys, and all that they come to depend on as the step is repeated."""
    wider = keys.union(*(sources.get(key, ()) for key in keys))
    return keys if wider == keys else _upstream(wider, sources)
