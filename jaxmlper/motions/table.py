"""Motions of any lengths and steps as one padded table."""

import math
from typing import NamedTuple

import numpy as np

from jaxmlper.arrays import Array, all_met, enforce, finite, jit_if_traced, namespace, positive
from jaxmlper.batches import padded_union
from jaxmlper.engine.primitive import MAX_RECORD_VALUES
from jaxmlper.motions.record import GroundMotion


class MotionTable(NamedTuple):
    accel: Array  # [motions, samples of the longest]
    dt: Array
    samples: Array
    valid: Array


def tabulate(motions: list[GroundMotion], dtype: np.dtype) -> MotionTable:
    """Flatten a list of motions, each of which may be a batch."""
    rows = len(motions) * math.prod(motions[0].batch_shape)
    if (size := rows * max(motion.samples for motion in motions)) > MAX_RECORD_VALUES:
        raise ValueError(
            f"padding the motions to one length gives {size:,} samples, and the limit is "
            f"{MAX_RECORD_VALUES:,}: pass fewer at a time"
        )
    steps = [namespace(motion.dt).asarray(motion.dt) for motion in motions]
    return _tabulate([motion.accel for motion in motions], steps, dtype)


@jit_if_traced
def _tabulate(accels: list[Array], steps: list[Array], dtype: np.dtype) -> MotionTable:
    xp, batch = namespace(accels, steps), accels[0].shape[:-1]
    rows = [xp.asarray(accel, dtype).reshape(-1, accel.shape[-1]) for accel in accels]
    accel = padded_union(
        [row[None] for row in rows], [slice(i, i + 1) for i in range(len(rows))], len(rows)
    )
    accel = accel.reshape(-1, accel.shape[-1])
    dt = xp.concatenate([xp.broadcast_to(step, batch).ravel() for step in steps]).astype(dtype)
    requirements = [finite("accel", accel), positive("the time step dt", dt)]
    enforce(requirements)
    samples = xp.repeat(xp.array([row.shape[1] for row in rows], np.int32), len(rows[0]))
    return MotionTable(accel, dt, samples, all_met(requirements, len(dt)))
