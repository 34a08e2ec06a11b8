"""The options that the commands share, and where they put their results and pages."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from .cache import Cache

REPOSITORY = Path(__file__).resolve().parents[1]
PAGES = REPOSITORY / "docs" / "results"

Quick = Annotated[
    bool, typer.Option("--quick", help="A tiny version, as a check, in results/quick.")
]
Out = Annotated[
    Path | None,
    typer.Option(file_okay=False, help="Keep the runs and the page here, and leave docs/ alone."),
]
Device = Annotated[str, typer.Option(help="Where to train: cpu or cuda.")]


def destinations(quick: bool, out: Path | None) -> tuple[Cache, Path]:
    """The cache, and the folder for the page. Only a full run with no ``out`` writes in docs/."""
    root = out or REPOSITORY / ("results/quick" if quick else "results")
    return Cache(root.absolute(), 0 if quick else None), root if quick or out else PAGES


def run_command(main: Callable[..., None]) -> None:
    """Run ``main`` on the command line's options. A refusal is one line, with no traceback."""
    try:
        typer.run(main)
    except (OSError, ValueError) as error:
        raise SystemExit(f"Error: {error}") from None
