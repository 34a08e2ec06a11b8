"""The rules against OpenSpiel, and the fast evaluation and learning against plain versions."""

from collections import Counter

import numpy as np
import pyspiel
import pytest
from scipy.special import expit

from benchmarks.tracking import go_engine as engine
from benchmarks.tracking.go import Match, play_match
from benchmarks.tracking.go_players import START, SelfPlay, ShapePlayer, random_player, wins

POINTS = [1 << 6 * row + column for row in range(5) for column in range(5)]
MOVES = [*POINTS, engine.PASS]  # in OpenSpiel's order


def after(position, move):
    return engine.play(position, move, engine.survey(position)[2])


def board(position):
    """(25,) 0 for empty, 1 for Black and 2 for White."""
    black, white = position[:2][:: -1 if position.moves % 2 else 1]
    return np.array([bool(black & point) + 2 * bool(white & point) for point in POINTS])


def plain_codes(position, largest):
    grid, codes, offset = board(position).reshape(5, 5), [], 0
    for side in range(1, largest + 1):
        for top, left in np.ndindex(6 - side, 6 - side):
            digits = grid[top : top + side, left : left + side].ravel()
            codes.append(offset + digits @ 3 ** np.arange(side**2))
            offset += 3 ** (side**2)
    return codes


def open_spiel(komi, actions=()):
    settings = {"board_size": 5, "komi": komi, "max_game_length": engine.MAX_MOVES}
    state = pyspiel.load_game("go", settings).new_initial_state()
    for action in actions:
        state.apply_action(action)
    return state


def test_captures_ko_suicide_and_scoring_match_open_spiel():
    rng, seen = np.random.default_rng(0), Counter()
    for _ in range(400):
        position, state, pass_chance = START, open_spiel(0.5), rng.choice([0.02, 0.2])
        while not state.is_terminal():
            assert not engine.is_over(position)
            legal = engine.survey(position)[0]
            actions = [action for action, point in enumerate(POINTS) if legal & point]
            assert [*actions, 25] == state.legal_actions()
            seen["ko"] += position.ko != 0
            seen["suicide"] += legal | position.ko | position.own | position.other != engine.BOARD
            action = 25 if not actions or rng.random() < pass_chance else rng.choice(actions)
            before, position = position, after(position, MOVES[action])
            seen["big capture"] += (before.other ^ position.own).bit_count() > 3
            state.apply_action(action)
            black, white = np.reshape(state.observation_tensor(0), (4, 25))[:2]
            assert (board(position) == black + 2 * white).all()
        if state.returns()[0] != 0:  # OpenSpiel stops at a repeated position, and calls it a draw
            assert engine.is_over(position)
            lead = engine.black_lead(position)
            assert open_spiel(lead - 0.5, state.history()).returns()[0] == 1
            assert open_spiel(lead + 0.5, state.history()).returns()[0] == -1
            seen["scored at the limit" if position.passes < 2 else "scored"] += 1
    assert len(seen) == 5
    assert min(seen.values()) > 20, seen


def test_an_eye_is_filled_only_to_save_a_stone():
    corner, right, above = POINTS[0], POINTS[1], POINTS[5]
    safe = engine.Position(own=right | above)
    legal, sensible, _ = engine.survey(safe)
    assert legal ^ sensible == corner
    assert engine.survey(safe._replace(other=POINTS[2] | POINTS[6]))[1] & corner


@pytest.mark.parametrize("largest", [1, 2, 3])
def test_greedy_picks_the_best_position_by_a_full_count(largest):
    rng = np.random.default_rng(largest)
    player, wander = ShapePlayer(largest, SelfPlay(), rng), random_player(rng)
    player.weights[:] = rng.normal(size=len(player.weights))
    for _ in range(3):
        position = START
        while not engine.is_over(position):
            assert list(engine.encode(position, largest)) == plain_codes(position, largest)
            sign = -1 if position.moves % 2 else 1
            worth = {
                point: sign * player.weights[engine.encode(after(position, point), largest)].sum()
                for point in POINTS
                if point & engine.survey(position)[1]
            }
            assert player(position) == max(worth, key=worth.get, default=engine.PASS)
            position = after(position, wander(position))


@pytest.mark.parametrize("largest", [1, 2, 3])
def test_self_play_is_plain_td(largest):
    rules, root = SelfPlay(epsilon=0.3, step_size=0.5), after(START, POINTS[12])
    fast, plain = (ShapePlayer(largest, rules, np.random.default_rng(7)) for _ in range(2))
    fast.learn(root, 3)

    def value(position):
        return expit(plain.weights[plain_codes(position, largest)].sum())

    def learn(position, target):
        codes = plain_codes(position, largest)
        plain.weights[codes] += 0.5 / len(codes) * (target - value(position))

    for _ in range(3):
        position, trail = root, []
        while not engine.is_over(position):
            if len(trail) > 2:
                learn(trail[-3], value(position))
            draw, points = plain.rng.random(), engine.survey(position)[1]
            move = engine.pick(points, draw / 0.3) if draw < 0.3 else plain(position)
            trail.append(position := after(position, move))
        for final in trail[-3:]:
            learn(final, engine.black_lead(position) > 0.5)
        plain.moves += len(trail)
    assert fast.moves == plain.moves
    np.testing.assert_allclose(fast.weights, plain.weights, atol=1e-6)


@pytest.mark.parametrize("as_black", [True, False])
def test_both_players_learn_to_beat_random_play(as_black):
    rng = np.random.default_rng(0)
    converging = ShapePlayer(2, SelfPlay(), rng)
    converging.learn(START, 10_000)
    trackers = [ShapePlayer(2, SelfPlay(), rng, games_per_move=300) for _ in range(20)]
    for players in ([converging] * 20, trackers):
        assert sum(wins(player, random_player(rng), as_black, 0.5) for player in players) >= 17


def test_a_match_repeats_and_never_favours_the_tracker():
    match = Match(games_per_move=10, offline_games=500, pairs=2)
    rows = play_match(match, 3, seed=0)
    assert rows == play_match(match, 3, seed=0) != play_match(match, 3, seed=1)
    assert [row["colour"] for row in rows] == ["Black", "White"] * 2
    assert all(0 < row["tracker_games"] <= match.offline_games for row in rows)
    with pytest.raises(ValueError, match="needs that many"):
        Match(games_per_move=10, offline_games=499)
