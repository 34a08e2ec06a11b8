"""``python -m benchmarks.tracking``"""

from dataclasses import replace
from typing import Annotated

import typer

from gym_walls.runner.settings import FIRST_TUNING_SEED

from ..options import Out, Quick, destinations, run_command
from .experiments import QUICK, Plan, run
from .go import MOST_TURNS
from .go_engine import SIZE
from .go_players import SelfPlay
from .page import publish


def main(
    quick: Quick = False,
    out: Out = None,
    go_seeds: Annotated[
        int | None,
        typer.Option(min=2, max=FIRST_TUNING_SEED, help="Converging players for each feature set."),
    ] = None,
    go_pairs: Annotated[
        int | None, typer.Option(min=1, help="Games in each colour against each of them.")
    ] = None,
    go_games_per_move: Annotated[
        int | None, typer.Option(min=1, help="The tracker's self-play before each move.")
    ] = None,
    go_offline_games: Annotated[
        int | None,
        typer.Option(min=1, help="The converging player's self-play; at least the tracker's most."),
    ] = None,
    go_komi: Annotated[
        float, typer.Option(help="Points for White, who also takes a tie.")
    ] = SelfPlay.komi,
) -> None:
    """Run the tracking experiments that are not stored yet, and write their page."""
    if not abs(go_komi) < SIZE**2:
        raise typer.BadParameter(
            f"must be between ±{SIZE**2}, got {go_komi}", param_hint="--go-komi"
        )
    plan = QUICK if quick else Plan()
    games_per_move = go_games_per_move or plan.match.games_per_move
    offline = go_offline_games or max(plan.match.offline_games, games_per_move * MOST_TURNS)
    try:
        sizes = {"games_per_move": games_per_move, "offline_games": offline}
        match = replace(
            plan.match, pairs=go_pairs or plan.match.pairs, rules=SelfPlay(komi=go_komi), **sizes
        )
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--go-offline-games") from None
    plan = replace(plan, match=match, go_seeds=go_seeds or plan.go_seeds)
    cache, folder = destinations(quick, out)
    publish(plan, run(plan, cache), folder, quick)


if __name__ == "__main__":
    run_command(main)
