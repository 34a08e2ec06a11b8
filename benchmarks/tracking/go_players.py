"""The converging and the tracking Go player, and a game between any two players."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from . import go_engine as engine
from .go_engine import Position

Player: TypeAlias = Callable[[Position], int]
START = Position()
INITIAL_SPREAD = 1e-3  # of the weights: enough to break ties at random


@dataclass(frozen=True, kw_only=True)
class SelfPlay:
    """What both players' learning has in common. ``step_size`` is shared among active features."""

    komi: float = 0.5
    epsilon: float = 0.1
    step_size: float = 0.1


class ShapePlayer:
    """Plays greedily by a logistic value over squares with sides up to ``largest``.

    With ``games_per_move`` it tracks: before each choice, it learns from that many games of
    self-play from the position in front of it. ``games`` and ``moves`` count all its experience.
    """

    def __init__(
        self, largest: int, rules: SelfPlay, rng: np.random.Generator, games_per_move: int = 0
    ) -> None:
        if largest not in (1, 2, 3):
            raise ValueError(f"largest must be 1, 2 or 3, got {largest}")
        self.largest, self.rules, self.rng = largest, rules, rng
        self.games_per_move = games_per_move
        count = engine.OFFSETS[engine.ACTIVE[largest]]
        self.weights = rng.normal(0, INITIAL_SPREAD, count).astype(np.float32)
        self.games = self.moves = 0

    def learn(self, root: Position, games: int, step_scale: float = 1.0) -> None:
        rules = self.rules
        settings = float(rules.komi), float(rules.epsilon), rules.step_size * float(step_scale)
        self.moves += engine.self_play(self.weights, self.largest, root, games, *settings, self.rng)
        self.games += games

    def __call__(self, position: Position) -> int:
        _, points, prey = engine.survey(position)
        if self.games_per_move and points.bit_count() > 1:
            self.learn(position, self.games_per_move)
        codes = engine.encode(position, self.largest)
        return engine.greedy(self.weights, self.largest, codes, position, points, prey)


def random_player(rng: np.random.Generator) -> Player:
    """Plays any legal point that is not its own eye."""
    return lambda position: engine.pick(engine.survey(position)[1], rng.random())


def wins(player: Player, opponent: Player, as_black: bool, komi: float) -> bool:
    """Play one game, and say whether ``player`` won it."""
    turns = (player, opponent) if as_black else (opponent, player)
    position = START
    while not engine.is_over(position):
        move = turns[position.moves % 2](position)
        position = engine.play(position, move, engine.survey(position)[2])
    return (engine.black_lead(position) > komi) == as_black
