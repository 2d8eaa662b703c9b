"""Optimiser steps under `jax.jit` with shardings, and the loop that takes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import chain, pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from tqdm.auto import tqdm

from jaxmlper.arrays import whole_number
from jaxmlper.training.placement import Placement, is_leader
from jaxmlper.training.run import Run
from jaxmlper.training.skeleton import Skeleton

#: Given steps, counted from zero, and row numbers, it yields those rows of each step's batch.
Batches = Callable[[range, np.ndarray], Iterable[Any]]


class Trainer[Network: nnx.Module]:
    """Data-parallel training, with large layers and their optimiser state split as well.

    The losses do not depend on the devices or processes, beyond rounding.

    Args:
        build: Makes the network, the same every time.
        loss: The mean loss of a network over a batch.
        optimizer: From Optax.
        batch_size: Over all devices.
        devices: By default all, of every process.
    """

    def __init__(
        self,
        build: Callable[[], Network],
        loss: Callable[[Network, Any], jax.Array],
        optimizer: optax.GradientTransformation,
        batch_size: int,
        devices: Sequence[Any] | None = None,
    ) -> None:
        self.placement = Placement(batch_size, devices)
        self.skeleton, self._loss, self._optimizer = Skeleton(build), loss, optimizer
        network = self.skeleton.shapes
        shapes = {
            "network": network,
            "optimizer": jax.eval_shape(optimizer.init, network["parameters"]),
        }
        shardings, whole = self.placement.of(shapes), self.placement.whole
        self.shapes = jax.tree.map(lambda x, s: x.update(sharding=s), shapes, shardings)
        inputs = shardings, self.placement.by_rows
        self.step = jax.jit(
            self._step, in_shardings=inputs, out_shardings=(shardings, whole), donate_argnums=0
        )
        self.score = jax.jit(self._score, in_shardings=inputs, out_shardings=whole)

    def start(self) -> dict[str, Any]:
        """The state before the first step."""
        shardings = self.placement.of(self.shapes)
        # Under jit, each layer's random numbers would be compiled anew, which takes far longer.
        arrays = jax.tree.map(
            lambda x, to: jax.make_array_from_callback(x.shape, to, np.asarray(x).__getitem__),
            self.skeleton.arrays(self.skeleton.build()),
            shardings["network"],
        )
        begin = jax.jit(self._optimizer.init, out_shardings=shardings["optimizer"])
        return {"network": arrays, "optimizer": begin(arrays["parameters"])}

    def _step(self, state: dict[str, Any], batch: Any) -> tuple[dict[str, Any], jax.Array]:
        def loss(parameters: Any) -> tuple[jax.Array, Any]:
            network = self.skeleton.network(state["network"] | {"parameters": parameters})
            network.train()
            return self._loss(network, batch), self.skeleton.arrays(network)["statistics"]

        parameters = state["network"]["parameters"]
        (value, statistics), gradient = jax.value_and_grad(loss, has_aux=True)(parameters)
        updates, optimizer = self._optimizer.update(gradient, state["optimizer"], parameters)
        arrays = {"parameters": optax.apply_updates(parameters, updates), "statistics": statistics}
        return {"network": arrays, "optimizer": optimizer}, value

    def _score(self, state: dict[str, Any], batch: Any) -> jax.Array:
        return self._loss(self.network(state), batch)

    def network(self, state: dict[str, Any]) -> Network:
        network = self.skeleton.network(state["network"])
        network.eval()
        return network

    def fit(
        self,
        run: Run,
        settings: dict[str, Any],
        batches: Batches,
        steps: int,
        *,
        validation: Callable[[np.ndarray], Iterable[Any]] | None = None,
        save_every: int = 500,
        progress: bool = True,
    ) -> Network:
        """Train up to step `steps`, from the run's last checkpoint if it has one.

        Args:
            run: Where to keep the log and the checkpoints.
            settings: Whatever decides the losses. A run with others is left alone.
            batches: See `Batches`.
            steps: In all.
            validation: Given row numbers, it yields those rows of some fixed batches.
            save_every: Steps between checkpoints, at each of which the validation loss is logged.
            progress: Whether to show a bar.
        """
        save_every = whole_number("save_every", save_every, 1)
        with run.writing(settings):
            done = run.last_step()
            if done > steps:
                raise ValueError(f"{run.folder} is already at step {done:,}, past {steps:,}")
            state = run.restore(done, self.shapes) if done else self.start()
            saves = range(done // save_every * save_every + save_every, steps, save_every)
            hidden = not (progress and is_leader())
            with (
                tqdm(total=steps, initial=done, unit="step", disable=hidden) as bar,
                closing(self._spread(batches, range(done, steps))) as stream,
            ):

                def record(step: int, loss: Any, validation_loss: float | None = None) -> None:
                    _stop_unless(math.isfinite(loss), f"the loss is {float(loss)}", step, run)
                    run.log(step, float(loss), validation_loss)
                    bar.set_postfix_str(f"loss {float(loss):.4g}", refresh=False)
                    bar.update()

                for first, last in pairwise(chain([done], saves, [steps] * (done < steps))):
                    state, loss = self.step(state, next(stream))
                    for step in range(first + 1, last):
                        # A loss is read once the next step is under way, so no device waits.
                        earlier, (state, loss) = loss, self.step(state, next(stream))
                        record(step, earlier)
                    record(last, loss, self._validate(state, validation))
                    _stop_unless(_all_finite(state), "the weights are not finite", last, run)
                    run.save(last, state)
        return self.network(state)

    def _spread(self, batches: Batches, steps: range) -> Generator[Any]:
        yield from map(self.placement.spread, batches(steps, self.placement.rows))

    def _validate(self, state: dict[str, Any], validation: Any) -> float | None:
        batches = validation(self.placement.rows) if validation else []
        losses = [float(self.score(state, self.placement.spread(batch))) for batch in batches]
        return float(np.mean(losses)) if losses else None


@jax.jit
def _all_finite(tree: Any) -> jax.Array:
    return jnp.array([jnp.isfinite(x).all() for x in jax.tree.leaves(tree)]).all()


def _stop_unless(sound: Any, fault: str, step: int, run: Run) -> None:
    if not sound:
        kept = run.last_step()
        rest = f"The checkpoint of step {kept:,} is kept" if kept else "There is no checkpoint yet"
        raise FloatingPointError(
            f"training stopped because {fault} at step {step:,}: try a lower learning rate, "
            f"in a new folder. {rest}"
        )
