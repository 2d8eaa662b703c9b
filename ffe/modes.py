"""Elastic periods of a mesh under its gravity load. No backend is needed."""

from typing import Any

import numpy as np

from _jaxquake.arrays import summed_at
from ffe.mesh import Mesh, equation_numbers
from jaxmlper.arrays import is_traced, namespace


def periods(mesh: Mesh, count: int) -> np.ndarray:
    """The longest periods in s of the modes that mostly sway, longest first."""
    xp, equation = namespace(mesh), equation_numbers(mesh)
    size, ends = equation.max() + 1, equation[mesh.elements].reshape(-1, 6)

    # Fixed freedoms have the number -1, and so land in a first row that is dropped.
    def assemble(per_element: np.ndarray) -> Any:
        cells = (ends[:, :, None] + 1) * (size + 1) + ends[:, None, :] + 1
        return summed_at((size + 1) ** 2, cells, per_element).reshape(size + 1, -1)[1:, 1:]

    def gather(per_node: np.ndarray) -> Any:
        return summed_at(size + 1, equation + 1, per_node)[1:]

    chord = xp.diff(mesh.nodes[mesh.elements], axis=1)[:, 0]
    length = xp.hypot(*chord.T)
    (cos, sin), zero = chord.T / length, xp.zeros_like(length)
    stretch = xp.stack([-cos, -sin, zero, cos, sin, zero], 1)
    turn = xp.stack([sin, -cos, zero, -sin, cos, zero], 1) / length[:, None]
    bend = np.eye(6)[[2, 5]] - turn[:, None]
    axial = mesh.steel.elastic_modulus * mesh.fibre_area.sum(1) / length
    flexural = mesh.steel.elastic_modulus * (mesh.fibre_area * mesh.fibre_offset**2).sum(1) / length
    elastic = assemble(
        xp.einsum("e,ei,ej->eij", axial, stretch, stretch)
        + xp.einsum("e,eai,ab,ebj->eij", flexural, bend, np.array([[4.0, 2], [2, 4]]), bend)
    )
    settled = xp.append(_solve(elastic, gather(mesh.load)), 0)
    force = axial * xp.sum(stretch * settled[ends], 1)
    loaded = elastic + assemble(xp.einsum("e,ei,ej->eij", force * length, turn, turn))
    # Inertia acts sideways only, which leaves out the beams' own vertical modes.
    sways = np.unique(equation[~mesh.fixed[:, 0], 0])
    root_mass = gather(xp.outer(mesh.mass, np.array([1, 0, 0])))[sways]
    root_mass = xp.sqrt(xp.where(root_mass > 0, root_mass, 1)) * (root_mass > 0)
    shapes = (np.arange(size)[:, None] == sways) * root_mass
    flexibility = xp.linalg.eigvalsh(shapes.T @ _solve(loaded, shapes))
    return 2 * np.pi * xp.sqrt(flexibility[::-1][:count])


def _solve(stiffness: Any, loads: Any) -> Any:
    if is_traced(stiffness, loads):
        from jax.scipy.linalg import cho_factor, cho_solve
    else:
        from scipy.linalg import cho_factor, cho_solve  # type: ignore[no-redef]
    try:
        return cho_solve(cho_factor(stiffness), loads)
    except np.linalg.LinAlgError:
        raise ValueError(
            "the frame cannot carry its gravity load: it buckles elastically"
        ) from None
