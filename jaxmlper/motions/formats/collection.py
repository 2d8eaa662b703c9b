"""Many files as a suite, with an account of everything that is left out."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from typing import Any, Literal

from jaxmlper.motions.formats import knet
from jaxmlper.motions.formats.contents import OtherContent, Unrecognised, channel_index
from jaxmlper.motions.formats.header import named_quantities
from jaxmlper.motions.formats.read import Reader
from jaxmlper.motions.formats.sources import Entry, Source, list_entries
from jaxmlper.motions.record import GroundMotion

COMPONENTS = ("horizontal", "vertical", "all")

# Under these names, unrecognisable content is a damaged record and not some other file.
_RECORD_SUFFIX = re.compile(
    rf"\.(at2|v2|asc|smc|sac|mseed|miniseed|acc)|{knet.SUFFIX.pattern}", re.IGNORECASE
)


class SkippedFilesWarning(UserWarning):
    """Files or channels that `read_records` left out. `skipped` maps each to the reason."""

    skipped: dict[str, str]


def read_records(
    source: Source,
    *,
    components: Literal["horizontal", "vertical", "all"] = "horizontal",
    skip_unreadable: bool = False,
    dt: float | None = None,
    units: str | None = None,
    channel: int | None = None,
    inventory: Any = None,
) -> list[GroundMotion]:
    """Read a suite from many files, in any of the formats of `read_record`.

    One `SkippedFilesWarning` names every file and channel that is left out, and says why.

    Args:
        source: A folder, a pattern such as "records/**/*.AT2", a zip archive, a file, or a list
            of these. The limits are 20,000 files and 2 GB in all.
        components: Which to keep. One counts as horizontal unless its header, its column or its
            file's name says otherwise. Only "all" keeps borehole and uncorrected records.
        skip_unreadable: Leave out damaged and ambiguous records, instead of raising an error.
        dt: As for `read_record`, and the same for every file; so are `units` and `inventory`.
        channel: Read only this channel of each file, counting from 1.

    Returns:
        A motion for each channel, with distinct names. A list keeps its order, and the files of
        a folder, pattern or archive are sorted by name, with numbers by value.

    Raises:
        ValueError: A record is unreadable, or none is left. The message names them all.

    >>> import tempfile, pathlib, jaxmlper as jm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     jm.far_field()[0].to_frame().to_csv(pathlib.Path(folder, "first.csv"), index=False)
    ...     [motion.name for motion in jm.read_records(folder)]
    ['first']
    """
    if components not in COMPONENTS:
        raise ValueError(f"components must be one of {', '.join(COMPONENTS)}, got {components!r}")
    suite = _Suite(Reader.checked(dt, units, channel, inventory), components)
    with ExitStack() as archives:
        for entry in list_entries(source, archives):
            suite.add(entry)
    if suite.unreadable and not skip_unreadable:
        raise ValueError(
            _listing("unreadable; repair them, or pass skip_unreadable=True", suite.unreadable)
        )
    skipped = suite.skipped | {key: f"UNREADABLE: {why}" for key, why in suite.unreadable.items()}
    if not suite.motions:
        raise ValueError(f"found no record in {source!s:.200}. {_listing('skipped', skipped)}")
    if skipped:
        warning = SkippedFilesWarning(_listing(f"skipped, {len(suite.motions)} read", skipped))
        warning.skipped = skipped
        warnings.warn(warning, stacklevel=2)
    return distinctly_named(list(suite.motions.values()), list(suite.motions))


def distinctly_named(motions: list[GroundMotion], places: list[str]) -> list[GroundMotion]:
    """Name the motions that share a name after where they came from."""
    uses = Counter(motion.name for motion in motions)
    return [
        GroundMotion(motion.accel, motion.dt, place) if uses[motion.name] > 1 else motion
        for motion, place in zip(motions, places, strict=True)
    ]


class _Suite:
    """Sorts each file and channel, by its place, into kept, skipped or unreadable."""

    def __init__(self, reader: Reader, components: str) -> None:
        self.reader, self.components = reader, components
        self.motions: dict[str, GroundMotion] = {}
        self.skipped: dict[str, str] = {}
        self.unreadable: dict[str, str] = {}
        self._places: dict[tuple[bytes, float], str] = {}

    def add(self, entry: Entry) -> None:
        with self._accounting(entry, str(entry.path)):
            if entry.unwanted:
                raise OtherContent(entry.unwanted)
            channels = self.reader.channels(entry.path, entry.read)
            chosen = self.reader.channel
            for index in [channel_index(chosen, channels)] if chosen else range(len(channels)):
                channel = channels[index]
                tag = f", channel {index + 1} ({channel.label})" if len(channels) > 1 else ""
                with self._accounting(entry, place := f"{entry.path}{tag}"):
                    kind = channel.kind or "horizontal"
                    if self.components not in ("all", kind):
                        raise OtherContent(f"{kind}, which components='all' would keep")
                    contents = channel.read()
                    if not contents.units:
                        _refuse_by_name(entry.path.stem)
                    self._keep(self.reader.motion(entry.path, contents, tag), place)

    def _keep(self, motion: GroundMotion, place: str) -> None:
        # A copy would count twice in a fragility.
        key = sha256(motion.accel.tobytes()).digest(), motion.dt
        if key in self._places:
            raise OtherContent(f"the same samples as {self._places[key]}")
        if place in self.motions:
            raise ValueError("the archive holds two different files of this name")
        self._places[key], self.motions[place] = place, motion

    @contextmanager
    def _accounting(self, entry: Entry, place: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            harmless = isinstance(error, OtherContent) or (
                isinstance(error, Unrecognised) and not _RECORD_SUFFIX.fullmatch(entry.path.suffix)
            )
            (self.skipped if harmless else self.unreadable)[place] = str(error)


def _refuse_by_name(stem: str) -> None:
    """One `units=` for a whole folder must not make acceleration of "gm1_vel.txt"."""
    quantities = named_quantities(stem.lower())
    if quantities and "acceleration" not in quantities:
        raise OtherContent(f"it states no units, and its name says {quantities[0]}")


def _listing(outcome: str, reasons: dict[str, str]) -> str:
    lines = "".join(f"\n  {place}: {reason}" for place, reason in reasons.items())
    return f"{len(reasons)} {outcome}{':' if reasons else ''}{lines}"
