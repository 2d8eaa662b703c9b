"""Elastic periods of a mesh under its gravity load. No backend is needed."""

import numpy as np

from ffe.mesh import Mesh


def periods(mesh: Mesh, count: int) -> np.ndarray:
    """The longest periods in s of the modes that mostly sway, longest first."""
    from scipy.linalg import LinAlgError, cho_factor, cho_solve, eigh

    equation = _equations(mesh)
    size, ends = equation.max() + 1, equation[mesh.elements].reshape(-1, 6)

    def assemble(per_element: np.ndarray) -> np.ndarray:
        # Fixed freedoms have the number -1, and so land in a last row that is dropped.
        matrix = np.zeros((size + 1, size + 1))
        np.add.at(matrix, (ends[:, :, None], ends[:, None, :]), per_element)
        return matrix[:-1, :-1]

    def gather(per_node: np.ndarray) -> np.ndarray:
        return np.bincount(equation.ravel() + 1, per_node.ravel())[1:]

    chord = np.diff(mesh.nodes[mesh.elements], axis=1)[:, 0]
    length = np.hypot(*chord.T)
    (cos, sin), zero = chord.T / length, np.zeros_like(length)
    stretch = np.stack([-cos, -sin, zero, cos, sin, zero], 1)
    turn = np.stack([sin, -cos, zero, -sin, cos, zero], 1) / length[:, None]
    bend = np.eye(6)[[2, 5]] - turn[:, None]
    axial = mesh.steel.elastic_modulus * mesh.fibre_area.sum(1) / length
    flexural = mesh.steel.elastic_modulus * (mesh.fibre_area * mesh.fibre_offset**2).sum(1) / length
    elastic = assemble(
        np.einsum("e,ei,ej->eij", axial, stretch, stretch)
        + np.einsum("e,eai,ab,ebj->eij", flexural, bend, np.array([[4.0, 2], [2, 4]]), bend)
    )
    settled = np.append(cho_solve(cho_factor(elastic), gather(mesh.load)), 0)
    force = axial * np.sum(stretch * settled[ends], 1)
    try:
        factor = cho_factor(
            elastic + assemble(np.einsum("e,ei,ej->eij", force * length, turn, turn))
        )
    except LinAlgError:
        raise ValueError(
            "the frame cannot carry its gravity load: it buckles elastically"
        ) from None
    # Inertia acts sideways only, which leaves out the beams' own vertical modes.
    root_mass = np.sqrt(gather(np.outer(mesh.mass, [1, 0, 0])))
    shapes = np.diag(root_mass)[:, root_mass > 0]
    flexibility = eigh(shapes.T @ cho_solve(factor, shapes), eigvals_only=True)
    return 2 * np.pi * np.sqrt(flexibility[::-1][:count])


def _equations(mesh: Mesh) -> np.ndarray:
    """Each freedom's equation number, `[node, 3]`, with -1 for the fixed ones."""
    free = ~mesh.fixed
    free[:, 0] &= mesh.leader == np.arange(len(free))
    equation = np.where(free, np.cumsum(free).reshape(free.shape) - 1, -1)
    equation[:, 0] = equation[mesh.leader, 0]
    return equation
