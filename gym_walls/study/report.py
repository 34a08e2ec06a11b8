"""One self-contained page that compares a study's methods, with its tables and figures as files."""

import json
import warnings
from base64 import b64encode
from collections import defaultdict
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ..files import replacing
from ..progress import track
from .charts import Chart, Charts
from .ranking import STATUSES, by_label, by_setting, paired_differences
from .results import Study
from .statistics import MIN_SEEDS_TO_TELL
from .tables import (
    columns_for,
    headlines,
    interval,
    latex_table,
    markdown_table,
    marked,
    method_cells,
    notes_for,
    number,
    outdated,
    task_scores,
    world_options,
)

PAGE = "report.html"
FIGURES = "figures"


def write_report(folder: str | PathLike[str]) -> Path:
    """Write ``report.html``, ``table.md``, ``table.tex`` and ``figures/`` in a study's folder.

    Returns the page's path. Everything comes from the stored results: nothing is run again. A file
    that cannot be written gets a warning, and the others are still written.
    """
    study = Study.load(folder)
    _write(study.folder / "table.md", markdown_table(study.table).encode())
    _write(study.folder / "table.tex", latex_table(study.table).encode())

    charts = Charts(study)
    pictures = defaultdict(list)
    for chart in track(charts, "Drawing figures"):
        pictures[chart.section].append(_save(chart, study.folder / FIGURES))

    _write(study.folder / PAGE, _render(study, charts.ranking, pictures).encode())
    return study.folder / PAGE


def _write(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as stream:
            stream.write(content)
    except OSError as error:
        warnings.warn(
            f"{path} was not updated ({error.strerror}): close any program that has it open, then "
            "rebuild it with `gym-walls report`",
            stacklevel=1,
        )


def _save(chart: Chart, folder: Path) -> dict[str, Any]:
    """Write a chart as PNG and PDF, and return what the page needs to show it."""
    png, pdf = BytesIO(), BytesIO()
    chart.figure.savefig(png, format="png", dpi=150)
    chart.figure.set_layout_engine("none")  # laying out again would double the time
    chart.figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
    _write(folder / f"{chart.name}.png", png.getvalue())
    _write(folder / f"{chart.name}.pdf", pdf.getvalue())
    return {
        "name": chart.name,
        "caption": chart.caption,
        "width": round(100 * chart.figure.get_figwidth()),
        "png": b64encode(png.getvalue()).decode("ascii"),
    }


def _render(study: Study, ranking: pd.DataFrame, pictures: dict[str, list[dict[str, Any]]]) -> str:
    table, quantity = study.table, study.quantity
    pairs = dict(by_setting(paired_differences(table)))
    settings = [
        {
            "setting": setting,
            "methods": [
                row | {"cells": method_cells(row, quantity)} for row in rows.to_dict("records")
            ],
            "world": world_options(study.tasks[setting.task].world),
            "task_scores": task_scores(quantity, rows),
            "pairs": pairs[setting].to_dict("records") if setting in pairs else [],
        }
        for setting, rows in by_setting(ranking)
    ]
    lost = table[table["status"] != "ok"].groupby(
        ["label", "task", "episodes", "episode_length", "status", "cause"], sort=False
    )
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html.jinja").render(
        title=study.folder.name,
        settings=settings,
        counts={status: int((table["status"] == status).sum()) for status in STATUSES},
        methods=len(by_label(table)),
        names={row["label"]: marked(row["label"], row) for row in ranking.to_dict("records")},
        error=quantity.error,
        columns=columns_for(quantity, ranking),
        outdated=outdated(quantity, study.revisions),
        headlines=headlines(table),
        tasks=len(study.tasks),
        seeds=table["seed"].nunique(),
        min_seeds=MIN_SEEDS_TO_TELL,
        notes=notes_for(table, ranking),
        lost=lost["seed"].agg(list).reset_index().to_dict("records"),
        tuned=_tuned_settings(study),
        pictures=pictures,
        study_settings=json.dumps(study.settings, indent=2, ensure_ascii=False),
        behavior=study.settings["behavior"],
        weighting=study.settings["weighting"],
        versions=study.versions,
        number=number,
        interval=interval,
    )


def _tuned_settings(study: Study) -> list[dict[str, Any]]:
    """What each tuned sweep chose in each setting."""
    tuned = study.table[study.table["evaluator"].isin(study.tuning["evaluator"])]
    return [
        {"setting": setting, "label": label, "chosen": runs.iloc[0][study.parameters].dropna()}
        for setting, rows in by_setting(tuned)
        for label, runs in by_label(rows).items()
    ]
