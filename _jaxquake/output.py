"""A command's output folder: checked before the work, and replaced once that is complete."""

from __future__ import annotations

import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from _jaxquake.files import sole_writer, staging_folder, writing_of
from _jaxquake.formulas import inert

if TYPE_CHECKING:
    import pandas as pd

    from _jaxquake.pieces import Pieces

# The memory that a row of a table takes, from its making to its writing.
BYTES_PER_ROW = 200


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--out", type=Path, default=Path("output"), help="folder (default: output)")
    group.add_argument("--overwrite", action="store_true", help="replace earlier results in it")


@contextmanager
def claimed(options: Namespace, names: Sequence[str], inputs: Sequence[Path]) -> Iterator[Results]:
    """Fail before the work is done, if the files of these names could not be written without loss.

    Unfinished work lies in a hidden folder, which stays if it holds something to resume from.
    """
    folder: Path = options.out
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    unfinished, finished = folder / f".unfinished-{options.command}", False
    with sole_writer(unfinished):
        try:
            for path in (folder / name for name in names if (folder / name).exists()):
                if any(each.exists() and path.samefile(each) for each in inputs):
                    raise ValueError(
                        f"{path} is an input and would be replaced: choose another --out"
                    )
                if not options.overwrite:
                    raise ValueError(f"{path} exists: choose another --out, or pass --overwrite")
            yield Results(options, names, unfinished)
            finished = True
        finally:
            if finished or not any(unfinished.glob("[!.]*")):
                shutil.rmtree(unfinished, ignore_errors=True)
            for empty in made:
                with suppress(OSError):
                    empty.rmdir()


@dataclass(frozen=True)
class Results:
    options: Namespace
    names: Sequence[str]
    unfinished: Path

    def pieces(self, *inputs: Any) -> Pieces:
        """The finished parts of the work, if it had the same options and these same inputs."""
        from _jaxquake.pieces import Pieces

        settings = {k: v for k, v in vars(self.options).items() if k not in ("out", "overwrite")}
        return Pieces(self.unfinished, [settings, *inputs])

    def write(self, contents: Mapping[str, Any]) -> None:
        """Tables, figures, and functions that write to a path. All replace the earlier, or none."""
        folder = self.options.out
        with writing_of(folder), staging_folder(self.unfinished) as staging:
            for name, item in contents.items():
                _write(item, Path(staging, name))
            for name in contents:
                Path(staging, name).replace(folder / name)
        # What an earlier run left would pass for this one's.
        for name in set(self.names) - set(contents):
            (folder / name).unlink(missing_ok=True)
        print(*(f"Wrote {folder / name}" for name in contents), sep="\n")


def _write(item: Any, path: Path) -> None:
    if path.suffix == ".csv":
        _inert(item).to_csv(path, index=False, float_format="%.7g")
    elif path.suffix == ".png":
        import matplotlib.pyplot as plt

        item.savefig(path, dpi=150)
        plt.close(item)
    else:
        item(path)


def _inert(table: pd.DataFrame) -> pd.DataFrame:
    def cell(value: Any) -> Any:
        return inert(value) if isinstance(value, str) else value

    table = table.copy(deep=False)
    for name in table.select_dtypes(exclude="number"):
        if changes := {x: cell(x) for x in table[name].dropna().unique() if cell(x) != x}:
            table[name] = table[name].replace(changes)
    return table.rename(columns=cell)
