"""The time loop over one chunk of runs."""

from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.engine.kernels import as_one_kernel, empty_rows, lanes_first, with_row
from jaxmlper.engine.linear import computed_once

# The reverse pass holds the states of at least one sample's substeps.
MAX_SUBSTEPS = 1000
# Samples between checkpoints, and between tests of whether free vibration has settled.
SEGMENT = 128
MAX_FREE_SAMPLES = 1024 * SEGMENT
# One cache line, which also keeps the lanes' histories from competing for the same cache set.
_SPARE_SAMPLES = 16


class Stepper(eqx.Module):
    """The constants and equations of a chunk. Its state is a pytree of floats, lanes last."""

    substeps: Array

    settles: ClassVar[bool] = False

    @abstractmethod
    def most_substeps(self) -> Any:
        """The most that any lane takes: a Python integer if known, which compiles better."""

    @abstractmethod
    def substep(self, state: Any, target: Array, share: Array, active: Array) -> Any:
        """Advance one substep, in which the ground goes `share` of its way to `target`.

        `active` is 1 or 0. Lanes with 0 stay where they are.
        """

    @abstractmethod
    def running(self, state: Any) -> Array:
        """Which lanes may go on."""

    def observe(self, state: Any) -> Any:
        """What to record at each sample."""
        return None

    def settled(self, state: Any, samples: Array) -> Array:
        """Which lanes need no more free vibration than the `samples` they have had."""
        raise NotImplementedError


class Ground(NamedTuple):
    """Each lane's record, as a stretch of one shared array."""

    values: Array
    starts: Array
    samples: Array
    capacity: int

    def at(self, time: Array) -> Array:
        # Clamped first, so that no lane reads another's record.
        index = self.starts + jnp.minimum(time, self.samples - 1)
        return self.values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


class Stop(NamedTuple):
    """Where a march ended, and each lane's count of samples up to there."""

    state: Any
    reached: Array


class Passage(NamedTuple):
    """What a march leaves behind, lanes last: enough to repeat any segment of it."""

    record: Stop
    free: Stop
    checkpoints: Any


def take_substep(stepper: Stepper, state: Any, target: Array, live: Array, left: Array) -> Any:
    # Lanes with fewer substeps wait first, so that all reach the sample together.
    active = computed_once((live & (left <= stepper.substeps)).astype(target.dtype))
    return stepper.substep(state, target, 1 / jnp.asarray(left, target.dtype), active)


def march(
    stepper: Stepper, state: Any, ground: Ground, *, checkpoint: bool, observe: bool, settle: bool
) -> tuple[Passage, Any]:
    """Step through `ground` and then, with `settle`, in free vibration until every lane settles.

    Returns the passage, and the observations as `[lanes, capacity or more, ...]`. They are zero
    past the end of a lane's record, and NaN from where it stopped early.
    """
    segments, most = ground.capacity // SEGMENT, stepper.most_substeps()
    observed = jax.eval_shape(stepper.observe, state) if observe else None

    def free_end(index: Array, state: Any) -> Array:
        done = stepper.settled(state, index * SEGMENT) | ~stepper.running(state)
        end = (index + 1) * SEGMENT
        return jnp.where(done | (end > MAX_FREE_SAMPLES), 0, end)

    def noted(histories: Any, column: Any, state: Any, live: Array, due: Any) -> Any:
        def masked(x: Array) -> Array:
            return computed_once(jnp.where(live, x, jnp.where(due, jnp.nan, 0).astype(x.dtype)))

        seen = jax.tree.map(masked, stepper.observe(state))
        return with_row(histories, column, lanes_first(seen), axis=1)

    def segment(free: Array, carry: Any) -> Any:
        index, _, (state, reached), checkpoints, histories = carry
        end = ground.samples
        if settle:
            end = lax.cond(free, free_end, lambda *_: ground.samples, index, state)
        # What free vibration leaves behind goes to a spare slot.
        if checkpoint:
            checkpoints = with_row(checkpoints, jnp.where(free, segments, index), state)

        def sample(time: Array, carry: Any) -> Any:
            state, reached, histories = carry
            target = jnp.where(free, 0, ground.at(time))
            live = (time < end) & (reached == time) & stepper.running(state)
            state = lax.fori_loop(
                0,
                most,
                lambda done, state: take_substep(stepper, state, target, live, most - done),
                state,
            )
            if observe:
                column = jnp.where(free, ground.capacity, time)
                histories = noted(histories, column, state, live, time < end)
            return state, reached + live, histories

        start, last = index * SEGMENT, end.max()
        stop, carry = jnp.minimum(start + SEGMENT, last), (state, reached, histories)
        state, reached, histories = lax.fori_loop(jnp.maximum(start, 1), stop, sample, carry)
        more = last + free > start + SEGMENT
        return index + 1, more, Stop(state, reached), checkpoints, histories

    def begun(state: Any) -> Stop:
        return Stop(state, stepper.running(state).astype(jnp.int32))

    def stage(number: Array, carry: Any) -> Any:
        # Both stages go through this one loop, which halves the time to compile.
        _, before, *kept = carry
        start = jnp.int32(0), True, begun(before.state), *kept
        _, _, after, *kept = lax.while_loop(lambda c: c[1], partial(segment, number > 0), start)
        return before, after, *kept

    def whole() -> Any:
        first = begun(state)
        checkpoints = empty_rows(segments + 1, state) if checkpoint else None
        histories = lanes_first(empty_rows(ground.capacity + _SPARE_SAMPLES, observed))
        if observe:
            histories = noted(histories, 0, state, first.reached > 0, True)
        stages = lax.fori_loop(0, 1 + settle, stage, (first, first, checkpoints, histories))
        before, after, checkpoints, histories = stages
        return Passage(before if settle else after, after, checkpoints), histories

    return as_one_kernel(whole)
