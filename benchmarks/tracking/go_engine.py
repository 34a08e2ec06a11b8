"""5×5 Go on bitboards, and TD(0) self-play over local shapes. The kernels share this one file.

A set of points is an integer with bit ``6 * row + column`` for each. The unused sixth column stops
a shift from wrapping round the edge. A move is a set of one point, or ``PASS``.

Each square window of the board has one weight for every way of filling it. A window's *code* is
the index of its active weight: an offset plus its points as base-3 digits (empty, Black, White).
"""

from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gym_walls.compiled import inlined, kernel

Weights: TypeAlias = NDArray[np.float32]
Codes: TypeAlias = NDArray[np.uint32]

SIZE = 5
STRIDE = SIZE + 1
BOARD = sum(1 << STRIDE * row + column for row, column in product(range(SIZE), repeat=2))
PASS = 0
MAX_MOVES = 100  # the simple ko rule allows longer cycles, so games need a limit

# (side, bits of its points) for each window, small ones first, so that a feature set is a prefix.
WINDOWS = [
    (side, [STRIDE * (top + row) + left + column for row, column in np.ndindex(side, side)])
    for side in (1, 2, 3)
    for top, left in np.ndindex(SIZE - side + 1, SIZE - side + 1)
]
OFFSETS = np.cumsum([0] + [3 ** len(bits) for _, bits in WINDOWS]).astype(np.uint32)
# By the largest side in use: how many windows there are, and how many of them cover each point.
ACTIVE = np.array([sum(side <= largest for side, _ in WINDOWS) for largest in range(4)])
COVERS = np.zeros((4, 32), np.uint32)
# For each point, the windows over it and its base-3 place in each.
COVERING = np.zeros((32, 16), np.uint32)
PLACE = np.zeros((32, 16), np.uint32)

DE_BRUIJN = 0x077CB531  # multiplying by it gives each of 32 bits a row of its own in those tables
for _window, (_side, _bits) in enumerate(WINDOWS):
    for _digit, _bit in enumerate(_bits):
        _row = (DE_BRUIJN << _bit >> 27) & 31
        COVERING[_row, COVERS[3, _row]], PLACE[_row, COVERS[3, _row]] = _window, 3**_digit
        COVERS[_side:, _row] += 1


class Position(NamedTuple):
    """Stones of the player to move and of the other; Black moves when ``moves`` is even."""

    own: int = 0
    other: int = 0
    ko: int = 0  # the point that may not be retaken on this move
    passes: int = 0
    moves: int = 0


@kernel
def _beside(points: int) -> int:
    return (points << 1 | points >> 1 | points << STRIDE | points >> STRIDE) & BOARD


@kernel
def _flood(points: int, within: int) -> int:
    while True:
        grown = points | _beside(points) & within
        if grown == points:
            return points
        points = grown


@kernel
def _count(points: int) -> int:
    total = 0
    while points:
        points &= points - 1
        total += 1
    return total


@kernel
def _in_atari(stones: int, empty: int) -> int:
    """The stones whose group has one liberty."""
    left, right, up, down = empty << 1, empty >> 1, empty << STRIDE, empty >> STRIDE
    two_liberties = left & right | up & down | (left | right) & (up | down)
    doubtful = stones & ~_flood(stones & two_liberties, stones)
    threatened = 0
    while doubtful:
        group = _flood(doubtful & -doubtful, doubtful)
        liberties = _beside(group) & empty
        if liberties & (liberties - 1) == 0:
            threatened |= group
        doubtful ^= group
    return threatened


@kernel
def survey(position: Position) -> tuple[int, int, int]:
    """The legal points, those of them that are not the mover's eyes, and the capturable stones.

    An eye has only the mover's stones beside it, none of them in atari.
    """
    empty = BOARD ^ position.own ^ position.other
    prey = _in_atari(position.other, empty)
    open_points = _beside(empty | prey)
    legal = sensible = empty & ~position.ko
    if legal & ~open_points:
        weak = _in_atari(position.own, empty)
        legal &= open_points | _beside(position.own ^ weak)
        sensible = legal & _beside(empty | position.other | weak)
    return legal, sensible, prey


@kernel
def play(position: Position, move: int, prey: int) -> Position:
    """The position after a legal move. ``prey`` comes from :func:`survey`."""
    own, other, _, passes, moves = position
    taken = _flood(_beside(move) & prey, prey)
    is_ko = taken & (taken - 1) == 0 and _beside(move) & ~other == 0
    passes = 0 if move else passes + 1
    return Position(other ^ taken, own | move, taken if is_ko else 0, passes, moves + 1)


@kernel
def is_over(position: Position) -> bool:
    return position.passes >= 2 or position.moves >= MAX_MOVES


@kernel
def black_lead(position: Position) -> int:
    """Black's area less White's, before komi: stones, and empty points that reach one colour."""
    own, other = position.own, position.other
    empty = BOARD ^ own ^ other
    lead = _count(_flood(own, empty)) - _count(_flood(other, empty))
    return -lead if position.moves & 1 else lead


@inlined
def _row_of(point: int) -> np.uint64:
    return np.uint64(point * DE_BRUIJN >> 27 & 31)


@kernel
def _add_digit(codes: Codes, largest: int, points: int, digit: int) -> None:
    while points:
        row = _row_of(points & -points)
        for slot in range(COVERS[largest, row]):
            codes[COVERING[row, slot]] += digit * PLACE[row, slot]
        points &= points - 1


@kernel
def encode(position: Position, largest: int) -> Codes:
    """(windows,) the active weights for shapes with sides up to ``largest``."""
    codes = OFFSETS[: ACTIVE[largest]].copy()
    white = position.moves & 1
    _add_digit(codes, largest, position.own, 1 + white)
    _add_digit(codes, largest, position.other, 2 - white)
    return codes


@kernel
def _recode(codes: Codes, largest: int, before: Position, after: Position, sign: int) -> None:
    """Apply one move to ``codes``, or with a ``sign`` of -1 take it back."""
    white = before.moves & 1
    _add_digit(codes, largest, before.own ^ after.other, sign * (1 + white))
    _add_digit(codes, largest, before.other ^ after.own, -sign * (2 - white))


@kernel
def _logit(weights: Weights, codes: Codes) -> np.float32:
    even, odd = weights[codes[0]] * np.float32(len(codes) & 1), np.float32(0)
    for window in range(len(codes) - 1, 0, -2):  # two sums, so that each need not wait for the last
        even += weights[codes[np.uint64(window)]]
        odd += weights[codes[np.uint64(window - 1)]]
    return np.float32(even + odd)


@kernel
def greedy(
    weights: Weights, largest: int, codes: Codes, position: Position, points: int, prey: int
) -> int:
    """The one of ``points`` that leaves the mover the best value, or a pass if there are none."""
    white = position.moves & 1
    digit, sign = np.uint32(1 + white), np.float32(1 - 2 * white)
    best, best_gain = PASS, np.float32(-np.inf)
    quiet, captures = points & ~_beside(prey), points & _beside(prey)
    while quiet:
        move = quiet & -quiet
        quiet ^= move
        row, gain = _row_of(move), np.float32(0)
        for slot in range(COVERS[largest, row]):
            code = codes[COVERING[row, slot]]
            gain += weights[code + digit * PLACE[row, slot]] - weights[code]
        if sign * gain > best_gain:
            best, best_gain = move, sign * gain
    while captures:
        move = captures & -captures
        captures ^= move
        after, before = play(position, move, prey), _logit(weights, codes)
        _recode(codes, largest, position, after, 1)
        gain = _logit(weights, codes) - before
        _recode(codes, largest, position, after, -1)
        if sign * gain > best_gain:
            best, best_gain = move, sign * gain
    return best


@kernel
def pick(points: int, fraction: float) -> int:
    """The point that lies a ``fraction`` in [0, 1) of the way through ``points``, or a pass."""
    for _ in range(int(fraction * _count(points))):
        points &= points - 1
    return points & -points


@kernel
def _value(weights: Weights, codes: Codes) -> float:
    return float(1 / (1 + np.exp(-_logit(weights, codes))))


@kernel
def _learn(weights: Weights, codes: Codes, target: float, step_size: float) -> None:
    change = np.float32(step_size / len(codes) * (target - _value(weights, codes)))
    for window in range(len(codes)):
        weights[codes[window]] += change


@kernel
def self_play(
    weights: Weights,
    largest: int,
    root: Position,
    games: int,
    komi: float,
    epsilon: float,
    step_size: float,
    rng: np.random.Generator,
) -> int:
    """Learn Black's win probability from ``games`` games that begin at ``root``; count the moves.

    Shapes do not show whose turn it is, so the position after a player's move is backed up from
    the position after that same player's next move, or from the result.
    """
    root_codes = encode(root, largest)
    codes, last, last_but_one = root_codes.copy(), root_codes.copy(), root_codes.copy()
    moves = 0
    for _ in range(games):
        position = root
        for window in range(len(codes)):
            codes[window] = root_codes[window]
        while not is_over(position):
            _, points, prey = survey(position)
            draw = rng.random()
            if draw < epsilon:
                move = pick(points, draw / epsilon)
            else:
                move = greedy(weights, largest, codes, position, points, prey)
            for window in range(len(codes)):
                last_but_one[window], last[window] = last[window], codes[window]
            after = play(position, move, prey)
            _recode(codes, largest, position, after, 1)
            position = after
            if position.moves - root.moves > 2 and not is_over(position):
                _learn(weights, last_but_one, _value(weights, codes), step_size)
        black_won = 1.0 if black_lead(position) > komi else 0.0
        if position.moves - root.moves > 2:
            _learn(weights, last_but_one, black_won, step_size)
        if position.moves - root.moves > 1:
            _learn(weights, last, black_won, step_size)
        _learn(weights, codes, black_won, step_size)
        moves += position.moves - root.moves
    return moves
