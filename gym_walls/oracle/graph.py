"""Follows a policy's likely moves exactly, from each state that is asked about.

A mesh holds averages. A policy with a few actions keeps to isolated points, such as a lattice, at
which the value is far from the average. For any approximation Ṽ with Bellman residual δ,

    V(s) = Ṽ(s) + Σ discounted visits to x × δ(x),

so each state grows its own graph of the points that it visits most, and sums δ over them by
forward push. A graph that closes gives the exact value. Otherwise the mesh stands in beyond it.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints, States
from ..compiled import inlined, kernel
from ..progress import track
from ..world.layouts.layout import Layout
from .moves import Moves, chunks

CLOSED = 1e-5  # the discounted probability that a closed graph may leave to the mesh
# Points merge within this share of a step, or rounding would keep a lattice from closing.
MERGING = 2.0**-14
# The frontier of n points of a lattice has under this many times √n, and a lattice has under this
# many points in a square step. A graph within both limits grows past its budget, until it closes.
LATTICE_FRONTIER, LATTICE_DENSITY = 6.0, 8.0
# A full graph restarts in the next capacity. Most paths end within the first.
SHORT_PATH, *CAPACITIES = (2**power for power in (5, 9, 12, 15, 18, 21))
NODES_AT_ONCE, NODES_IN_A_STEP = 2**20, 1_024
EDGES_PER_NODE = 4
NODES, EXPANDED, EDGES, STATUS = range(4)
GROWING, DONE, FULL = range(3)

Indices: TypeAlias = NDArray[np.int32]


class Step(Protocol):
    """One exact step from n states, as :class:`Backup` takes it, over k approximations."""

    moves: Moves
    discounts: Floats  # (n,)
    likely: Floats  # (n,) the probability above which a move is followed
    values: Floats  # (k, n), or any shape with k rows in all

    @property
    def residuals(self) -> Floats:
        """``values`` less each approximation's own."""


class Estimates(NamedTuple):
    """Values at n states, from each of k approximations."""

    values: Floats  # (k, n), or k rows in another shape
    exact: Bools  # (n,) whether no approximation had a part in them
    sizes: Ints  # (n,) the expanded nodes in each state's graph; 0 with no likely move


class _Graphs(NamedTuple):
    """A graph for each of r roots, with room for c nodes each. A root is its graph's node 0."""

    states: States  # (r, c, 2)
    keys: Ints  # (r, c)
    slots: Indices  # (r, 2c) a hash table of nodes, from 1 up
    mass: Floats  # (r, c) discounted probability that has arrived and not been pushed on
    visits: Floats  # (r, c) all that has been pushed on
    terms: Floats  # (r, c, k + 1) each solution's δ, and the weight of the unlikely moves
    spans: Indices  # (r, c, 2) a node's edges, or (-1, -1) on the frontier
    expanded: Indices  # (r, c) the nodes that are not on the frontier
    targets: Indices  # (r, 4c) of the edges
    weights: Floats  # (r, 4c)
    counts: Ints  # (r, 4) NODES, EXPANDED, EDGES and STATUS


def estimate(
    layout: Layout, step: Callable[[States], Step], k: int, states: States, budget: int, label: str
) -> Estimates:
    """An exact step from (n, 2) live states, with likely moves followed for ``budget`` points."""
    values, sizes = np.empty((k, len(states))), np.zeros(len(states), dtype=np.int64)
    jagged, exact = np.empty((2, len(states)), dtype=np.bool_)
    for part in track(chunks(len(states)), label):
        first = step(states[part])
        values[:, part] = first.values.reshape(k, -1)
        jagged[part], exact[part] = first.moves.likeliest > first.likely, first.moves.likeliest == 0
    if jagged.any():
        sums, sizes[jagged] = _follow(layout, step, k, states[jagged], budget)
        values[:, jagged] += sums[:, :-1].T
        exact[jagged] = sums[:, -1] < 10 * CLOSED
    return Estimates(values, exact, sizes)


def _follow(
    layout: Layout, step: Callable[[States], Step], k: int, roots: States, budget: int
) -> tuple[Floats, Ints]:
    """The (n, k + 1) sums and (n,) sizes of graphs of ``budget`` points, or of whole lattices."""
    sums, sizes = np.empty((len(roots), k + 1)), np.empty(len(roots), dtype=np.int64)
    pending = np.arange(len(roots))
    for capacity in (SHORT_PATH, *(size for size in CAPACITIES if size >= 2 * budget)):
        full = np.zeros(len(roots), dtype=np.bool_)
        batches = chunks(len(pending), max(NODES_AT_ONCE // max(capacity, 256) // (1 + k // 8), 1))
        for batch in track(batches, "Following likely moves"):
            rows = pending[batch]
            graphs = _grown(layout, step, k, roots[rows], budget, capacity)
            sums[rows], sizes[rows] = _sums(graphs), graphs.counts[:, EXPANDED]
            full[rows] = graphs.counts[:, STATUS] == FULL
        pending = np.flatnonzero(full)
    return sums, sizes


def _grown(
    layout: Layout,
    step: Callable[[States], Step],
    k: int,
    roots: States,
    budget: int,
    capacity: int,
) -> _Graphs:
    nodes, edges = (len(roots), capacity), (len(roots), EDGES_PER_NODE * capacity)
    graphs = _Graphs(
        states=np.empty((*nodes, 2), np.float32),
        keys=np.empty(nodes, np.int64),
        slots=np.zeros((len(roots), 2 * capacity), np.int32),
        mass=np.zeros(nodes),
        visits=np.zeros(nodes),
        terms=np.empty((*nodes, k + 1)),
        spans=np.full((*nodes, 2), -1, np.int32),
        expanded=np.empty(nodes, np.int32),
        targets=np.empty(edges, np.int32),
        weights=np.empty(edges),
        counts=np.zeros((len(roots), 4), np.int64),
    )
    # A power of two, so that round coordinates, at which walls often lie, are multiples of it.
    grain = 2.0 ** np.floor(np.log2(MERGING * layout.step_length))
    lattice = LATTICE_DENSITY * layout.free_space.area / layout.step_length**2
    _add_roots(graphs, np.array(roots), grain)
    while len(chosen := _advance(graphs, budget, lattice)):
        for part in chunks(len(chosen), NODES_IN_A_STEP):
            backup = step(graphs.states[chosen[part, 0], chosen[part, 1]])
            moves = backup.moves.firsts, backup.moves.ends, backup.moves.probabilities
            _expand(
                graphs,
                chosen[part],
                backup.residuals.reshape(k, -1),
                backup.discounts,
                backup.likely,
                *moves,
                grain,
            )
    return graphs


@inlined
def _key(x: float, y: float, grain: float) -> int:
    """Equal for points that merge. A multiple of the grain stays apart from those beside it."""
    column, row = np.floor(x / grain) + np.ceil(x / grain), np.floor(y / grain) + np.ceil(y / grain)
    return (int(column) << 32) + int(row)


@inlined
def _first_slot(key: int, slots: int) -> int:
    return int(np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40))) & (
        slots - 1
    )


@kernel
def _add_roots(graphs: _Graphs, roots: States, grain: float) -> None:
    for root in range(len(roots)):
        key = _key(roots[root, 0], roots[root, 1], grain)
        graphs.slots[root, _first_slot(key, graphs.slots.shape[1])] = graphs.counts[root, NODES] = 1
        graphs.keys[root, 0], graphs.states[root, 0], graphs.mass[root, 0] = key, roots[root], 1.0


@kernel
def _expand(
    graphs: _Graphs,
    chosen: Ints,
    residuals: Floats,
    discounts: Floats,
    likely: Floats,
    firsts: Ints,
    ends: States,
    probabilities: Floats,
    grain: float,
) -> None:
    """Give each of the (n, 2) chosen (root, node) pairs its (k, n) residuals and its edges."""
    counts, slots, keys, states = graphs.counts, graphs.slots, graphs.keys, graphs.states
    targets, weights = graphs.targets, graphs.weights
    for i in range(len(chosen)):
        root, node = chosen[i, 0], chosen[i, 1]
        edge, unlikely = counts[root, EDGES], 0.0
        room = min(keys.shape[1] - counts[root, NODES], targets.shape[1] - edge)
        if room < np.count_nonzero(probabilities[firsts[i] : firsts[i + 1]] > likely[i]):
            counts[root, STATUS] = FULL
            continue
        for move in range(firsts[i], firsts[i + 1]):
            weight = discounts[i] * probabilities[move]
            if probabilities[move] > likely[i]:
                key = _key(ends[move, 0], ends[move, 1], grain)
                slot = _first_slot(key, slots.shape[1])
                while slots[root, slot] and keys[root, slots[root, slot] - 1] != key:
                    slot = (slot + 1) & (slots.shape[1] - 1)
                if not slots[root, slot]:
                    new = counts[root, NODES]
                    slots[root, slot] = counts[root, NODES] = new + 1
                    keys[root, new] = key
                    states[root, new, 0], states[root, new, 1] = ends[move, 0], ends[move, 1]
                targets[root, edge], weights[root, edge] = slots[root, slot] - 1, weight
                edge += 1
            else:
                unlikely += weight
        graphs.spans[root, node, 0], graphs.spans[root, node, 1] = counts[root, EDGES], edge
        for solution in range(len(residuals)):
            graphs.terms[root, node, solution] = residuals[solution, i]
        graphs.terms[root, node, len(residuals)] = unlikely
        graphs.expanded[root, counts[root, EXPANDED]] = node
        counts[root, EXPANDED], counts[root, EDGES] = counts[root, EXPANDED] + 1, edge


@kernel
def _push(graphs: _Graphs, root: int) -> float:
    """Pass each expanded node's mass along its edges, and return what they then hold."""
    mass, visits, spans = graphs.mass[root], graphs.visits[root], graphs.spans[root]
    targets, weights = graphs.targets[root], graphs.weights[root]
    expanded = graphs.expanded[root, : graphs.counts[root, EXPANDED]]
    for signed in expanded:
        node = np.uint32(signed)
        arrived = mass[node]
        mass[node] = 0.0
        visits[node] += arrived
        for edge in range(spans[node, 0], spans[node, 1]):
            mass[np.uint32(targets[np.uint32(edge)])] += arrived * weights[np.uint32(edge)]
    inside = 0.0
    for signed in expanded:
        inside += mass[np.uint32(signed)]
    return inside


@kernel
def _advance(graphs: _Graphs, budget: int, lattice: float) -> Ints:
    """Push, and return the (n, 2) frontier (root, node) pairs to expand next."""
    counts = graphs.counts
    chosen, count = np.empty((counts[:, NODES].sum(), 2), dtype=np.int64), 0
    for root in range(len(counts)):
        mass, spans, size = graphs.mass[root], graphs.spans[root], counts[root, EXPANDED]
        while counts[root, STATUS] == GROWING:
            inside, frontier, squares = _push(graphs, root), 0.0, 0.0
            for node in range(counts[root, NODES]):
                waiting = mass[node] * (spans[node, 0] < 0)
                frontier, squares = frontier + waiting, squares + waiting * waiting
            # The frontier's effective number of points is frontier² / squares; a path's is 1.
            widest = LATTICE_FRONTIER * np.sqrt(size) if size < lattice else 2.0
            spent = size >= budget and frontier**2 > widest * squares
            if inside + frontier < CLOSED or (spent and inside < 0.1 * frontier):
                counts[root, STATUS] = DONE
            elif not spent and inside < 20 * frontier:
                for node in range(counts[root, NODES]):
                    if spans[node, 0] < 0 and mass[node] * frontier >= 0.5 * squares:
                        chosen[count, 0], chosen[count, 1] = root, node
                        count += 1
                break
    return chosen[:count]


@kernel
def _sums(graphs: _Graphs) -> Floats:
    """(r, k + 1) each solution's Σ visits × δ after the first step, and all that the mesh holds."""
    sums = np.zeros((len(graphs.counts), graphs.terms.shape[2]))
    for root in range(len(sums)):
        for node in graphs.expanded[root, : graphs.counts[root, EXPANDED]]:
            for term in range(sums.shape[1]):
                sums[root, term] += graphs.visits[root, node] * graphs.terms[root, node, term]
        sums[root, :-1] -= graphs.terms[root, 0, :-1]
        sums[root, -1] += graphs.mass[root, : graphs.counts[root, NODES]].sum()
    return sums
