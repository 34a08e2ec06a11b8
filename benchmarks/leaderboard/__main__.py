"""Run every evaluator, and write the leaderboard."""

from typing import Annotated

import typer

from ..options import Device, Out, Quick, destinations, run_command
from ..shared_runs import Scale
from .page import publish
from .runs import SUITE_SEEDS, run_everything


def main(
    quick: Quick = False,
    out: Out = None,
    suite_seeds: Annotated[
        int | None,
        typer.Option(min=1, help=f"Seeds on each generated layout; {SUITE_SEEDS} unless given."),
    ] = None,
    device: Device = "cpu",
) -> None:
    """Rank all evaluators: the runs go to results/, and the page to docs/leaderboard.md."""
    cache, folder = destinations(quick, out)
    scale = Scale.of(cache, quick, device)
    publish(run_everything(scale, suite_seeds), scale, folder)


if __name__ == "__main__":
    run_command(main)
