"""Rendering the generated pages, and the cells that they have in common."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import typer
from matplotlib.figure import Figure

from gym_walls.files import replacing
from gym_walls.progress import track
from gym_walls.study.statistics import ALPHA, Difference, Interval
from gym_walls.study.tables import interval, number

Figures = Mapping[str, Callable[[], Figure]]
LOWER, HIGHER, NO_DIFFERENCE, NOT_COMPARED = "lower", "higher", "not significant", "not compared"


def render(template: str, **context: Any) -> str:
    """The text of a template, which is named by its path under ``benchmarks/``."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        number=number,
        spread=spread,
        listed=listed,
        table=markdown,
        count="{:,.0f}".format,
        percent="{:.0%}".format,
        span=span,
        seeds=lambda seeds: f"seeds {seeds[0]:,} to {seeds[-1]:,}",
    )
    templates.globals.update(significance=f"{ALPHA:.0%}", confidence=f"{1 - ALPHA:.0%}")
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


def span(values: Iterable[float], written: Callable[[float], str] = number) -> str:
    """As in "1.36 to 2.26", or one figure if both ends read the same."""
    values = list(values)
    return " to ".join(dict.fromkeys(written(end(values)) for end in (min, max)))


def direction(comparison: Difference | None) -> str:
    """How the first of two errors stands to the second. None means that a run was lost."""
    if comparison is None:
        return NOT_COMPARED
    if not comparison.distinguishable:
        return NO_DIFFERENCE
    return LOWER if comparison.mean < comparison.null else HIGHER


def comparison_cell(comparison: Difference | None) -> str:
    """A difference or ratio with its interval, in bold if it is significant."""
    if comparison is None:
        return NOT_COMPARED
    return f"**{spread(comparison)}**" if comparison.distinguishable else spread(comparison)


def tally(outcomes: Iterable[str], cases: str, preposition: str = "in") -> str:
    """As in "significantly lower in 14 of 18 cases and higher in 3"."""
    counts = Counter(outcomes)
    total, (most, other) = counts.total(), sorted((LOWER, HIGHER), key=lambda way: -counts[way])
    share = "all" if counts[most] == total else f"{counts[most]} of"
    text = f"significantly {most} {preposition} {share} {total} {cases}"
    if not counts[most]:
        text = f"not significantly different {preposition} any of {total} {cases}"
    if counts[other]:
        text += f" and {other} {preposition} {counts[other]}"
    if counts[NOT_COMPARED]:
        text += f" ({counts[NOT_COMPARED]} not compared, for lost runs)"
    return text


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = list(items) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def grouped(outcomes: Mapping[str, str]) -> str:
    """Outcomes by place, as in "lower on a and b; higher on c"."""
    return "; ".join(
        f"{outcome} on {listed(p for p, found in outcomes.items() if found == outcome)}"
        for outcome in dict.fromkeys(outcomes.values())
    )
