"""Writing a command's tables and figures."""

from __future__ import annotations

import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--out", type=Path, default=Path("output"), help="folder (default: output)")
    group.add_argument("--overwrite", action="store_true", help="replace earlier results in it")


def claim(options: Namespace, names: list[str], inputs: Sequence[Path]) -> None:
    """Fail before the work is done, if its files could not be written without loss."""
    for path in (options.out / name for name in names):
        if path.exists() and any(path.samefile(each) for each in inputs):
            raise ValueError(f"{path} is an input and would be replaced: choose another --out")
        if path.exists() and not options.overwrite:
            raise ValueError(f"{path} exists: choose another --out, or pass --overwrite")
    options.out.mkdir(parents=True, exist_ok=True)


def write(folder: Path, tables: dict[str, pd.DataFrame], figures: dict[str, Figure]) -> None:
    """Nothing is replaced until every file is complete."""
    import matplotlib.pyplot as plt

    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial") as staging:
        for name, table in tables.items():
            # A spreadsheet would run a name that starts like a formula.
            inert = table.replace({"motion": r"^([=+\-@\t\r])"}, r"'\1", regex=True)
            inert.to_csv(Path(staging, name), index=False, float_format="%.7g")
        for name, figure in figures.items():
            figure.savefig(Path(staging, name), dpi=150)
            plt.close(figure)
        for name in (*tables, *figures):
            print(f"Wrote {Path(staging, name).replace(folder / name)}")
