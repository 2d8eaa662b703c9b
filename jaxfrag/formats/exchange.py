"""Fragility models in files: choosing the format, and what all formats check."""

import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from _jaxquake.files import write_atomically
from _jaxquake.reading import read_within
from jaxfrag.formats import incore, native, nrml, pelicun
from jaxfrag.formats.reading import ENCODING, PathLike, located
from jaxfrag.model import AbstractFragility

MOST_DOCUMENT_BYTES = 512 * 2**20
_SUFFIXES = {".xml": "nrml", ".csv": "pelicun", ".json": "jaxfrag"}
_WRITERS: dict[str, Callable[..., str]] = {
    "nrml": nrml.dumps,
    "pelicun": pelicun.dumps,
    "incore": incore.dumps,
    "jaxfrag": native.dumps,
}


def read_fragility(path: PathLike) -> dict[str, AbstractFragility]:
    """The models, by id, in a file of OpenQuake (NRML), pelicun (CSV), IN-CORE or jaxfrag (JSON).

    The format is told from the contents. Each model carries its measure and unit, unconverted.

    `write_fragility` has an example of both.
    """
    path = Path(path)
    with path.open("rb") as file:
        opening = file.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
    kind = {b"<": ".xml", b"{": ".json", b"[": ".json"}.get(opening, path.suffix.lower())
    if kind in (".xml", ".json"):
        with located(path):
            raw = read_within(path, MOST_DOCUMENT_BYTES)
            models = nrml.loads(raw) if kind == ".xml" else _from_json(raw, path.stem)
    else:
        models = pelicun.read(path)
    if not models:
        raise ValueError(f"{path}: there is no complete fragility model in the file")
    return models


def _from_json(raw: bytes, name: str) -> dict[str, AbstractFragility]:
    try:
        document = json.loads(raw.decode(ENCODING))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"this is not valid JSON: {error}") from None
    if isinstance(document, dict) and document.get("format") == "jaxfrag":
        return native.loads(document)
    if incore.recognises(document):
        return incore.loads(document, name)
    raise ValueError('it has neither "format": "jaxfrag" nor the "fragilityCurves" of IN-CORE')


def write_fragility(
    models: AbstractFragility | Mapping[Any, AbstractFragility],
    path: PathLike,
    format: str | None = None,
    **options: Any,
) -> None:
    """Write models by id, or one model under the file's name.

    Other tools' formats get the curves of a new group; use `model.at` for another group, or to fix
    covariates. Curves that a format has no formula for are tabulated, within 1e-4.

    Args:
        format: "nrml" (the default for .xml), "pelicun" (.csv), "jaxfrag" (.json) or "incore".
        options: `im_name` and `unit`, for models that lack them; for NRML, `tabulate`,
            `asset_category` and `loss_category`; for pelicun, `directional` and `demand_offset`;
            for IN-CORE, `hazard_type` and `inventory_type`.

    >>> import tempfile, jaxfrag as jf
    >>> model = jf.LognormalFragility([0.2, 0.5], 0.6, im_name="PGA", unit="g")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     jf.write_fragility({"masonry": model}, f"{folder}/models.xml")
    ...     jf.read_fragility(f"{folder}/models.xml")["masonry"].median.round(3)
    array([0.2, 0.5])
    """
    path = Path(path)
    format = (format or _SUFFIXES.get(path.suffix.lower(), "")).lower()
    if format not in _WRITERS:
        raise ValueError(
            f"cannot write {path}: give it a suffix among {list(_SUFFIXES)}, "
            f"or a format among {list(_WRITERS)}"
        )
    known = list(inspect.signature(_WRITERS[format]).parameters)[1:]
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"the {format} format has no option {unknown[0]!r}; it has {known}")
    if isinstance(models, AbstractFragility):
        models = {path.stem.replace("-", "_") if format == "pelicun" else path.stem: models}
    with located(f"cannot write {path}"):
        text = _WRITERS[format](_by_id(models), **options)
        if format != "pelicun" and len(text) > MOST_DOCUMENT_BYTES:
            raise ValueError("it would be too large to read back: write fewer models to a file")
    write_atomically(path, text)


def _by_id(models: Mapping[Any, AbstractFragility]) -> dict[str, AbstractFragility]:
    if not isinstance(models, Mapping):
        raise TypeError(f"models must be a model, or a dict of them, not {type(models).__name__}")
    named = {}
    for key, model in models.items():
        name = str(key)
        if not isinstance(model, AbstractFragility):
            raise TypeError(f"{name!r} must be a fragility model, not {type(model).__name__}")
        if not name or name in named or not name.isprintable() or name != " ".join(name.split()):
            raise ValueError(f"the id {name!r} must be unique, printable and without spare spaces")
        named[name] = model
    if not named:
        raise ValueError("there are no models")
    return named
