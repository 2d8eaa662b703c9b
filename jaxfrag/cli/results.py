"""A command's output folder."""

import tempfile
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxfrag.formats.formulas import inert


class Results:
    """The files that a command owns. They are checked before its work, and replaced together."""

    def __init__(self, given: Namespace, names: list[str]) -> None:
        self.folder = given.out
        self.earlier = [given.out / name for name in names if (given.out / name).exists()]
        inputs = [given.survey, *getattr(given, "sources", []), *getattr(given, "source_data", [])]
        if clash := {x.resolve() for x in self.earlier} & {x.resolve() for x in inputs}:
            raise ValueError(f"the input {clash.pop()} would be replaced: choose another --out")
        if self.earlier and not given.overwrite:
            raise ValueError(f"{self.earlier[0]} exists: choose another --out, or pass --overwrite")

    def write(self, contents: Mapping[str, Any]) -> None:
        """Tables, figures, and functions that write to a path."""
        import matplotlib.pyplot as plt

        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".partial") as staging:
            for name, item in contents.items():
                if name.endswith(".csv"):
                    table = item.map(lambda cell: inert(cell) if isinstance(cell, str) else cell)
                    table = table.rename(columns=inert)
                    table.to_csv(Path(staging, name), index=False, float_format="%.7g")
                elif name.endswith(".png"):
                    item.savefig(Path(staging, name), dpi=150)
                    plt.close(item)
                else:
                    item(Path(staging, name))
            # What another method left would pass for this one's.
            for path in self.earlier:
                if path.name not in contents:
                    path.unlink()
            for name in contents:
                print(f"Wrote {Path(staging, name).replace(self.folder / name)}")
