"""One study shared among the processes of `jax.distributed`."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from ffe.outcome import Outcome
from jaxmlper.engine.batching import power_of_two

Outcomes = dict[tuple[int, int], Outcome]


class Cluster(NamedTuple):
    """All its processes must call each method together. By default, this process is alone."""

    rank: int = 0
    size: int = 1

    @classmethod
    def of_jax(cls) -> Cluster:
        return cls(jax.process_index(), jax.process_count())

    def agree_on(self, identity: Any) -> None:
        first, *others = self._gathered(identity)
        if any(other != first for other in others):
            raise ValueError("with distributed=True, every process must ask for the same study")

    def together[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """Do `work`. If it fails in any process, raise in all, so that none waits for ever."""
        try:
            result = work(*arguments)
        except Exception as error:
            self._gathered(f"process {self.rank} failed: {error!r}")
            raise
        if failures := list(filter(None, self._gathered(None))):
            raise ChildProcessError(failures[0])
        return result

    def united(self, outcomes: Outcomes) -> Outcomes:
        if self.size == 1:
            return outcomes
        parts = self._gathered(list(outcomes.items()))
        return {tuple(key): Outcome(*fields) for part in parts for key, fields in part}

    def pooled(self, batches: Iterator[Outcomes]) -> Generator[Outcomes, None, None]:
        """Every process's batches, until none has any left."""
        while found := self.united(self.together(lambda: next(batches, {}))):
            yield found

    def _gathered(self, value: Any) -> list[Any]:
        if self.size == 1:
            return [value]
        from jax.experimental.multihost_utils import process_allgather

        # As text, which keeps float64 whatever JAX's precision. Few lengths, as each is compiled.
        text = json.dumps(value).encode()
        length = power_of_two(int(process_allgather(np.int32(len(text))).max()))
        texts = process_allgather(np.frombuffer(text.ljust(length), np.uint8))
        return [json.loads(each.tobytes()) for each in texts]
