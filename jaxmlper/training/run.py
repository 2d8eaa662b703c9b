"""A training run's folder: its settings, its loss log and its Orbax checkpoints."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import orbax.checkpoint as ocp

from _jaxquake.files import digest, sole_writer, staged
from jaxmlper.files import read_description, write_description
from jaxmlper.training.placement import is_leader, meet
from jaxmlper.training.skeleton import named

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "jaxquake training run", 1
_LOG_HEADER = "step,loss,validation loss\n"
_LOG_ROW = re.compile(r"(\d+),[^,]+,([^,\n]*)\n")
_DIGESTS = "sha256.json"


class Run:
    """Every process of a run must see the same folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self._description = self.folder / "run.json"
        self._log = self.folder / "losses.csv"
        self._checkpoints = self.folder / "checkpoints"

    def settings(self) -> dict[str, Any]:
        return read_description(self._description, FORMAT, VERSION)

    def losses(self) -> pd.DataFrame:
        """One row per step, with the validation loss where it was taken."""
        import pandas as pd

        return pd.read_csv(self._log, index_col="step")

    def last_step(self) -> int:
        """The step of the newest complete checkpoint, or zero."""
        # Orbax gives a checkpoint its plain number only once it is whole.
        names = [path.name for path in self._checkpoints.glob("*")]
        return max(map(int, filter(str.isdigit, names)), default=0)

    @contextmanager
    def writing(self, settings: dict[str, Any]) -> Iterator[None]:
        """Start the run, or take it up at its last checkpoint if it has the same settings."""
        with ExitStack() as stack:
            if is_leader():
                stack.enter_context(sole_writer(self.folder))
            self._refuse_another(json.loads(json.dumps(settings)))
            meet("checked")
            if is_leader():
                write_description(self._description, FORMAT, VERSION, settings)
                self._cut_log(self.last_step())
            options = ocp.CheckpointManagerOptions(
                max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
            )
            self._manager = stack.enter_context(
                ocp.CheckpointManager(self._checkpoints, options=options)
            )
            yield

    def _refuse_another(self, settings: dict[str, Any]) -> None:
        if not self._description.exists():
            if self._log.exists() or self._checkpoints.exists():
                raise ValueError(f"{self.folder} holds other results: choose another folder")
            return
        stored = self.settings()
        changes = [
            f"{name} is {stored.get(name)!r:.60}, not {settings.get(name)!r:.60}"
            for name in stored | settings
            if stored.get(name) != settings.get(name)
        ]
        if changes:
            raise ValueError(
                f"{self.folder} holds a run of another configuration, whose {'; '.join(changes)}: "
                "repeat its settings to resume it, or choose another folder"
            )

    def _cut_log(self, step: int) -> None:
        """Steps after the checkpoint are about to be taken again."""
        lines = self._log.read_text(encoding="utf-8").splitlines(True) if self._log.exists() else []
        rows = [row for line in lines if (row := _LOG_ROW.fullmatch(line))]
        # A validation loss marks a checkpoint, unless a kill came between the two.
        if not step and any(row[2] for row in rows[: -1 if self._checkpoints.exists() else None]):
            raise ValueError(
                f"{self.folder} holds a run without its checkpoints: choose another folder"
            )
        kept = [row[0] for row in rows if int(row[1]) <= step]
        with staged(self._log) as partial:
            partial.write_text(_LOG_HEADER + "".join(kept), encoding="utf-8")

    def log(self, step: int, loss: float, validation_loss: float | None) -> None:
        if is_leader():
            validation = "" if validation_loss is None else f"{validation_loss:.9g}"
            with self._log.open("a", encoding="utf-8") as file:
                file.write(f"{step},{loss:.9g},{validation}\n")

    def save(self, step: int, tree: Any) -> None:
        try:
            self._require_room(sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(tree)))
            self._manager.save(step, args=ocp.args.PyTreeSave(named(tree)), force=True)
        except (ValueError, OSError) as error:
            cause = str(error).rpartition('": ')[2]  # Orbax gives it after several long paths
            raise OSError(
                f"cannot write the checkpoint of step {step:,} in {self.folder} ({cause:.200}). "
                "Earlier ones are kept: make room, and run this again"
            ) from None
        if is_leader():
            with staged(self._checkpoints / str(step) / _DIGESTS) as partial:
                partial.write_text(json.dumps(self._digests(step)), encoding="utf-8")

    def _require_room(self, size: int) -> None:
        """Orbax reports a full disk with a traceback for every array."""
        total, _, free = shutil.disk_usage(self.folder)
        if total and free < size:  # some remote file systems state no size
            raise OSError(f"it takes {size / 1e6:,.1f} MB, and the disk has {free / 1e6:,.1f} MB")

    def _digests(self, step: int) -> dict[str, str]:
        """Of the files that hold arrays, whose values Orbax does not check."""
        return {path.name: digest(path) for path in self._checkpoints.glob(f"{step}/**/d/*")}

    def restore(self, step: int, like: Any) -> Any:
        """Read a checkpoint's arrays that `like` has, with its shapes and shardings."""
        if not step:
            raise ValueError(f"{self.folder} has no checkpoint yet")
        path, wanted = self._checkpoints / str(step) / "default", named(like)
        request = ocp.args.PyTreeRestore(
            wanted, ocp.checkpoint_utils.construct_restore_args(wanted), partial_restore=True
        )
        digests = path.with_name(_DIGESTS)
        try:
            # A kill just after saving leaves a sound checkpoint with no digests.
            if digests.exists() and json.loads(digests.read_bytes()) != self._digests(step):
                raise ValueError("its files do not match their digests")
            with ocp.PyTreeCheckpointer() as reader:
                stored = reader.handler.metadata(path).tree
                misfits = [
                    name
                    for name, array in wanted.items()
                    if name not in stored or tuple(stored[name].shape) != array.shape
                ]
                found = {} if misfits else reader.restore(path, args=request)
        # Orbax reports damage with many types, down to a bare Exception.
        except Exception as error:
            raise ValueError(
                f"the checkpoint {path.parent} is damaged ({error!s:.200}). "
                "Move it out of the run's folder to use the one before"
            ) from error
        if misfits:
            raise ValueError(
                f"the checkpoint {path.parent} is from another configuration: "
                f"its {misfits[0]} does not fit this network"
            )
        return jax.tree.unflatten(jax.tree.structure(like), [found[name] for name in wanted])
