"""The match between the tracking and the converging Go player."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .go_engine import MAX_MOVES
from .go_players import START, SelfPlay, ShapePlayer, random_player, wins

FEATURE_SETS = {1: "1×1", 2: "up to 2×2", 3: "up to 3×3"}
MOST_TURNS = MAX_MOVES // 2
GAMES_AGAINST_RANDOM = 50


@dataclass(frozen=True, kw_only=True)
class Match:
    """One converging player against a new tracker in each of ``pairs`` games in each colour."""

    games_per_move: int = 10_000
    offline_games: int = 10_000 * MOST_TURNS
    pairs: int = 4
    rules: SelfPlay = field(default_factory=SelfPlay)

    def __post_init__(self) -> None:
        if self.offline_games < self.games_per_move * MOST_TURNS:
            raise ValueError(
                f"a tracker can use {self.games_per_move * MOST_TURNS:,} games of self-play in one "
                f"game, so the converging player needs that many, not {self.offline_games:,}"
            )


def play_match(match: Match, largest: int, seed: int) -> list[dict[str, Any]]:
    """A row for each game."""
    rng, komi = np.random.default_rng([seed, largest]), match.rules.komi
    converging = ShapePlayer(largest, match.rules, rng)
    converging.learn(START, match.offline_games)
    colours = [game % 2 == 0 for game in range(GAMES_AGAINST_RANDOM)]
    strength = np.mean([wins(converging, random_player(rng), black, komi) for black in colours])
    rows = []
    for as_black in [True, False] * match.pairs:
        tracker = ShapePlayer(largest, match.rules, rng, match.games_per_move)
        won = wins(tracker, converging, as_black, komi)
        rows.append(
            {
                "features": FEATURE_SETS[largest],
                "seed": seed,
                "colour": "Black" if as_black else "White",
                "won": won,
                "tracker_games": tracker.games,
                "tracker_moves": tracker.moves,
                "offline_moves": converging.moves,
                "beats_random": float(strength),
            }
        )
    return rows
