"""Wide-flange sections, bent about their strong axis."""

from __future__ import annotations

from typing import cast

import equinox as eqx
import numpy as np

from ffe.checks import number
from jaxmlper.arrays import is_traced

INCH = 0.0254
WEB_FIBRES = 4
# Each fibre's plate, from the bottom up: a flange, the web, the other flange.
FIBRE_PLATES = np.array([0, *[1] * WEB_FIBRES, 2])
_FLANGES = FIBRE_PLATES - 1
_WEB = np.r_[0, (np.arange(WEB_FIBRES) + 0.5) / WEB_FIBRES - 0.5, 0]


class WideFlange(eqx.Module):
    """A doubly symmetric I-section without fillets. Dimensions are in m.

    >>> round(WideFlange.from_inches(10.5, 0.26, 5.77, 0.44).area * 1e6)
    4890
    """

    depth: float
    web_thickness: float
    flange_width: float
    flange_thickness: float

    def __init__(
        self, depth: float, web_thickness: float, flange_width: float, flange_thickness: float
    ) -> None:
        self.depth = number("a section's depth", depth, 0.02, 3, "m")
        self.web_thickness = number("a section's web_thickness", web_thickness, 0.001, 0.2, "m")
        self.flange_width = number("a section's flange_width", flange_width, 0.01, 2, "m")
        self.flange_thickness = number(
            "a section's flange_thickness", flange_thickness, 0.001, 0.2, "m"
        )
        if is_traced(vars(self)):
            return
        if self.web_depth <= 0:
            raise ValueError(
                f"two flanges of flange_thickness {flange_thickness:g} m leave no web in a "
                f"section of depth {depth:g} m"
            )
        if self.web_thickness > self.flange_width:
            raise ValueError(
                f"a section's web_thickness, {web_thickness:g} m, exceeds its flange_width, "
                f"{flange_width:g} m"
            )

    @classmethod
    def from_inches(
        cls, depth: float, web_thickness: float, flange_width: float, flange_thickness: float
    ) -> WideFlange:
        """The same four dimensions, in inches."""
        return cls(depth * INCH, web_thickness * INCH, flange_width * INCH, flange_thickness * INCH)

    @property
    def web_depth(self) -> float:
        """Between the flanges, in m."""
        return self.depth - 2 * self.flange_thickness

    @property
    def area(self) -> float:
        """In m²."""
        return 2 * self.flange_width * self.flange_thickness + self.web_depth * self.web_thickness

    @property
    def plastic_modulus(self) -> float:
        """About the strong axis, in m³."""
        offset, area = self.fibres()
        return cast(float, abs(offset) @ area)

    def fibres(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets from the centroid and areas: one fibre in each flange, and the web's between."""
        offset = _FLANGES * (self.depth - self.flange_thickness) / 2 + _WEB * self.web_depth
        flange, web = self.flange_width * self.flange_thickness, self.web_depth * self.web_thickness
        return offset, (_FLANGES != 0) * flange + (_FLANGES == 0) * web / WEB_FIBRES

    def section_factor(self, *, under_slab: bool, boxed: bool) -> float:
        """Heated perimeter per area in 1/m, along the contour or the box around it."""
        inner_faces = 0 if boxed else 2 * (self.flange_width - self.web_thickness)
        outer_faces = 2 * self.depth + (1 if under_slab else 2) * self.flange_width
        return (outer_faces + inner_faces) / self.area

    def plate_factors(self, *, under_slab: bool, boxed: bool) -> np.ndarray:
        """Those of the bottom flange, web and top flange. Their mean by area is the section's."""
        width, thickness = self.flange_width, self.flange_thickness
        flange = 2 * (width + thickness) - self.web_thickness
        faces = np.array([flange, 2 * self.web_depth, flange - under_slab * width])
        areas = np.array([width * thickness, self.web_depth * self.web_thickness])[[0, 1, 0]]
        whole = self.section_factor(under_slab=under_slab, boxed=boxed) * self.area
        return np.asarray(whole * faces / faces.sum() / areas)
