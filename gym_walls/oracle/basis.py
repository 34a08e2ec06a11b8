"""Functions that are linear on each piece of a mesh, and their expectations after one step.

A value is held as F(s) + r(s) G(s), where r is the reward for a step that ends at s. It jumps at
a zone's edge, as r does, but F and G do not. Coefficients are (6 × pieces,): F's, then G's.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..arrays import Floats, Ints, States
from ..compiled import inlined, kernel
from .mesh import Mesh
from .moves import Moves

TERMS = 3  # a linear function's coefficients: 1, x and y


def expectation(mesh: Mesh, parts: Iterable[Moves]) -> sparse.csr_array:
    """(n, 6 × pieces) takes coefficients to each state's Σ probability × value after a move."""
    # The copies free each part's far larger buffers for the next.
    entries = [[array.copy() for array in _entries(mesh, moves)] for moves in parts]
    values, columns, starts = zip(*entries, strict=True)
    row_starts = np.cumsum(np.concatenate([[0], *map(np.diff, starts)]), dtype=np.int32)
    return sparse.csr_array(
        (np.concatenate(values), np.concatenate(columns), row_starts),
        shape=(len(row_starts) - 1, 2 * TERMS * len(mesh.frames)),
    )


def expected_values(mesh: Mesh, coefficients: Floats, moves: Moves) -> Floats:
    """(d, n) :func:`expectation` of (d, 6 × pieces) coefficients, with no sparse matrix built."""
    return _product(*_entries(mesh, moves), coefficients)


def _entries(mesh: Mesh, moves: Moves) -> tuple[Floats, NDArray[np.int32], NDArray[np.int32]]:
    tree = mesh.grid, mesh.lines, mesh.children, mesh.piece_of_node, mesh.frames
    return _moments(*tree, moves.firsts, moves.ends, moves.rewards, moves.probabilities)


def basis_at(mesh: Mesh, points: States, pieces: Ints) -> Floats:
    """(q, 3) the basis functions of (q,) pieces, each at its own one of (q, 2) points."""
    frames = mesh.frames[pieces]
    return np.column_stack([np.ones(len(points)), (points - frames[:, :2]) * frames[:, 2:]])


def by_piece(terms: Floats, pieces: Ints) -> Floats:
    """(pieces, ...) sums of (q, ...) terms, whose (q,) pieces are consecutive and in order."""
    return np.add.reduceat(terms, np.searchsorted(pieces, np.arange(pieces[0], pieces[-1] + 1)))


def gram_matrices(basis: Floats, weights: Floats, pieces: Ints) -> Floats:
    """(pieces, 3, 3) the weighted sums of products of (q, 3) basis functions."""
    gram = by_piece(weights[:, None, None] * basis[:, :, None] * basis[:, None], pieces)
    gram += gram[:, :1, :1] * np.diag([0, 1e-7, 1e-7])  # a sliver has no slope across it
    return gram


def projection(basis: Floats, pieces: Ints, masses: Floats, gram: Floats) -> sparse.csr_array:
    """(3p, q) takes h at q points to the fit of h / w, from (p, 3, 3) ``gram`` weighted by w."""
    local = pieces - pieces[0]
    entries = np.einsum("qij,qj->qi", np.linalg.inv(gram)[local], masses[:, None] * basis)
    rows = TERMS * local[:, None] + np.arange(TERMS)
    columns = np.arange(0, rows.size + 1, TERMS, dtype=np.int32)
    return sparse.csc_array((entries.ravel(), rows.ravel().astype(np.int32), columns)).tocsr()


@inlined
def leaf_at(grid: Floats, lines: Floats, children: Ints, x: float, y: float) -> np.uint64:
    column = min(max((x - grid[0]) * grid[2], 0.0), grid[4] - 1)
    row = min(max((y - grid[1]) * grid[3], 0.0), grid[5] - 1)
    node = np.uint64(int(row) * int(grid[4]) + int(column))
    while children[node] >= 0:
        above = lines[node, 0] * x + lines[node, 1] * y + lines[node, 2] > 0
        node = np.uint64(children[node] + above)
    return node


@kernel
def _moments(
    grid: Floats,
    lines: Floats,
    children: Ints,
    piece_of_node: Ints,
    frames: Floats,
    firsts: Ints,
    ends: States,
    rewards: Floats,
    probabilities: Floats,
) -> tuple[Floats, NDArray[np.int32], NDArray[np.int32]]:
    """CSR arrays. Neighbouring headings mostly land in one piece, and share their entries."""
    values = np.empty(2 * TERMS * len(ends))
    columns = np.empty(len(values), dtype=np.int32)
    row_starts = np.zeros(len(firsts), dtype=np.int32)
    filled = 0
    for i in range(len(firsts) - 1):
        run_piece, run_reward, mass, moment_x, moment_y = -1, 0.0, 0.0, 0.0, 0.0
        for signed in range(firsts[i], firsts[i + 1] + 1):
            piece, reward, probability, x, y = -1, 0.0, 0.0, 0.0, 0.0
            if signed < firsts[i + 1]:
                move = np.uint64(signed)
                x, y = np.float64(ends[move, 0]), np.float64(ends[move, 1])
                piece = piece_of_node[leaf_at(grid, lines, children, x, y)]
                reward, probability = rewards[move], probabilities[move]
            if piece != run_piece or reward != run_reward:
                if run_piece >= 0:
                    local_x = (moment_x - mass * frames[run_piece, 0]) * frames[run_piece, 2]
                    local_y = (moment_y - mass * frames[run_piece, 1]) * frames[run_piece, 2]
                    for half in range(1 + (run_reward != 0)):
                        factor = run_reward if half else 1.0
                        values[filled] = factor * mass
                        values[filled + 1] = factor * local_x
                        values[filled + 2] = factor * local_y
                        for term in range(TERMS):
                            columns[filled + term] = TERMS * (half * len(frames) + run_piece) + term
                        filled += TERMS
                run_piece, run_reward, mass, moment_x, moment_y = piece, reward, 0.0, 0.0, 0.0
            mass += probability
            moment_x += probability * x
            moment_y += probability * y
        row_starts[i + 1] = filled
    return values[:filled], columns[:filled], row_starts


@kernel
def _product(
    values: Floats, columns: NDArray[np.int32], row_starts: NDArray[np.int32], vectors: Floats
) -> Floats:
    totals = np.zeros((len(vectors), len(row_starts) - 1))
    for which in range(len(vectors)):
        vector = vectors[which]
        for row in range(totals.shape[1]):
            total = 0.0
            for entry in range(row_starts[row], row_starts[row + 1]):
                total += values[np.uint32(entry)] * vector[np.uint32(columns[np.uint32(entry)])]
            totals[which, row] = total
    return totals
