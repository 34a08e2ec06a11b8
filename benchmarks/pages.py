"""Rendering the generated pages, and the cells that they have in common."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import typer
from matplotlib.figure import Figure

from gym_walls.files import replacing
from gym_walls.progress import track
from gym_walls.study.statistics import Difference, Interval
from gym_walls.study.tables import interval, number

Figures = Mapping[str, Callable[[], Figure]]


def render(template: str, **context: Any) -> str:
    """The text of a template, which is named by its path under ``benchmarks/``."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        number=number, spread=spread, listed=listed, table=markdown, count="{:,.0f}".format
    )
    return templates.get_template(template).render(context).strip() + "\n"


def write_page(path: Path, text: str, figures: Figures | None = None) -> Path:
    """Write a page, and each figure beside it as ``images/<page>-<name>.png``."""
    for name, draw in track((figures or {}).items(), "Drawing"):
        with replacing(path.parent / "images" / f"{path.stem}-{name}.png") as stream:
            draw().savefig(stream, format="png", dpi=115)
    with replacing(path) as stream:
        stream.write(text.encode())
    typer.echo(f"Wrote {path}")
    return path


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """A table from a header and rows, with names on the left and figures on the right."""
    header, *body = rows
    alignment = [":--", *["--:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, alignment, *body])


def spread(estimate: Interval) -> str:
    return f"{number(estimate.mean)} ({interval(estimate.low, estimate.high)})"


def direction(comparison: Difference | None) -> str:
    """How the first of two errors stands to the second. None means that a run was lost."""
    if comparison is None:
        return "not compared"
    if not comparison.distinguishable:
        return "not told apart"
    return "lower" if comparison.mean < comparison.null else "higher"


def comparison_cell(comparison: Difference | None) -> str:
    return f"**{direction(comparison)}**" + (f"<br>{spread(comparison)}" if comparison else "")


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = list(items) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def grouped(outcomes: Mapping[str, str], preposition: str = "on") -> str:
    """Outcomes by place, as in "lower on a and b; higher on c"."""
    return "; ".join(
        f"{outcome} {preposition} {listed(p for p, found in outcomes.items() if found == outcome)}"
        for outcome in dict.fromkeys(outcomes.values())
    )
