"""The finite-element model that every backend analyses."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import equinox as eqx
import numpy as np

from ffe.sections import WideFlange
from ffe.steel import Steel
from jaxmlper.arrays import STANDARD_GRAVITY

if TYPE_CHECKING:
    from ffe.frame import Frame

# Two-point Gauss–Radau integration is exact for an elastic element, and puts a section at the
# very end, where the hinge forms. Gauss–Legendre points overrate a coarse mesh's strength.
SECTION_POSITIONS = (0.0, 2 / 3)
SECTION_WEIGHTS = (0.25, 0.75)


class Mesh(NamedTuple):
    """Nodes, with the freedoms x, y and rotation, and fibre beam-columns between them. SI.

    Attributes:
        nodes: Coordinates, `[node, 2]`.
        fixed: `[node, 3]`.
        leader: For each node, the one whose sway it follows: itself, if it has no diaphragm.
        load: Gravity, `[node, 3]`.
        mass: `[node]`, in both directions.
        elements: `[element, 2]` nodes, the one where a hinge may form first.
        fibre_offset, fibre_area: `[element, fibre]`.
        heated: `[element]`.
        drift: Turns the nodes' x displacements into storeys' drift ratios.
        cold_drift: The same over the unheated column lines alone, in storeys that have any.
        sag: Turns their y displacements into beams' deflections per span.
        reach: A node that moves this far in search of equilibrium has run away.
    """

    nodes: np.ndarray
    fixed: np.ndarray
    leader: np.ndarray
    load: np.ndarray
    mass: np.ndarray
    elements: np.ndarray
    fibre_offset: np.ndarray
    fibre_area: np.ndarray
    heated: np.ndarray
    steel: Steel
    drift: np.ndarray
    cold_drift: np.ndarray
    sag: np.ndarray
    reach: float

    def worst_drift(self, sway: np.ndarray) -> float:
        """The highest storey drift ratio that thermal expansion does not explain.

        Expansion cancels in the mean over all column lines while their stiffness is even, and in
        the mean over the cold lines once the hot ones are soft. Only drift that both show counts.
        """
        every, cold = self.drift @ sway, self.cold_drift @ sway
        return float(
            np.max(np.minimum(np.abs(every), np.abs(cold)) * (every * cold > 0), initial=0)
        )

    def varied(self, load_factor: float, mass_factor: float, strength_factor: float) -> Mesh:
        strength = self.steel.yield_strength * strength_factor
        steel = eqx.tree_at(lambda steel: steel.yield_strength, self.steel, strength)
        return self._replace(
            load=self.load * load_factor, mass=self.mass * mass_factor, steel=steel
        )


def mesh_frame(frame: Frame, count: int) -> Mesh:
    """Cut each member into an even `count` of elements, the shortest at its ends."""
    x, y = (np.r_[0, np.cumsum(each)] for each in (frame.bay_widths, frame.storey_heights))
    nodes = [np.array([across + frame.lean * up, up]) for up in y for across in x]
    joint = np.arange(len(nodes)).reshape(len(y), len(x))
    even = np.linspace(0, 1, count + 1)
    cuts = even - 0.05 * np.sin(2 * np.pi * even)
    elements, sections, heated = [], [], []

    def add_member(first: int, last: int, section: WideFlange, hot: bool) -> list[int]:
        chain = [first, *range(len(nodes), len(nodes) + count - 1), last]
        nodes.extend(nodes[first] + cut * (nodes[last] - nodes[first]) for cut in cuts[1:-1])
        for index, pair in enumerate(pairwise(chain)):
            # Hinges form at the ends and in the middle, so each quarter points away from one.
            quarter = int(4 * (index + 0.5) / count) if count > 2 else 3 * index
            elements.append(pair[::-1] if quarter % 2 else pair)
        sections.extend([section.fibres()] * count)
        heated.extend([hot] * count)
        return chain

    beams = {}
    for storey in range(frame.storeys):
        burns = storey + 1 == frame.heated_storey
        for line, column in enumerate(frame.columns[storey]):
            hot = burns and line + 1 in frame.heated_lines
            add_member(joint[storey, line], joint[storey + 1, line], column, hot)
        for bay, beam in enumerate(frame.beams[storey]):
            hot = burns and bay + 1 in frame.heated_bays
            left, right = joint[storey + 1, bay : bay + 2]
            beams[storey, bay] = add_member(left, right, beam, hot)

    weight, sag = np.zeros(len(nodes)), np.zeros((len(beams), 2, len(nodes)))
    tributary = np.convolve(np.diff(cuts), [0.5, 0.5])
    for row, ((storey, bay), chain) in enumerate(beams.items()):
        span = frame.bay_widths[bay]
        weight[chain] += frame.line_load[storey, bay] * span * tributary
        # Mid-span against each support, so that a beam left hanging by a failed column counts.
        sag[row, [0, 1], [chain[0], chain[-1]]] = 1 / span
        sag[row, :, chain[count // 2]] = -1 / span

    drifts, leader = np.zeros((2, frame.storeys, len(nodes))), np.arange(len(nodes))
    every = list(range(len(x)))
    cold = [line for line in every if line + 1 not in frame.heated_lines] or every
    for storey, height in enumerate(frame.storey_heights):
        for drift, lines in zip(
            drifts, (every, cold if storey + 1 == frame.heated_storey else every), strict=True
        ):
            drift[storey, joint[storey : storey + 2, lines]] = np.array([[-1], [1]]) / (
                height * len(lines)
            )
        if frame.diaphragms and storey + 1 != frame.heated_storey:
            leader[joint[storey + 1]] = joint[storey + 1, 0]

    fixed = np.zeros((len(nodes), 3), bool)
    fixed[joint[0]] = True
    offset, area = np.moveaxis(np.array(sections), 1, 0)
    return Mesh(
        nodes=np.array(nodes),
        fixed=fixed,
        leader=leader,
        load=np.outer(weight, [0, -1, 0]),
        mass=weight / STANDARD_GRAVITY,
        elements=np.array(elements),
        fibre_offset=offset,
        fibre_area=area,
        heated=np.array(heated),
        steel=frame.steel,
        drift=drifts[0],
        cold_drift=drifts[1],
        sag=sag.reshape(-1, len(nodes)),
        reach=0.1 * float(max(y[-1] / 2, *frame.storey_heights, *frame.bay_widths)),
    )
