"""A regular steel moment frame, and the part of it that burns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import numpy as np

from ffe.checks import between, flag, instance, number, or_default
from ffe.mesh import Mesh, mesh_frame
from ffe.modes import periods
from ffe.sections import WideFlange
from ffe.steel import Steel
from jaxmlper.arrays import as_floats, enforce, is_traced, namespace, whole_number

MOST_STOREYS = 30
MOST_BAYS = 12


class Frame(eqx.Module):
    """A plane frame with rigid joints and fixed bases. Its mass is its line load.

    Storeys and bays are numbered from 1, from the ground up and from the left. `columns`, `beams`
    and `line_load` take one value, one per storey, or for each storey one per member.

    Args:
        bay_widths: In m.
        storey_heights: In m.
        columns: `WideFlange` sections.
        beams: `WideFlange` sections of the floor on top of each storey.
        line_load: On the beams in N/m, with their own weight.
        steel: `Steel()` by default.
        lean: The initial out-of-plumb, as a ratio of height. Under 1e-5 counts as 1e-5.
        diaphragms: Whether each floor's joints sway as one. The heated floor's never do.
        heated_storey: The fire heats this storey's columns and the beams above them.
        heated_bays: All by default. A bay's fire heats the columns on both of its sides.

    >>> Frame.example(diaphragms=False).periods().round(2)
    array([0.84, 0.27, 0.15])
    """

    bay_widths: np.ndarray
    storey_heights: np.ndarray
    columns: tuple[tuple[WideFlange, ...], ...]
    beams: tuple[tuple[WideFlange, ...], ...]
    line_load: np.ndarray
    steel: Steel
    lean: float
    diaphragms: bool = eqx.field(static=True)
    heated_storey: int = eqx.field(static=True)
    heated_bays: tuple[int, ...] = eqx.field(static=True)

    def __init__(
        self,
        bay_widths: Any,
        storey_heights: Any,
        columns: Any,
        beams: Any,
        line_load: Any,
        steel: Steel | None = None,
        lean: float = 1 / 500,
        diaphragms: bool = True,
        heated_storey: int = 1,
        heated_bays: Sequence[int] | None = None,
    ) -> None:
        self.bay_widths = _lengths("bay_widths", bay_widths, MOST_BAYS, 30)
        self.storey_heights = _lengths("storey_heights", storey_heights, MOST_STOREYS, 15)
        self.columns = _sections("columns", columns, self.storeys, self.bays + 1)
        self.beams = _sections("beams", beams, self.storeys, self.bays)
        loads = _per_member("line_load", line_load, self.storeys, self.bays)
        self.line_load = _floats(loads, "line_load")
        enforce([between("line_load", self.line_load, 500, np.inf, "N/m")])
        self.steel = or_default("steel", steel, Steel)
        self.lean = number("lean", lean, -0.02, 0.02)
        self.diaphragms = flag("diaphragms", diaphragms)
        self.heated_storey = whole_number("heated_storey", heated_storey, 1, self.storeys)
        bays = range(1, self.bays + 1) if heated_bays is None else np.ravel(heated_bays).tolist()
        self.heated_bays = tuple(
            sorted({whole_number("heated_bays", bay, 1, self.bays) for bay in bays})
        )
        if not self.heated_bays:
            raise ValueError("heated_bays is empty: the fire needs at least one bay")

    @classmethod
    def regular(
        cls,
        storeys: int,
        bays: int,
        *,
        columns: Any,
        beams: Any,
        line_load: Any,
        storey_height: float = 3.5,
        bay_width: float = 6.0,
        yield_strength: float = 415e6,
        **others: Any,
    ) -> Frame:
        """A frame of equal storeys and equal bays. Other arguments are those of `Frame`."""
        if "steel" in others:
            raise TypeError("regular() takes yield_strength; for any other steel, call Frame()")
        widths = [bay_width] * whole_number("bays", bays, 1, MOST_BAYS)
        heights = [storey_height] * whole_number("storeys", storeys, 1, MOST_STOREYS)
        return cls(widths, heights, columns, beams, line_load, Steel(yield_strength), **others)

    @classmethod
    def example(
        cls,
        line_load: Any = 25e3,
        yield_strength: float = 415e6,
        diaphragms: bool = True,
        **others: Any,
    ) -> Frame:
        """The paper's office frame, with the sections of the OpenSeesPy example that it adapts.

        The paper gives no loads, so the line load (N/m) and the lean are assumptions.
        """
        beams = [(8.3, 0.44, 8.11, 0.685), (8.2, 0.40, 8.01, 0.65), (8.0, 0.40, 7.89, 0.60)]
        return cls(
            bay_widths=[5.3, 2.54, 5.3],
            storey_heights=[3.05] * 3,
            columns=WideFlange.from_inches(10.5, 0.26, 5.77, 0.44),
            beams=[WideFlange.from_inches(*inches) for inches in beams],
            line_load=line_load,
            steel=Steel(yield_strength),
            diaphragms=diaphragms,
            **others,
        )

    @property
    def storeys(self) -> int:
        return len(self.storey_heights)

    @property
    def bays(self) -> int:
        return len(self.bay_widths)

    @property
    def heated_lines(self) -> tuple[int, ...]:
        """The heated columns' lines, numbered from 1."""
        return tuple(sorted({line for bay in self.heated_bays for line in (bay, bay + 1)}))

    def mesh(self, elements: int = 4) -> Mesh:
        """The finite-element model, with this many elements per member."""
        return mesh_frame(self, elements)

    def periods(self) -> np.ndarray:
        """One elastic period per storey in s, longest first, with the softening by gravity."""
        if not is_traced(self):
            self.check_strength()
        return periods(self.mesh(), self.storeys)

    def check_strength(self) -> None:
        """Refuse loads above the plastic capacity of one beam or of one storey's columns."""
        strength = self.steel.yield_strength
        for floor, bay in np.ndindex(self.line_load.shape):
            moment = strength * self.beams[floor][bay].plastic_modulus
            if self.line_load[floor, bay] >= (most := 16 * moment / self.bay_widths[bay] ** 2):
                raise ValueError(
                    f"the frame cannot carry its gravity load: the beam over storey {floor + 1}, "
                    f"bay {bay + 1} forms a mechanism at {most:.4g} N/m, but its line_load is "
                    f"{self.line_load[floor, bay]:.4g} N/m"
                )
        for storey, columns in enumerate(self.columns):
            weight = np.sum(self.line_load[storey:] @ self.bay_widths)
            if weight >= (most := strength * sum(column.area for column in columns)):
                raise ValueError(
                    f"the frame cannot carry its gravity load: the columns of storey {storey + 1} "
                    f"yield at {most:.4g} N, but carry {weight:.4g} N"
                )

    def __repr__(self) -> str:
        bays = ", ".join(map(str, self.heated_bays))
        return (
            f"Frame({self.storeys} storeys, {self.bays} bays, "
            f"fire in storey {self.heated_storey}, bays {bays})"
        )


def _floats(value: Any, name: str) -> np.ndarray:
    return namespace(value).asarray(as_floats(value, name), float)


def _lengths(name: str, value: Any, most: int, longest: float) -> np.ndarray:
    lengths = _floats(value, name)
    if lengths.ndim != 1 or not 1 <= lengths.size <= most:
        raise ValueError(f"{name} must list 1 to {most} lengths, but has shape {lengths.shape}")
    enforce([between(name, lengths, 0.5, longest, "m")])
    return lengths


def _per_member(name: str, value: Any, storeys: int, members: int) -> list[list[Any]]:
    def spread(item: Any, count: int, what: str) -> list[Any]:
        if not isinstance(item, list | tuple) and not np.ndim(item):
            return [item] * count
        if len(item) != count:
            raise ValueError(f"{name} lists {len(item)} values, but there are {count} {what}")
        return list(item)

    rows = spread(value, storeys, "storeys")
    return [spread(row, members, "members in a storey") for row in rows]


def _sections(name: str, value: Any, storeys: int, members: int) -> Any:
    rows = _per_member(name, value, storeys, members)
    return tuple(tuple(instance(f"each of the {name}", x, WideFlange) for x in row) for row in rows)
