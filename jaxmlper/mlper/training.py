"""Training the network on a data set, and loading what was trained."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from jaxmlper.arrays import whole_number
from jaxmlper.mlper.architecture import Architecture
from jaxmlper.mlper.catalogue import SplitKind
from jaxmlper.mlper.dataset import Dataset, Signals
from jaxmlper.mlper.network import MLPER
from jaxmlper.training.run import Run
from jaxmlper.training.skeleton import Skeleton
from jaxmlper.training.trainer import Trainer

MODEL = "MLPER"
VALIDATION_BATCHES = 20


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults are the paper's, apart from the split.

    Attributes:
        architecture: Of the network.
        split: `"independent"` or `"paper"`; see `Catalogue.split`.
        batch_size: Over all devices.
        epochs: Passes over the training samples. Each leaves out what does not fill a batch.
        steps: A number of batches, in place of `epochs`.
        learning_rate: Adam's.
        anneal: Whether the rate falls to zero along a cosine. Such a run cannot be lengthened.
        extreme_weight: A black or white pixel weighs `1 + extreme_weight` times a mid-grey one.
        quantise: Whether images are rounded to 8 bits.
        mixed_precision: By default on a GPU or TPU, and not on a CPU.
        seed: Of the split, the order of the samples, the initial weights and dropout.

    >>> Recipe().batch_size, Recipe.compact(steps=100).steps
    (12, 100)
    """

    architecture: Architecture = Architecture()  # noqa: RUF009
    split: SplitKind = "independent"
    batch_size: int = 12
    epochs: int = 80
    steps: int | None = None
    learning_rate: float = 0.001
    anneal: bool = False
    extreme_weight: float = 0.0
    quantise: bool = True
    mixed_precision: bool | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in {"batch_size": 1, "epochs": 1, "steps": 1, "seed": 0}.items():
            if name != "steps" or self.steps is not None:
                object.__setattr__(self, name, whole_number(name, getattr(self, name), least))
        if not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate must be positive, got {self.learning_rate!r}")
        if not 0 <= self.extreme_weight < math.inf:
            raise ValueError(f"extreme_weight must be zero or above, got {self.extreme_weight!r}")
        for name in ("learning_rate", "extreme_weight"):
            object.__setattr__(self, name, float(getattr(self, name)))

    @classmethod
    def compact(cls, **changes: Any) -> Recipe:
        """The compact network, for half an hour on one core."""
        compact = cls(
            Architecture.compact(), batch_size=8, steps=13_000, learning_rate=0.003, anneal=True
        )
        cleared: dict[str, Any] = {"steps": None} if "epochs" in changes else {}
        return dataclasses.replace(compact, **cleared | changes)


def pixel_loss(predicted: jax.Array, true: jax.Array, extreme_weight: float = 0.0) -> jax.Array:
    """The mean absolute error, with weights that grow as the square of the distance from grey."""
    weight = 1 + extreme_weight * (2 * true - 1) ** 2 if extreme_weight else jnp.ones(())
    return (weight * abs(predicted - true)).mean() / weight.mean()


def _batch_loss(recipe: Recipe, network: MLPER, batch: Signals) -> jax.Array:
    transform = network.architecture.spectrogram
    ambient, earthquake, response = (transform.images(x, recipe.quantise) for x in batch)
    return pixel_loss(network(ambient, earthquake), response, recipe.extreme_weight)


def trainer_for(recipe: Recipe, steps: int, devices: Sequence[Any] | None = None) -> Trainer[MLPER]:
    mixed = recipe.mixed_precision
    if mixed is None:
        mixed = (devices or jax.devices())[0].platform != "cpu"
    rate = recipe.learning_rate
    return Trainer(
        lambda: MLPER(recipe.architecture, mixed_precision=mixed, rngs=nnx.Rngs(recipe.seed)),
        partial(_batch_loss, recipe),
        optax.adam(optax.cosine_decay_schedule(rate, steps) if recipe.anneal else rate, eps=1e-7),
        recipe.batch_size,
        devices,
    )


def train(
    data: Dataset,
    folder: str | os.PathLike[str],
    recipe: Recipe | None = None,
    *,
    devices: Sequence[Any] | None = None,
    save_every: int = 500,
    progress: bool = True,
) -> MLPER:
    """Train a network, keeping its settings, loss log and checkpoints in `folder`.

    Called again with the same data and recipe, it resumes from the last checkpoint, on any
    devices. Under `jax.distributed`, every process makes the same call.

    Args:
        data: A `SimulatedDataset` or a `StoredDataset`. They give the same losses.
        folder: A new one, or this run's.
        recipe: By default `Recipe.compact()`. `Recipe()` is the paper's.
        devices: By default all.
        save_every: Steps between checkpoints.
        progress: Whether to show a bar.
    """
    recipe = recipe or Recipe.compact()
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a SimulatedDataset or a StoredDataset, got {data!r:.60}")
    require_length(data.catalogue.samples, recipe.architecture, "each series of the data set")
    split, size = data.catalogue.split(recipe.split, recipe.seed), recipe.batch_size
    if not (per_epoch := len(split.training) // size):
        raise ValueError(f"{len(split.training)} training samples do not fill a batch of {size}")
    steps = recipe.steps or recipe.epochs * per_epoch

    @lru_cache(maxsize=2)
    def shuffled(epoch: int) -> np.ndarray:
        return np.random.default_rng([recipe.seed, epoch]).permutation(split.training)

    def batches(steps: range, rows: np.ndarray) -> Iterator[Signals]:
        return data.batches(lambda n: shuffled(n // per_epoch)[n % per_epoch * size + rows], steps)

    count = min(VALIDATION_BATCHES, math.ceil(len(split.validation) / size))
    checked = np.resize(np.random.default_rng(0).permutation(split.validation), (count, size))
    settings = dataclasses.asdict(recipe) | {"steps": steps if recipe.anneal else None}
    del settings["epochs"], settings["mixed_precision"]
    return trainer_for(recipe, steps, devices).fit(
        Run(folder),
        {"model": MODEL, "data": data.catalogue.fingerprint, "events": data.catalogue.event}
        | settings,
        batches,
        steps,
        validation=lambda rows: (data[numbers[rows]] for numbers in checked),
        save_every=save_every,
        progress=progress,
    )


def require_length(samples: int, architecture: Architecture, what: str) -> None:
    if samples != architecture.samples:
        raise ValueError(
            f"{what} has {samples:,} samples, and the network takes {architecture.samples:,}"
        )


def stored_recipe(run: Run) -> Recipe:
    settings = run.settings()
    if settings.get("model") != MODEL:
        raise ValueError(f"{run.folder} holds a run of {settings.get('model')}, not of {MODEL}")
    fields = {field.name for field in dataclasses.fields(Recipe)} & set(settings)
    try:
        settings["architecture"] = Architecture.from_json(settings["architecture"])
        return Recipe(**{name: settings[name] for name in fields})
    except (KeyError, TypeError) as error:
        raise ValueError(f"the settings of {run.folder} are damaged: {error!r}") from None


def load_network(run: Run, step: int) -> MLPER:
    """A checkpoint's network, on one device, in float32 and ready to predict."""
    architecture = stored_recipe(run).architecture
    skeleton = Skeleton(lambda: MLPER(architecture, rngs=nnx.Rngs(0)))
    here = jax.sharding.make_single_device_sharding(jax.local_devices()[0])
    shapes = jax.tree.map(lambda x: x.update(sharding=here), skeleton.shapes)
    network = skeleton.network(run.restore(step, {"network": shapes})["network"])
    network.eval()
    return network
