"""Damage surveys in CSV, text and Excel files."""

from collections.abc import Sequence
from typing import Any

from jaxfrag.formats.reading import PathLike, located
from jaxfrag.formats.tables import read_table
from jaxfrag.inputs import listed
from jaxfrag.observations import Observations


def read_observations(
    path: PathLike,
    *,
    im: str | Sequence[str],
    state: str,
    count: str | None = None,
    group: str | None = None,
    covariates: Sequence[str] = (),
    sheet: str | int | None = None,
    decimal: str | None = None,
    **options: Any,
) -> Observations:
    """Read a survey that has a row per structure, or per `count` of them.

    Args:
        im: the column of intensities, or two for two hazards. A name such as `pga_g` or
            `PGA (g)` gives the measure and unit; nothing is converted.
        state, count, group, covariates: the names of their columns.
        sheet: a workbook's sheet. By default, the only one that has these columns.
        decimal: "." or ",", for a file whose own numbers leave that open.
        options: `n_states`, `state_names`, `im_name` and `unit`, as for `Observations`.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "survey.csv")
    ...     _ = path.write_text("pga_g,damage\\n0.1,0\\n0.5,1")
    ...     read_observations(path, im="pga_g", state="damage")
    Observations(2 structures, pga (g), per state: 1, 1)
    """
    ims = listed(im)
    covariates = listed(covariates)
    numeric = [*ims, *covariates, *([] if count is None else [count])]
    labels = [] if group is None else [group]
    # Names of states may be digits, as in a scale from 1 to 5.
    (numeric if options.get("state_names") is None else labels).append(state)
    text = [name for name in labels if name not in numeric]
    table = read_table(
        path, numeric + labels, sheet=sheet, decimal=decimal, text=text, others=False
    )
    with located(path):
        return Observations.from_frame(
            table, im=im, state=state, count=count, group=group, covariates=covariates, **options
        )
