"""The ranking as text, for a terminal, Markdown or LaTeX. Each takes ``benchmark``'s table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import JustifyMethod
from rich.table import Table
from rich.text import Text

from ..evaluation.quantity import Metric, Quantity
from .escaping import escape_latex, escape_markdown, one_line
from .ranking import (
    STATUSES,
    Setting,
    by_label,
    by_setting,
    compare,
    errors_by_seed,
    quantity_of,
    summary,
)

__all__ = ["headlines", "latex_table", "markdown_table", "summary", "terminal_table"]

TEXT_COLUMNS = {"Task", "Method", "Runs"}
LOST_MARK = "†"
LOST_NOTE = (
    f"{LOST_MARK} Over the runs that finished, which may flatter the method, so it is not ranked."
)
# For each of the table's flags, the words after a method's name and the note that explains them.
MARKS = {
    "privileged": ("privileged", "A privileged method was shown the layout as well as the data."),
    "assumes_world": (
        "assumes world",
        "A method that assumes the world sees only the data, but is built on the rules of this "
        "kind of world, so it would not carry over to others.",
    ),
}
MAX_CAUSES = 3
MAX_CAUSE_LENGTH = 240


@dataclass(frozen=True)
class Sheet:
    """The cells that every format prints, as plain text, with a section for each setting."""

    title: str
    header: list[str]
    sections: list[list[list[str]]]
    notes: list[str]


def terminal_table(table: pd.DataFrame) -> Table:
    """The ranking, for ``rich.print``."""
    sheet = make_sheet(table)
    shown = Table(
        title=Text(sheet.title, style="bold"),
        caption=Text("\n".join(map(one_line, sheet.notes))) if sheet.notes else None,
        title_justify="left",
        caption_justify="left",
        box=box.HORIZONTALS,
        padding=(0, 0, 0, 1),
        pad_edge=False,
    )
    # Task and data size head each section, so that the table fits 80 columns.
    first = sheet.header.index("Method")
    for name in sheet.header[first:]:
        justify: JustifyMethod = "left" if name in TEXT_COLUMNS else "right"
        shown.add_column(name, justify=justify, overflow="fold", no_wrap=name not in TEXT_COLUMNS)
    for section in sheet.sections:
        shown.add_row(Text(one_line(", ".join(section[0][: first - 1])), style="bold"))
        for row in section:
            cells = [f"{row[first - 1]:>2} {row[first]}", *row[first + 1 :]]
            shown.add_row(*(Text(one_line(cell)) for cell in cells))
        shown.add_section()
    return shown


def markdown_table(table: pd.DataFrame) -> str:
    """The ranking as a GitHub-flavoured Markdown table, with its notes."""
    sheet = make_sheet(table)
    alignment = [":--" if name in TEXT_COLUMNS else "--:" for name in sheet.header]
    body = [list(map(escape_markdown, row)) for section in sheet.sections for row in section]
    lines = ["| " + " | ".join(row) + " |" for row in [sheet.header, alignment, *body]]
    return "\n\n".join([sheet.title, "\n".join(lines), *map(escape_markdown, sheet.notes)]) + "\n"


def latex_table(table: pd.DataFrame) -> str:
    """The ranking as a LaTeX ``table``, with its notes. It needs the booktabs package."""
    sheet = make_sheet(table)

    def line(cells: list[str]) -> str:
        return " & ".join(map(escape_latex, cells)) + r" \\"

    alignment = "".join("l" if name in TEXT_COLUMNS else "r" for name in sheet.header)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{escape_latex(sheet.title)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(sheet.header),
        *(text for section in sheet.sections for text in [r"\midrule", *map(line, section)]),
        r"\bottomrule",
        r"\end{tabular}",
        *(rf"\par{{\footnotesize\raggedright {escape_latex(note)}\par}}" for note in sheet.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def headlines(table: pd.DataFrame) -> list[str]:
    """The paper's comparison of TD with MC, as a sentence for each setting in which both ran."""
    error, sentences = quantity_of(table).error.title, []
    settings = dict(by_setting(table))
    one_size = len({setting.data for setting in settings}) == 1
    for setting, runs in settings.items():
        errors = errors_by_seed(runs)
        if not {"td", "mc"} <= set(errors.columns):
            continue
        pair = compare(errors[["td", "mc"]].set_axis(["TD", "MC"], axis=1), "TD", "MC")
        if pair["n"]:
            place = _task_name(setting, table) + ("" if one_size else f" ({setting.data} steps)")
            spread = f"95% interval {interval(pair['ratio_low'], pair['ratio_high'])}"
            verdict = pair["verdict"] if pair["distinguishable"] else f"they {pair['verdict']}"
            sentences.append(
                f"On {one_line(place)}, TD's {error} is {number(pair['ratio'])} times MC's "
                f"({spread if pair['n'] > 1 else 'one seed'}): {verdict}."
            )
    return sentences


def make_sheet(table: pd.DataFrame) -> Sheet:
    quantity, ranking = quantity_of(table), summary(table)
    settings = dict(by_setting(ranking))
    sizes = {setting.data for setting in settings}
    brief = [metric.title for metric in columns_for(quantity, ranking) if metric.in_brief]
    scores = [quantity.error.title, "95% interval", "Median", *brief]
    header = ["Task", *["Data"] * (len(sizes) > 1), "Rank", "Method", *scores, "Runs"]
    size = sizes.pop() if len(sizes) == 1 else "episodes ×"
    title = f"Mean {quantity.error.title} over seeds, from {size} steps of data"

    sections, notes = [], []
    for setting, methods in settings.items():
        task = _task_name(setting, table)
        rows = [method_cells(method, quantity) for method in methods.to_dict("records")]
        rows[0] |= {"Task": task, "Data": setting.data}
        sections.append([[row.get(name, "") for name in header] for row in rows])
        facts = world_options(table.attrs.get("worlds", {}).get(setting.task, {}))
        facts += [f"{m.title} {text}" for m, text in task_scores(quantity, methods) if m.in_brief]
        notes += [f"{task}: {', '.join(facts)}."] if facts else []
    return Sheet(title, header, sections, [*dict.fromkeys(notes), *notes_for(table, ranking)])


def columns_for(quantity: Quantity, ranking: pd.DataFrame) -> list[Metric]:
    """The diagnostics that differ by method, less those that no row of ``summary`` has."""
    return [metric for metric in _measured(quantity, ranking) if not metric.of_task]


def task_scores(quantity: Quantity, methods: pd.DataFrame) -> list[tuple[Metric, str]]:
    """The diagnostics that one setting's rows of ``summary`` share, with their values, unless 0."""
    shared = (
        metric
        for metric in _measured(quantity, methods)
        if metric.of_task and methods[metric.name].any()
    )
    return [(metric, number(methods[metric.name].max(), metric.decimals)) for metric in shared]


def world_options(world: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} = {f'{value:g}' if isinstance(value, float) else value}"
        for name, value in world.items()
    ]


def marked(label: str, flags: Mapping[Any, Any]) -> str:
    """A method's name, with a mark for each of ``MARKS`` that ``flags`` sets."""
    marks = [mark for flag, (mark, _) in MARKS.items() if flags[flag]]
    return f"{label} ({', '.join(marks)})" if marks else label


def method_cells(method: dict[Any, Any], quantity: Quantity) -> dict[str, str]:
    """The text for one row of ``summary``, by column heading."""
    mark = LOST_MARK if 0 < method["ok"] < method["runs"] else ""
    outcomes = [
        f"{method[status]} {status}"
        + (f" ({method['divergence_rate']:.0%})" if status == "diverged" else "")
        for status in STATUSES
        if method[status]
    ]
    return {
        "Rank": "–" if pd.isna(method["rank"]) else str(method["rank"]),
        "Method": marked(method["label"], method),
        quantity.error.title: number(method["mean"]) + mark,
        "95% interval": interval(method["low"], method["high"]),
        "Median": number(method["median"]) + mark,
        **{
            m.title: number(method[m.name], m.decimals)
            for m in quantity.diagnostics
            if m.in_summary
        },
        "Runs": ", ".join(outcomes),
    }


def notes_for(table: pd.DataFrame, ranking: pd.DataFrame) -> list[str]:
    """Which scores are not today's, what the marks mean, and why runs were lost."""
    notes = list(outdated(quantity_of(table), table.attrs.get("revisions", {})).values())
    notes += [note for flag, (_, note) in MARKS.items() if ranking[flag].any()]
    return notes + lost_run_notes(table, ranking)


def outdated(quantity: Quantity, revisions: Mapping[str, int]) -> dict[str, str]:
    """A note for each metric, by name, that was stored under another definition than today's."""
    notes = {}
    for metric in quantity.metrics:
        stored = revisions.get(metric.name, metric.revision)
        if stored != metric.revision:
            then = metric.history[stored - 1 : stored] or ["A newer version of gym-walls made it."]
            notes[metric.name] = (
                f"{metric.title} was defined differently when this study ran. {then[0]}"
            )
    return notes


def lost_run_notes(table: pd.DataFrame, ranking: pd.DataFrame) -> list[str]:
    notes = []
    if ((ranking["ok"] > 0) & (ranking["ok"] < ranking["runs"])).any():
        notes.append(LOST_NOTE)
    for label, runs in by_label(table).items():
        for status, lost in runs[runs["status"] != "ok"].groupby("status", sort=False):
            causes = list(dict.fromkeys(map(str, lost["cause"])))
            shown = [_shortened(cause) for cause in causes[:MAX_CAUSES]]
            if len(causes) > MAX_CAUSES:
                shown.append(f"and {len(causes) - MAX_CAUSES} more in the cause column")
            notes.append(
                f"Of {len(runs)} runs of {label}, {len(lost)} {status}: {'; '.join(shown)}"
            )
    return notes


def number(value: float, decimals: int | None = None) -> str:
    """Three significant figures, or fixed ``decimals``; a dash for NaN."""
    if np.isnan(value):
        return "–"
    if abs(value) >= 1e5 or (decimals is None and 0 < abs(value) < 1e-4):
        return f"{value:.2e}"
    if decimals is not None:
        return f"{value:z.{decimals}f}"
    return f"{value:.0f}" if abs(value) >= 99.95 or value == 0 else f"{value:#.3g}"


def interval(low: float, high: float) -> str:
    return "–" if np.isnan(low) else f"{number(low)} to {number(high)}"


def _measured(quantity: Quantity, ranking: pd.DataFrame) -> list[Metric]:
    return [m for m in quantity.diagnostics if m.in_summary and ranking[m.name].notna().any()]


def _task_name(setting: Setting, table: pd.DataFrame) -> str:
    ambiguous = (table.groupby("task")["gamma"].nunique() > 1).any()
    return f"{setting.task}, γ = {setting.gamma:g}" if ambiguous else str(setting.task)


def _shortened(cause: str) -> str:
    return cause if len(cause) <= MAX_CAUSE_LENGTH else cause[:MAX_CAUSE_LENGTH] + "..."
