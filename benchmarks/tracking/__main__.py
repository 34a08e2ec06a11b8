"""``python -m benchmarks.tracking``"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from .experiments import FIRST_TUNING_SEED, QUICK, Plan, run
from .go import MOST_TURNS
from .page import write_page

ROOT = Path(__file__).resolve().parents[2]


def main(
    quick: Annotated[
        bool, typer.Option("--quick", help="A small run, whose page goes in --out and not docs/.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="For raw results.", show_default="results/tracking"),
    ] = None,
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
) -> None:
    """Run the tracking experiments that are not stored in --out yet, and write docs/tracking.md."""
    plan = QUICK if quick else Plan()
    games_per_move = go_games_per_move or plan.match.games_per_move
    offline = go_offline_games or max(plan.match.offline_games, games_per_move * MOST_TURNS)
    try:
        sizes = {"games_per_move": games_per_move, "offline_games": offline}
        match = replace(
            plan.match, pairs=go_pairs or plan.match.pairs, rules=plan.match.rules, **sizes
        )
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--go-offline-games") from None
    plan = replace(plan, match=match, go_seeds=go_seeds or plan.go_seeds)
    folder = out or ROOT / "results" / ("tracking-quick" if quick else "tracking")
    typer.echo(f"Wrote {write_page(plan, run(plan, folder), folder if quick else ROOT / 'docs')}")


if __name__ == "__main__":
    typer.run(main)
