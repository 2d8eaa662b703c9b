"""What every law has in common."""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxmlper.arrays import Requirement, as_floats, enforce

type State = Any


class AbstractLaw(eqx.Module):
    """A law's fields are arrays whose last axis is storeys, or numbers that hold for them all.

    A law works element by element. It is never stiffer than at first, its state holds floats
    only, and stepping twice to the same displacement leaves the state as stepping once does.
    `check_law` tests a new one against these rules.
    """

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if not (isinstance(value, AbstractLaw) or field.metadata.get("static")):
                convert = field.metadata.get("convert", as_floats)
                setattr(self, field.name, convert(value, field.name))
        enforce(self.requirements())

    def parameters(self) -> dict[str, Any]:
        """Every array by its name, with those of a law that this one holds."""
        paths = jax.tree.leaves_with_path(self)
        return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in paths}

    def requirements(self) -> Iterator[Requirement]:
        """Conditions on the fields. A concrete value that fails raises; a traced one is INVALID."""
        yield from ()

    def steepest_softening(self) -> Any:
        """The magnitude of the most negative tangent, which limits the step of `Newmark`."""
        return 0.0

    def initial_state(self, zeros: Array) -> State:
        """The state before any loading: a pytree of `zeros`."""
        return zeros

    @abstractmethod
    def step(self, state: State, displacement: Array) -> tuple[Array, Array, State]:
        """Return force and tangent per unit initial stiffness, and the trial state."""


def unit_ratio(name: str, value: Any) -> Requirement:
    return Requirement(name, value, (value >= 0) & (value <= 1), "be a ratio from 0 to 1")


# One instruction each, and a tie gives the whole derivative to `kept`, where `maximum` halves it.
def at_least(kept: Any, bound: Any) -> Array:
    return jnp.where(bound > kept, bound, kept)


def at_most(kept: Any, bound: Any) -> Array:
    return jnp.where(bound < kept, bound, kept)
