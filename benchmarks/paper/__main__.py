"""Run the leakage paper's experiments, and write their page."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..shared_runs import REPOSITORY, RESULTS


def main(
    quick: Annotated[bool, typer.Option("--quick", help="A tiny version, as a check.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(help="Keep the results and the page here, and leave docs/ alone."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Run only what is missing.")] = False,
    redraw: Annotated[
        bool, typer.Option("--redraw", help="Write the page from stored results; train nothing.")
    ] = False,
    device: Annotated[str, typer.Option(help="Where to train: cpu or cuda.")] = "cpu",
) -> None:
    """Reproduce the leakage paper: the runs go to results/, and the page to docs/paper.md."""
    from .experiments import run_experiments
    from .page import write_page
    from .results import Results

    if quick and out is None and (resume or redraw):
        raise typer.BadParameter("--quick starts in a new folder: name the old one with --out")
    root = out or (Path(tempfile.mkdtemp(prefix="gym-walls-paper-")) if quick else RESULTS)
    try:
        if not redraw:
            run_experiments(root, quick=quick, device=device, resume=resume)
        results = Results(root)
    except (OSError, ValueError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    pages = REPOSITORY / "docs" if out is None and not quick else root / "paper"
    typer.echo(f"Wrote {write_page(results, pages)}")


if __name__ == "__main__":
    typer.run(main)
