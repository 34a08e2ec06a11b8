"""Run every evaluator, and write the leaderboard."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..shared_runs import REPOSITORY, RESULTS
from .page import write_page
from .runs import SUITE_SEEDS, run_everything


def main(
    quick: Annotated[bool, typer.Option("--quick", help="A tiny version, as a check.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Put the runs and the page here, and leave docs/ alone.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Run only what is missing.")] = False,
    suite_seeds: Annotated[
        int | None,
        typer.Option(min=1, help=f"Seeds on each generated layout; {SUITE_SEEDS} unless given."),
    ] = None,
    device: Annotated[str, typer.Option(help="Where to train: cpu or cuda.")] = "cpu",
) -> None:
    """Rank all evaluators: the runs go to results/, and the page to docs/leaderboard.md."""
    if quick and resume and out is None:
        raise typer.BadParameter("give --out too: --quick alone uses a new folder each time")
    root = out or (Path(tempfile.mkdtemp(prefix="gym-walls-leaderboard-")) if quick else RESULTS)
    try:
        studies = run_everything(
            root, quick=quick, resume=resume, suite_seeds=suite_seeds, device=device
        )
    except (OSError, ValueError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    page = (root if quick or out else REPOSITORY / "docs") / "leaderboard.md"
    write_page(studies, page, quick=quick)
    typer.echo(f"Wrote {page}")


if __name__ == "__main__":
    typer.run(main)
