"""The time loop over one chunk of runs."""

from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.engine.kernels import as_one_kernel, computed_once, empty_rows, lanes_first, row, with_row

# The reverse pass holds the states of at least one sample's substeps.
MAX_SUBSTEPS = 1000
# Samples between checkpoints, and between tests of whether free vibration has settled.
SEGMENT = 128
MAX_FREE_SAMPLES = 1024 * SEGMENT


class Stepper(eqx.Module):
    """The constants and equations of a chunk. Its state is a pytree of floats, lanes last."""

    substeps: Array

    settles: ClassVar[bool] = False

    @abstractmethod
    def substep(self, state: Any, target: Array, share: Array, active: Array) -> Any:
        """Advance one substep, in which the ground goes `share` of its way to `target`.

        `active` is 1 or 0. Lanes with 0 stay where they are.
        """

    @abstractmethod
    def running(self, state: Any) -> Array:
        """Which lanes may go on."""

    def observe(self, state: Any) -> Any:
        """What to record at each sample. It is taken to be zero at the first."""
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

    def window(self, times: Array) -> Array:
        # Clamped first, so that no lane reads another's record.
        index = self.starts + jnp.minimum(times[:, None], self.samples - 1)
        return self.values.at[index].get(mode="clip", wrap_negative_indices=False)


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
    return stepper.substep(state, target, 1 / left.astype(target.dtype), active)


def march(
    stepper: Stepper, state: Any, ground: Ground, *, checkpoint: bool, observe: bool, settle: bool
) -> tuple[Passage, Any]:
    """Step through `ground` and then, with `settle`, in free vibration until every lane settles.

    Returns the passage, and the observations as `[lanes, capacity or more, ...]`. They are zero
    past the end of a lane's record, and NaN from where it stopped early.
    """
    segments, most = ground.capacity // SEGMENT, stepper.substeps.max()
    observed = jax.eval_shape(stepper.observe, state) if observe else None

    def free_end(index: Array, state: Any) -> Array:
        done = stepper.settled(state, index * SEGMENT) | ~stepper.running(state)
        end = (index + 1) * SEGMENT
        return jnp.where(done | (end > MAX_FREE_SAMPLES), 0, end)

    def segment(free: Array, carry: Any) -> Any:
        index, _, (state, reached), checkpoints, histories = carry
        end = ground.samples
        if settle:
            end = lax.cond(free, free_end, lambda *_: ground.samples, index, state)
        start = index * SEGMENT
        times = start + jnp.arange(SEGMENT, dtype=jnp.int32)
        targets = jnp.where(free, 0, ground.window(times))
        # What free vibration leaves goes to a spare slot.
        slot = jnp.where(free, segments, index)
        if checkpoint:
            checkpoints = with_row(checkpoints, slot, state)

        def sample(offset: Array, carry: Any) -> Any:
            state, reached, seen = carry
            time, target = start + offset, row(targets, offset)
            live = (time < end) & (reached == time) & stepper.running(state)
            state = lax.fori_loop(
                0,
                jnp.where(time > 0, most, 0),
                lambda done, state: take_substep(stepper, state, target, live, most - done),
                state,
            )
            if observe:
                seen = with_row(seen, offset, stepper.observe(state))
            return state, reached + live, seen

        def store(history: Array, seen: Array) -> Array:
            at = times.reshape(-1, *[1] * (seen.ndim - 1))
            seen = jnp.where(at < reached, seen, jnp.where(at < end, jnp.nan, 0).astype(seen.dtype))
            return lax.dynamic_update_slice_in_dim(
                history, lanes_first(seen), slot * SEGMENT, 1, allow_negative_indices=False
            )

        last, count = end.max(), jnp.clip(end.max() - start, 0, SEGMENT)
        carry = state, reached, empty_rows(SEGMENT, observed)
        state, reached, seen = lax.fori_loop(jnp.int32(0), count, sample, carry)
        more = last + free > start + SEGMENT
        histories = jax.tree.map(store, histories, seen)
        return index + 1, more, Stop(state, reached), checkpoints, histories

    def stage(number: Array, carry: Any) -> Any:
        # Both stages go through this one loop, which halves the time to compile.
        _, before, *kept = carry
        start = jnp.int32(0), True, Stop(before.state, jnp.zeros_like(before.reached)), *kept
        _, _, after, *kept = lax.while_loop(lambda c: c[1], partial(segment, number > 0), start)
        return before, after, *kept

    def whole() -> Any:
        first = Stop(state, jnp.zeros_like(stepper.substeps))
        checkpoints = empty_rows(segments + 1, state) if checkpoint else None
        histories = lanes_first(empty_rows((segments + 1) * SEGMENT, observed))
        stages = lax.fori_loop(0, 1 + settle, stage, (first, first, checkpoints, histories))
        before, after, checkpoints, histories = stages
        return Passage(before if settle else after, after, checkpoints), histories

    return as_one_kernel(whole)
