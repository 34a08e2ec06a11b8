"""Writing a study's folder. Each finished stack is one SQLite transaction."""

from __future__ import annotations

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.quantity import QuantityScorer as Scorer
from ..evaluation.task import Task
from ..files import replacing
from ..spreadsheet import write_table
from ..study.results import DATABASE, FORMAT_VERSION, NOT_RUN, Study, read_header
from .execution.job import Outcome
from .methods.hyperparameters import as_cell
from .settings import changes

LOCK = ".lock"
_OUTPUTS = (
    *("results.csv", "tuning.csv", "settings.json", "failures.log"),
    *("report.html", "table.md", "table.tex", "figures"),
)
_TABLES = {
    "header": "key TEXT PRIMARY KEY, value TEXT",
    "tasks": "label TEXT, layout TEXT, gamma REAL, states BLOB, true_values BLOB, "
    "weights BLOB, shape TEXT, world TEXT",
    "runs": "run INTEGER PRIMARY KEY, record TEXT, curve TEXT, profiles TEXT, traceback TEXT, "
    "predictions BLOB",
}


@contextmanager
def open_store(folder: Path, header: dict[str, Any], resume: bool) -> Iterator[Store]:
    """Sole use of ``folder``, which is new or, with ``resume``, holds the same study."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / DATABASE).exists():
        for path in (folder / name for name in _OUTPUTS):
            if path.exists():
                raise FileExistsError(f"{path} would be overwritten: choose another folder")
    try:
        with _locked(folder):
            stored = read_header(folder)
            with closing(sqlite3.connect(folder / DATABASE, timeout=60)) as database:
                store = Store(folder, database, {"format": FORMAT_VERSION, **header})
                if stored is not None and store.has_results():
                    store.continue_from(stored, resume)
                yield store
    except sqlite3.OperationalError as error:
        raise OSError(f"cannot write to {folder} ({error}); finished runs are kept") from error


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    # SQLite's lock works on every platform, and the system lifts it when its process dies.
    with closing(sqlite3.connect(folder / LOCK, timeout=0, isolation_level=None)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise FileExistsError(f"another study is running in {folder}") from None
        yield


class Store:
    """The database of one study, in which every planned run always has a row."""

    def __init__(self, folder: Path, database: sqlite3.Connection, header: dict[str, Any]) -> None:
        self.folder, self._database, self._header = folder, database, header
        self.begun = False

    def records(self) -> dict[int, dict[str, Any]]:
        rows = self._database.execute("SELECT run, record FROM runs")
        return {run: json.loads(record) for run, record in rows}

    def has_results(self) -> bool:
        return any(record["cause"] != NOT_RUN for record in self.records().values())

    def continue_from(self, stored: dict[str, Any], resume: bool) -> None:
        if not resume:
            raise FileExistsError(
                f"{self.folder} already holds results: continue them with --resume (resume=True), "
                "or choose another folder"
            )
        if stored["format"] != FORMAT_VERSION:
            raise ValueError(f"cannot resume {self.folder}: it is in results format 1")
        if changed := changes(stored, self._header):
            raise ValueError(f"cannot resume {self.folder}: {'; '.join(changed)}")
        self.begun = True

    def begin(
        self,
        tasks: Mapping[str, Task],
        scorers: Mapping[str, Scorer],
        records: Iterable[dict[str, Any]],
    ) -> None:
        """Record the settings, the truth and the planned runs, all or nothing."""
        with self._database as database:
            database.execute("BEGIN")
            for table, columns in _TABLES.items():
                database.execute(f"DROP TABLE IF EXISTS {table}")
                database.execute(f"CREATE TABLE {table} ({columns})")
            header = [(key, json.dumps(value)) for key, value in self._header.items()]
            database.executemany("INSERT INTO header VALUES (?, ?)", header)
            for label, task in tasks.items():
                states = scorers[label].states.astype("<f4").tobytes()
                values = scorers[label].values.astype("<f8").tobytes()
                row = _storable(label), task.layout.to_json(), task.gamma, states, values
                world = {name: as_cell(value) for name, value in task.world.options.items()}
                rest = (
                    scorers[label].weights.astype("<f8").tobytes(),
                    json.dumps(scorers[label].values.shape),
                    json.dumps(world),
                )
                database.execute("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, *rest))
            self.expect(records)
        self.begun = True

    def require_same_truth(self, label: str, scorer: Scorer) -> None:
        """Catch a change that no fingerprint sees, such as a policy that reads an edited file."""
        statement = "SELECT true_values FROM tasks WHERE label = ?"
        (stored,) = self._database.execute(statement, (_storable(label),)).fetchone()
        values = np.frombuffer(stored, "<f8")
        slack = 1e-6 * np.abs(values).max()
        if values.shape != scorer.values.shape or np.abs(values - scorer.values).max() > slack:
            raise ValueError(f"cannot resume {self.folder}: the true values of {label} changed")

    def expect(self, records: Iterable[dict[str, Any]]) -> None:
        """Give these runs rows that say that they have not run."""
        self.save((record, Outcome(cause=NOT_RUN, predict_seconds=math.nan)) for record in records)

    def save(self, finished: Iterable[tuple[dict[str, Any], Outcome]]) -> None:
        with self._database as database:
            database.executemany(
                "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)",
                (_row(record, outcome) for record, outcome in finished),
            )


def export(study: Study) -> None:
    """Write the files that people and other tools read. The database is what counts."""
    header = {"format": study.format, "settings": study.settings, "versions": study.versions}
    with replacing(study.folder / "settings.json") as stream:
        stream.write(f"{json.dumps(header, indent=2)}\n".encode())
    write_table(study.table, study.folder / "results.csv")
    if len(study.tuning):
        write_table(study.tuning, study.folder / "tuning.csv")
    failures = [
        f"run {row['run']}: {row['label']} on {row['task']}, seed {row['seed']}\n"
        f"{study.traceback(row['run']) or row['cause']}\n"
        for table in (study.table, study.tuning)
        for row in table[(table.status == "failed") & (table.cause != NOT_RUN)].to_dict("records")
    ]
    (study.folder / "failures.log").unlink(missing_ok=True)
    if failures:
        (study.folder / "failures.log").write_text("\n".join(failures), encoding="utf-8")


def _row(record: dict[str, Any], outcome: Outcome) -> tuple[Any, ...]:
    record = record | {
        "score": outcome.score,
        "fit_seconds": outcome.fit_seconds,
        "predict_seconds": outcome.predict_seconds,
        "status": outcome.status,
        "cause": _storable(outcome.cause),
    }
    texts = (json.dumps(value) for value in (record, outcome.curve, outcome.profiles))
    return record["run"], *texts, _storable(outcome.traceback), outcome.predictions


def _storable(text: str) -> str:
    """Without the lone surrogates that an undecodable file name puts in an error message."""
    return text.encode(errors="backslashreplace").decode()
