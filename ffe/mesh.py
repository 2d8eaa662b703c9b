"""The finite-element model that every backend analyses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from _jaxquake.arrays import replace, summed_at
from ffe.steel import Steel
from jaxmlper.arrays import STANDARD_GRAVITY, namespace

if TYPE_CHECKING:
    from ffe.frame import Frame

# Two-point Gauss–Radau integration is exact for an elastic element, and puts a section at the
# very end, where the hinge forms. Gauss–Legendre points overrate a coarse mesh's strength.
SECTION_POSITIONS = (0.0, 2 / 3)
SECTION_WEIGHTS = (0.25, 0.75)
# A perfectly upright frame can balance past the point at which it would sway.
_LEAST_LEAN = 1e-5


class Mesh(NamedTuple):
    """Nodes, with the freedoms x, y and rotation, and fibre beam-columns between them. SI.

    Attributes:
        nodes: Coordinates, `[node, 2]`.
        fixed: `[node, 3]`.
        leader: For each node, the one whose sway it follows: itself, if it has no diaphragm.
        load: Gravity, `[node, 3]`.
        mass: `[node]`, in both directions.
        members: `[member, node]`, each from its lower or left end.
        elements: `[element, 2]` nodes, member by member, the one where a hinge may form first.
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
    members: np.ndarray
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

    def varied(self, load_factor: Any, mass_factor: Any, strength_factor: Any) -> Mesh:
        steel = replace(self.steel, yield_strength=self.steel.yield_strength * strength_factor)
        return self._replace(
            load=self.load * load_factor, mass=self.mass * mass_factor, steel=steel
        )


def elements_of(members: np.ndarray) -> np.ndarray:
    """Hinges form at a member's ends and in its middle, so each quarter points away from one."""
    count = members.shape[1] - 1
    quarter = 4 * (np.arange(count) + 0.5) // count if count > 2 else np.arange(count)
    pairs = np.stack([members[:, :-1], members[:, 1:]], -1)
    return np.where(quarter[:, None] % 2, pairs[..., ::-1], pairs).reshape(-1, 2)


def mesh_frame(frame: Frame, count: int) -> Mesh:
    """Cut each member into an even `count` of elements, the shortest at its ends."""
    xp, lines = namespace(frame), frame.bays + 1
    widths, heights = xp.asarray(frame.bay_widths), xp.asarray(frame.storey_heights)
    x, y = xp.meshgrid(*(xp.pad(each.cumsum(), (1, 0)) for each in (widths, heights)))
    lean = xp.copysign(xp.maximum(abs(frame.lean), _LEAST_LEAN), frame.lean)
    corners = xp.stack([x + lean * y, y], -1).reshape(-1, 2)
    joint = np.arange(len(corners)).reshape(x.shape)

    # Each storey has its columns, then its beams.
    first = np.c_[joint[:-1], joint[1:, :-1]].ravel()
    last = np.c_[joint[1:], joint[1:, 1:]].ravel()
    inner = joint.size + np.arange(first.size * (count - 1)).reshape(first.size, -1)
    members = np.c_[first, inner, last]
    beams = members.reshape(frame.storeys, -1, count + 1)[:, lines:].reshape(-1, count + 1)
    even = np.linspace(0, 1, count + 1)
    cuts = even - 0.05 * np.sin(2 * np.pi * even)
    between = corners[first, None] + cuts[1:-1, None] * (corners[last] - corners[first])[:, None]
    nodes = xp.concatenate([corners, between.reshape(-1, 2)])
    rows = zip(frame.columns, frame.beams, strict=True)
    fibres = xp.asarray([each.fibres() for columns, floor in rows for each in columns + floor])
    heated = np.zeros((frame.storeys, lines + frame.bays), bool)
    burning = np.r_[frame.heated_lines, np.add(frame.heated_bays, lines)]
    heated[frame.heated_storey - 1, burning - 1] = True

    tributary = np.convolve(np.diff(cuts), [0.5, 0.5])
    weight = summed_at(len(nodes), beams, xp.outer(frame.line_load * widths, tributary))
    # Mid-span against each support, so that a beam left hanging by a failed column counts.
    sag, gauge = np.zeros((2 * len(beams), len(nodes))), np.arange(2 * len(beams))
    sag[gauge, beams[:, [0, -1]].ravel()], sag[gauge, beams[:, count // 2].repeat(2)] = 1, -1

    drifts, leader = np.zeros((2, frame.storeys, len(nodes))), np.arange(len(nodes))
    every = list(range(lines))
    cold = [line for line in every if line + 1 not in frame.heated_lines] or every
    for storey in range(frame.storeys):
        burns = storey + 1 == frame.heated_storey
        for drift, used in zip(drifts, (every, cold if burns else every), strict=True):
            drift[storey, joint[storey : storey + 2, used]] = np.array([[-1], [1]]) / len(used)
        if frame.diaphragms and not burns:
            leader[joint[storey + 1]] = joint[storey + 1, 0]

    fixed = np.zeros((len(nodes), 3), bool)
    fixed[joint[0]] = True
    return Mesh(
        nodes=nodes,
        fixed=fixed,
        leader=leader,
        load=weight[:, None] * np.array([0, -1, 0]),
        mass=weight / STANDARD_GRAVITY,
        members=members,
        elements=elements_of(members),
        fibre_offset=fibres[:, 0].repeat(count, 0),
        fibre_area=fibres[:, 1].repeat(count, 0),
        heated=heated.repeat(count),
        steel=frame.steel,
        drift=drifts[0] / heights[:, None],
        cold_drift=drifts[1] / heights[:, None],
        sag=sag / xp.tile(widths, frame.storeys).repeat(2)[:, None],
        reach=0.1 * xp.concatenate([heights.sum()[None] / 2, heights, widths]).max(),
    )


def equation_numbers(mesh: Mesh) -> np.ndarray:
    """Each freedom's, `[node, 3]`, in the nodes' order and with -1 for the fixed ones."""
    free = ~mesh.fixed
    free[:, 0] &= mesh.leader == np.arange(len(free))
    equation = np.where(free, np.cumsum(free).reshape(free.shape) - 1, -1)
    equation[:, 0] = equation[mesh.leader, 0]
    return equation
