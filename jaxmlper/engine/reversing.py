"""The checkpointed reverse of a march.

Record lengths and substep counts are data, so the loops have no fixed trip count and JAX cannot
reverse them itself.
"""

from __future__ import annotations

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.engine.kernels import as_one_kernel, empty_rows, lanes_first, lanes_last, like, row, with_row
from jaxmlper.engine.marching import (
    MAX_FREE_SAMPLES,
    MAX_SUBSTEPS,
    SEGMENT,
    Ground,
    Passage,
    Stepper,
    march,
    take_substep,
)

_TAPE = 1 << MAX_SUBSTEPS.bit_length()


@eqx.filter_custom_vjp
def replay(varied: tuple[Stepper, Any, Array | None], passage: Passage, ground: Ground) -> Any:
    """Stand in for a march whose outcome is known, and give it a reverse.

    `varied` is the stepper, its first state, and zeros whose cotangent will be the ground's.
    Returns the states after the record and after free vibration, and blank histories.
    """
    stepper, state, _ = varied
    blank = lanes_first(empty_rows(ground.capacity, stepper.observe(state)))
    return passage.record.state, passage.free.state, blank


@replay.def_fwd
def _replay_forward(perturbed: Any, varied: Any, passage: Passage, ground: Ground) -> Any:
    return replay.fn(varied, passage, ground), None


@replay.def_bwd
def _replay_backward(
    residuals: None, bars: Any, perturbed: Any, varied: Any, passage: Passage, ground: Ground
) -> Any:
    stepper, state, nudge = varied
    wanted, zeros = perturbed[0], jax.tree.map(jnp.zeros_like, state)
    stepper_bar = jax.tree.map(jnp.zeros_like, eqx.filter(stepper, wanted))
    state_bar = eqx.combine(bars[0], zeros)
    if jax.tree.leaves(bars[1]):
        # Few gradients need the free vibration, so its checkpoints are not kept but made again.
        nothing = jnp.zeros_like(ground.values, shape=1), jnp.zeros_like(ground.starts)
        still = Ground(*nothing, passage.free.reached, MAX_FREE_SAMPLES)
        free, _ = march(stepper, passage.record.state, still, checkpoint=True, observe=False, settle=False)
        carry = stepper_bar, eqx.combine(bars[1], zeros), None
        stepper_bar, free_bar, _ = _march_back(stepper, wanted, free, still, carry, None)
        state_bar = _add(state_bar, free_bar)
    return _march_back(stepper, wanted, passage, ground, (stepper_bar, state_bar, nudge), bars[2])


def _march_back(
    stepper: Stepper, wanted: Any, passage: Passage, ground: Ground, bars: Any, histories_bar: Any
) -> Any:
    """Carry the cotangents of the stepper, the state and the ground back to the first sample."""
    most, reached = stepper.substeps.max(), passage.record.reached
    segments = (ground.samples.max() + SEGMENT - 1) // SEGMENT
    varied, fixed = eqx.partition(stepper, wanted)

    def slot(offset: Array, done: Any) -> Array:
        return (offset * most + done) & (_TAPE - 1)

    def segment(done: Array, carry: Any) -> Any:
        tape, (varied_bar, state_bar, ground_bar) = carry
        index = segments - 1 - done
        start, first = index * SEGMENT, (index == 0).astype(jnp.int32)
        times = start + jnp.arange(SEGMENT, dtype=jnp.int32)
        targets = ground.window(times)

        def window_bar(history_bar: Array) -> Array:
            bar = lanes_last(lax.dynamic_slice_in_dim(history_bar, start, SEGMENT, 1))
            at = times.reshape(-1, *[1] * (bar.ndim - 1))
            lost = jnp.where((at < ground.samples) & (bar != 0), jnp.nan, 0).astype(bar.dtype)
            return jnp.where(at < reached, bar, lost)

        seen_bar = jax.tree.map(window_bar, histories_bar)

        def record(offset: Array, carry: Any) -> Any:
            target, live = row(targets, offset), start + offset < reached

            def substep(done: Array, carry: Any) -> Any:
                state, tape = carry
                state = take_substep(stepper, state, target, live, most - done)
                return state, with_row(tape, slot(offset, done + 1), state)

            return lax.fori_loop(0, most, substep, carry)

        def observe(varied: Any, state: Any) -> Any:
            return like(eqx.combine(varied, fixed).observe(state), seen_bar)

        def unwind(offset: Array, tape: Any, bars: Any, targets_bar: Any) -> Any:
            target, live = row(targets, offset), start + offset < reached
            if jax.tree.leaves(seen_bar):
                after = row(tape, slot(offset, most))
                bars = _add(bars, jax.vjp(observe, varied, after)[1](row(seen_bar, offset)))

            def substep(undone: Array, carry: Any) -> Any:
                def advance(varied: Any, state: Any, moved: Array | None) -> Any:
                    aim = target if moved is None else moved
                    return take_substep(eqx.combine(varied, fixed), state, aim, live, undone + 1)

                (varied_bar, state_bar), target_bar = carry
                before = row(tape, slot(offset, most - 1 - undone))
                found = jax.vjp(advance, varied, before, like(target, target_bar))[1](state_bar)
                return (_add(varied_bar, found[0]), found[1]), _add(target_bar, found[2])

            carry = bars, like(jnp.zeros_like(target), targets_bar)
            bars, target_bar = lax.fori_loop(0, most, substep, carry)
            return bars, with_row(targets_bar, offset, target_bar)

        def piece(carry: Any) -> Any:
            # The tape is a ring: a segment that outgrows it is repeated for each earlier part.
            stop, tape, found = carry
            begin = jnp.maximum(stop - (_TAPE - 1) // most, first)
            state = row(passage.checkpoints, index)
            _, tape = lax.fori_loop(first, stop, record, (state, with_row(tape, slot(first, 0), state)))
            found = lax.fori_loop(
                0, stop - begin, lambda undone, found: unwind(stop - 1 - undone, tape, *found), found
            )
            return begin, tape, found

        found = (varied_bar, state_bar), like(jnp.zeros_like(targets), ground_bar)
        carry = jnp.int32(SEGMENT), tape, found
        _, tape, (bars, targets_bar) = lax.while_loop(lambda c: c[0] > first, piece, carry)
        if ground_bar is not None:
            ground_bar = lax.dynamic_update_slice_in_dim(ground_bar, targets_bar.T, start, 1)
        return tape, (*bars, ground_bar)

    return as_one_kernel(
        lambda: lax.fori_loop(0, segments, segment, (empty_rows(_TAPE, bars[1]), bars))[1]
    )


def _add(first: Any, second: Any) -> Any:
    return jax.tree.map(jnp.add, first, second)
