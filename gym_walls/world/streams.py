"""Compiled draws from 64-bit SplitMix64 streams, of which each environment has its own.

So a million environments are seeded at once, and each still draws what a single environment with
its seed would.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints, States
from ..compiled import inlined, kernel
from .policies import N_ACTIONS

Streams: TypeAlias = NDArray[np.uint64]

INCREMENT = np.uint64(0x9E3779B97F4A7C15)  # what one draw adds to a stream


def stream_key(seed: int) -> int:
    """A seed of any size as 64 bits. Smaller seeds are their own keys."""
    return (
        seed if seed < 2**64 else int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    )


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    first = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    second = (first ^ (first >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return second ^ (second >> np.uint64(31))


@inlined
def _fraction(bits: np.uint64) -> float:
    return float(np.int64(bits >> np.uint64(11))) / 2.0**53


@inlined
def _next_fraction(streams: Streams, i: int) -> float:
    streams[i] += INCREMENT
    return _fraction(_mix(streams[i]))


@kernel
def open_streams(keys: Streams) -> Streams:
    """(n,) unrelated streams from (n,) keys, which may be consecutive."""
    streams = np.empty_like(keys)
    for i in range(len(keys)):
        streams[i] = _mix(keys[i] + INCREMENT)
    return streams


@kernel
def propose_starts(
    corners: Floats, size: Floats, inside: Bools, streams: Streams, states: States, settled: Bools
) -> bool:
    """Draw anew, in a random box, each state that is not settled. Returns whether all now are."""
    done = True
    for i in range(len(streams)):
        if not settled[i]:
            box = int(_next_fraction(streams, i) * len(corners))
            states[i, 0] = corners[box, 0] + size[0] * _next_fraction(streams, i)
            states[i, 1] = corners[box, 1] + size[1] * _next_fraction(streams, i)
            settled[i] = inside[box]
            done &= inside[box]
    return done


@inlined
def _heading(stream: np.uint64, action: int, cumulative: Floats, guide: Ints) -> int:
    """The action plus an offset of 0 to 359, by inversion from where ``guide`` says to search."""
    draw = _fraction(_mix(stream))
    offset = guide[np.uint64(draw * len(guide))]
    while cumulative[np.uint64(offset)] <= draw:
        offset += 1
    heading: int = action + offset
    return heading - N_ACTIONS * (heading >= N_ACTIONS)


def _ziggurat() -> Floats:
    """(257,) the half-widths of 256 layers of equal area under exp(-x² / 2), and then 0."""
    edge = 3.6541528853610088  # where the tail begins, for the top layer to close
    height = math.exp(-(edge**2) / 2)
    area = edge * height + math.sqrt(math.pi / 2) * math.erfc(edge / math.sqrt(2))
    widths = [area / height, edge]
    while len(widths) < 256:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0])


_WIDTHS = _ziggurat()


@inlined
def _normal(stream: np.uint64) -> float:
    """A standard normal by the ziggurat method. However many tries it needs, it is one draw."""
    bits = _mix(~stream)
    while True:
        layer = np.int64(bits & np.uint64(255))
        x: float = (2 * _fraction(bits) - 1) * _WIDTHS[layer]
        if abs(x) < _WIDTHS[layer + 1]:
            return x
        bits = _mix(bits + INCREMENT)
        while layer == 0:  # the tail
            beyond = -math.log(1 - _fraction(bits)) / _WIDTHS[1]
            bits = _mix(bits + INCREMENT)
            if -2 * math.log(1 - _fraction(bits)) > beyond**2:
                return math.copysign(_WIDTHS[1] + beyond, x)
            bits = _mix(bits + INCREMENT)
        low, high = math.exp(-(_WIDTHS[layer] ** 2) / 2), math.exp(-(_WIDTHS[layer + 1] ** 2) / 2)
        if low + _fraction(bits) * (high - low) < math.exp(-x * x / 2):
            return x
        bits = _mix(bits + INCREMENT)


@kernel
def noisy_step(stream: Streams, action: int, cumulative: Floats, guide: Ints) -> tuple[int, float]:
    """One step's heading and standard normal draw, from a (1,) stream that then advances."""
    now = stream[0]
    stream[0] += INCREMENT
    return _heading(now, action, cumulative, guide), _normal(now)


@kernel
def noisy_headings(streams: Streams, actions: Ints, cumulative: Floats, guide: Ints) -> Ints:
    """(n,) the headings of :func:`noisy_step`. Actions out of range pass; no stream advances."""
    headings = actions.copy()
    for i in range(len(actions)):
        if 0 <= actions[i] < N_ACTIONS:
            headings[i] = _heading(streams[i], actions[i], cumulative, guide)
    return headings


@kernel
def add_normals(streams: Streams, scale: float, rewards: Floats) -> None:
    """Add ``scale`` times the draws of :func:`noisy_step` to (n,) rewards. No stream advances."""
    for i in range(len(rewards)):
        rewards[i] += scale * _normal(streams[i])
