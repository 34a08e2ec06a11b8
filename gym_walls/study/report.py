"""One self-contained page that compares a study's methods, with its tables and figures as files."""

import json
from base64 import b64encode
from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ..progress import track
from .charts import Chart, Charts
from .ranking import STATUSES, by_label, by_setting, paired_differences
from .results import Study
from .statistics import FEW_SEEDS, MIN_SEEDS_TO_TELL
from .tables import interval, latex_table, markdown_table, marked, method_cells, notes_for, number

PAGE = "report.html"
FIGURES = "figures"


def write_report(folder: str | PathLike[str]) -> Path:
    """Write ``report.html``, ``table.md``, ``table.tex`` and ``figures/`` in a study's folder.

    Returns the page's path. Everything comes from the stored results: nothing is run again.
    """
    study = Study.load(folder)
    (study.folder / "table.md").write_text(markdown_table(study.table), encoding="utf-8")
    (study.folder / "table.tex").write_text(latex_table(study.table), encoding="utf-8")

    charts = Charts(study)
    (study.folder / FIGURES).mkdir(exist_ok=True)
    pictures = defaultdict(list)
    for chart in track(charts, "Drawing figures"):
        pictures[chart.section].append(_save(chart, study.folder / FIGURES))

    page = study.folder / PAGE
    page.write_text(_render(study, charts.ranking, pictures), encoding="utf-8")
    return page


def _save(chart: Chart, folder: Path) -> dict[str, Any]:
    """Write a chart as PNG and PDF, and return what the page needs to show it."""
    png = folder / f"{chart.name}.png"
    chart.figure.savefig(png, dpi=150)
    chart.figure.set_layout_engine("none")  # laying out again would double the time
    chart.figure.savefig(png.with_suffix(".pdf"), dpi=200, metadata={"CreationDate": None})
    return {
        "name": chart.name,
        "caption": chart.caption,
        "width": round(100 * chart.figure.get_figwidth()),
        "png": b64encode(png.read_bytes()).decode("ascii"),
    }


def _render(study: Study, ranking: pd.DataFrame, pictures: dict[str, list[dict[str, Any]]]) -> str:
    table = study.table
    pairs = dict(by_setting(paired_differences(table)))
    settings = [
        {
            "setting": setting,
            "methods": [row | {"cells": method_cells(row)} for row in rows.to_dict("records")],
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
        names={
            row["label"]: marked(row["label"], row["privileged"])
            for row in ranking.to_dict("records")
        },
        oracle_error=table["oracle_error"].max(),
        tasks=len(study.tasks),
        seeds=table["seed"].nunique(),
        few_seeds=FEW_SEEDS,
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
