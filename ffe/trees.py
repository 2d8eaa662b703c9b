"""An ensemble of regression trees as plain arrays, which needs no pickle and no scikit-learn."""

from __future__ import annotations

import io
from typing import IO, Any, NamedTuple

import numpy as np

from _jaxquake.reading import require_version

FORMAT_VERSION = 1


class Trees(NamedTuple):
    """All trees' nodes in one list, and the index of each root. A leaf's children are -1."""

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray

    @classmethod
    def from_forest(cls, forest: Any) -> Trees:
        """From a fitted scikit-learn forest of regression trees."""
        trees = [each.tree_ for each in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = [np.c_[tree.children_left, tree.children_right] for tree in trees]
        children = [np.where(x < 0, -1, x + root) for x, root in zip(children, roots, strict=True)]
        return cls(
            roots,
            np.concatenate(children).astype(np.int32),
            np.concatenate([np.maximum(tree.feature, 0) for tree in trees]).astype(np.int8),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([tree.value[:, 0, 0] for tree in trees]).astype(np.float32),
        )

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The trees' mean for each row of `[row, feature]`."""
        # scikit-learn compares in float32.
        features, rows = features.astype(np.float32), np.arange(len(features))[:, None]
        node = np.tile(self.roots, (len(features), 1))
        while np.any(inner := self.children[node, 0] >= 0):
            right = features[rows, self.feature[node]] > self.threshold[node]
            node = np.where(inner, self.children[node, right.astype(int)], node)
        return np.asarray(self.value[node].mean(1, dtype=float))

    def to_bytes(self) -> bytes:
        np.savez_compressed(contents := io.BytesIO(), version=FORMAT_VERSION, **self._asdict())
        return contents.getvalue()

    @classmethod
    def read(cls, file: IO[bytes]) -> Trees:
        with np.load(file, allow_pickle=False) as stored:
            require_version(stored["version"].item(), FORMAT_VERSION)
            return cls(*(stored[name] for name in cls._fields))
