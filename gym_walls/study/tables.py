"""The ranking as text, for a terminal, Markdown or LaTeX. Each takes ``benchmark``'s table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import JustifyMethod
from rich.table import Table
from rich.text import Text

from .escaping import escape_latex, escape_markdown, one_line
from .ranking import STATUSES, by_label, by_setting, summary

__all__ = ["latex_table", "markdown_table", "summary", "terminal_table"]

TEXT_COLUMNS = {"Task", "Method", "Runs"}
LOST_MARK = "†"
LOST_NOTE = (
    f"{LOST_MARK} Over the runs that finished, which may flatter the method, so it is not ranked."
)
PRIVILEGE_NOTE = "A privileged method was shown the layout as well as the data."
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


def make_sheet(table: pd.DataFrame) -> Sheet:
    ranking = summary(table)
    settings = dict(by_setting(ranking))
    sizes = {setting.data for setting in settings}
    header = ["Task", "Data", "Rank", "Method", "MSVE", "95% interval", "Median", "Leakage", "Runs"]
    if len(sizes) == 1:
        header.remove("Data")
    size = sizes.pop() if len(sizes) == 1 else "episodes ×"
    title = f"Mean MSVE over seeds, from {size} steps of data"
    ambiguous = (table.groupby("task")["gamma"].nunique() > 1).any()

    sections = []
    for setting, methods in settings.items():
        task = f"{setting.task}, γ = {setting.gamma:g}" if ambiguous else str(setting.task)
        rows = [method_cells(method) for method in methods.to_dict("records")]
        rows[0] |= {"Task": task, "Data": setting.data}
        sections.append([[row.get(name, "") for name in header] for row in rows])
    return Sheet(title, header, sections, notes_for(table, ranking))


def marked(label: str, privileged: bool) -> str:
    return f"{label} (privileged)" if privileged else label


def method_cells(method: dict[Any, Any]) -> dict[str, str]:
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
        "Method": marked(method["label"], method["privileged"]),
        "MSVE": number(method["mean"]) + mark,
        "95% interval": interval(method["low"], method["high"]),
        "Median": number(method["median"]) + mark,
        "Leakage": number(round(method["leakage"], 3) + 0.0, decimals=3),
        "Runs": ", ".join(outcomes),
    }


def notes_for(table: pd.DataFrame, ranking: pd.DataFrame) -> list[str]:
    """What the marks mean, and why runs were lost."""
    notes = [PRIVILEGE_NOTE] if ranking["privileged"].any() else []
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
        return f"{value:.{decimals}f}"
    return f"{value:.0f}" if abs(value) >= 99.95 or value == 0 else f"{value:#.3g}"


def interval(low: float, high: float) -> str:
    return "–" if np.isnan(low) else f"{number(low)} to {number(high)}"


def _shortened(cause: str) -> str:
    return cause if len(cause) <= MAX_CAUSE_LENGTH else cause[:MAX_CAUSE_LENGTH] + "..."
