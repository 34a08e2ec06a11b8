"""Writing a report's files."""

import warnings
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context

from ...files import FilePath, replacing
from ...progress import track
from ..merging import merge
from ..ranking import summary
from ..results import Study
from ..scorecard import has_tracks, scorecard
from ..scorecard_text import board_sheet, featured, method_sheet
from ..selection_text import selection_sheet
from ..sheets import Sheet
from ..tables import ranking_sheet
from .chart import Chart
from .error_charts import ErrorCharts
from .map_charts import map_charts, track_maps, weakest_runs
from .page import render
from .scorecard_chart import scorecard_chart
from .selection_charts import selection_charts

PAGE = "report.html"
FIGURES = "figures"
PNG_DPI = 150
METHODS_BESIDE_TRACKS = 3  # in each plot of returns, where stored baselines would crowd it


def write_report(folder: FilePath, *more: FilePath, out: FilePath | None = None) -> Path:
    """Write ``report.html``, the tables and ``figures/`` in a study's folder, or in ``out``.

    With ``more`` folders, one report covers them all, as ``merging.merge`` describes. Returns the
    page's path. Everything comes from the stored results: nothing is run again. A file that cannot
    be written gets a warning, and the others are still written.
    """
    if more and out is None:
        raise ValueError("a report of several studies needs a folder: give --out (out=...)")
    study = Study.load(folder) if out is None else merge([folder, *more], out)
    table = study.table
    card = scorecard(table) if has_tracks(table) else None
    ranking, selection = summary(table), selection_sheet(table)

    sheets: dict[str, list[Sheet]] = {"table": [ranking_sheet(table)]}
    if selection:
        sheets["selection"] = [selection]
    if card is not None:
        own = [method_sheet(card, label) for label in featured(table)]
        sheets["scorecard"] = [*own, board_sheet(card)]
    for name, found in sheets.items():
        _write(study.folder / f"{name}.md", "\n".join(map(Sheet.markdown, found)).encode())
        _write(study.folder / f"{name}.tex", "\n".join(map(Sheet.latex, found)).encode())

    pictures = defaultdict(list)
    for chart in track(_charts(study, card), "Drawing figures"):
        pictures[chart.section].append(_save(chart, study.folder / FIGURES))
    _write(study.folder / PAGE, render(study, ranking, card, selection, pictures).encode())
    return study.folder / PAGE


def _charts(study: Study, card: pd.DataFrame | None) -> Iterator[Chart]:
    """Every figure that there is data for. Of the tracks' many tasks, only one each is drawn."""
    if card is None:
        yield from selection_charts(study.table)
        yield from ErrorCharts(study, study.table)
        yield from map_charts(study)
        return
    yield scorecard_chart(card, featured(study.table))
    yield from selection_charts(study.table, METHODS_BESIDE_TRACKS)
    if len(runs := weakest_runs(study.table)):
        yield from ErrorCharts(study, runs).learning()
        yield from track_maps(study, runs)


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
    figure, png, pdf = chart.figure, BytesIO(), BytesIO()
    figure.set_dpi(PNG_DPI)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    # A figure that has any engine, even "none", is drawn twice each time that it is saved.
    with rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        figure.savefig(png, format="png", dpi=PNG_DPI)
        figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
    _write(folder / f"{chart.name}.png", png.getvalue())
    _write(folder / f"{chart.name}.pdf", pdf.getvalue())
    return {
        "name": chart.name,
        "caption": chart.caption,
        "width": round(100 * figure.get_figwidth()),
        "png": b64encode(png.getvalue()).decode("ascii"),
    }
