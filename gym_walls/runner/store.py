"""Writing a study's folder. Each finished job is one SQLite transaction."""

import json
import math
import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.quantity import QuantityScorer
from ..files import write_text
from ..spreadsheet import write_table
from ..study.results import DATABASE, FORMAT_VERSION, NOT_RUN, Study, connect, read_header
from .execution.job import Outcome
from .settings import Settings, changes, describe_world

_OUTPUTS = (
    *("results.csv", "tuning.csv", "settings.json", "failures.log"),
    *("report.html", "table.md", "table.tex", "figures"),
)
_TABLES = {
    "header": "key TEXT PRIMARY KEY, value TEXT",
    "tasks": "label TEXT, layout TEXT, gamma REAL, states BLOB, true_values BLOB, weights BLOB, "
    "shape TEXT, world TEXT",
    "runs": "run INTEGER PRIMARY KEY, record TEXT, curve TEXT, profiles TEXT, traceback TEXT, "
    "predictions BLOB",
}


@contextmanager
def open_store(folder: Path, settings: Settings, resume: bool) -> Iterator["Store"]:
    """Sole use of ``folder``, which is new or, with ``resume``, holds the same study."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in (folder / name for name in _OUTPUTS):
        if path.exists() and not (folder / DATABASE).exists():
            raise FileExistsError(f"{path} would be overwritten: choose another folder")
    if (old := read_header(folder)) and old["format"] != FORMAT_VERSION:
        raise ValueError(
            f"cannot resume {folder}: an earlier version scored it (format {old['format']}). It "
            "still opens, and `gym-walls report` rebuilds its report. Choose another folder"
        )
    (folder / DATABASE).open("ab").close()
    try:
        with _locked(folder), closing(connect(folder / DATABASE, "rw")) as database:
            store, stored = Store(database, settings), read_header(folder)
            if stored and any(record["cause"] != NOT_RUN for record in store.records().values()):
                if not resume:
                    advice = "continue them with --resume (resume=True), or choose another folder"
                    raise FileExistsError(f"{folder} already holds results: {advice}")
                if changed := changes(stored, settings.header()):
                    raise ValueError(f"cannot resume {folder}: {'; '.join(changed)}")
                store.begun = True
            yield store
    except sqlite3.OperationalError as error:
        raise OSError(f"cannot write to {folder} ({error}); finished runs are kept") from error


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    # SQLite's lock works on every platform, and the system lifts it when its process dies.
    with closing(connect(folder / ".lock", "rwc", wait=0)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            stale = "".join(f", or a killed one left {p}" for p in folder.glob(".lock.lock"))
            raise FileExistsError(f"another study is running in {folder}{stale}") from None
        yield


@dataclass
class Store:
    """The database of one study, in which every planned run always has a row."""

    _database: sqlite3.Connection
    _settings: Settings
    begun: bool = False

    def records(self) -> dict[int, dict[str, Any]]:
        rows = self._database.execute("SELECT run, record FROM runs")
        return {run: json.loads(record) for run, record in rows}

    def missing(self) -> set[int]:
        return {run for run, record in self.records().items() if record["status"] == "failed"}

    def begin(self, scorers: Mapping[str, QuantityScorer], runs: Iterable[dict[str, Any]]) -> None:
        """Record the settings, the truth and the planned runs, all or nothing."""
        with self._database as database:
            database.execute("BEGIN")
            for table, columns in _TABLES.items():
                database.execute(f"DROP TABLE IF EXISTS {table}")
                database.execute(f"CREATE TABLE {table} ({columns})")
            for key, value in {"format": FORMAT_VERSION, **self._settings.header()}.items():
                database.execute("INSERT INTO header VALUES (?, ?)", (key, json.dumps(value)))
            for label, task in self._settings.tasks.items():
                states, values = scorers[label].states.astype("<f4"), scorers[label].values
                arrays = states, values.astype("<f8"), scorers[label].weights.astype("<f8")
                row = label, task.layout.to_json(), task.gamma, *(a.tobytes() for a in arrays)
                texts = json.dumps(values.shape), json.dumps(describe_world(task))
                database.execute("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row + texts)
            self.expect(runs)
        self.begun = True

    def require_same_truth(self, scorers: Mapping[str, QuantityScorer]) -> None:
        for label, stored in list(self._database.execute("SELECT label, true_values FROM tasks")):
            then, now = np.frombuffer(stored, "<f8"), scorers[label].values.ravel()
            if then.shape != now.shape or np.abs(then - now).max() > 1e-6 * np.abs(then).max():
                raise ValueError(f"cannot resume: the true values of {label} changed")

    def expect(self, records: Iterable[dict[str, Any]]) -> None:
        """Give these runs rows that say that they have not run."""
        self.save((record, Outcome(cause=NOT_RUN, predict_seconds=math.nan)) for record in records)

    def save(self, finished: Iterable[tuple[dict[str, Any], Outcome]]) -> None:
        """A run that has a result already must have given the same one again."""
        with self._database as database:
            for record, outcome in finished:
                row = _row(record, outcome)
                old = database.execute("SELECT * FROM runs WHERE run = ?", row[:1]).fetchone()
                if old and outcome.cause != NOT_RUN and _result(old) not in (None, _result(row)):
                    raise ValueError(
                        f"cannot resume: the code or values behind {record['label']} changed, "
                        f"and seed {record['seed']} on {record['task']} now gives another result. "
                        "Undo the edit, or choose another folder"
                    )
                database.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)


def export(study: Study) -> None:
    """Write the files that people and other tools read. The database is what counts."""
    header = {"format": study.format, "settings": study.settings, "versions": study.versions}
    failures = "\n".join(
        f"run {row['run']}: {row['label']} on {row['task']}, seed {row['seed']}\n"
        f"{study.traceback(row['run']) or row['cause']}\n"
        for table in (study.table, study.tuning)
        for row in table[(table.status == "failed") & (table.cause != NOT_RUN)].to_dict("records")
    )
    outputs: list[tuple[str, Any]] = [("results.csv", study.table), ("tuning.csv", study.tuning)]
    outputs += ("settings.json", f"{json.dumps(header, indent=2)}\n"), ("failures.log", failures)
    for name, content in outputs:
        path, write = study.folder / name, write_text if isinstance(content, str) else write_table
        try:
            write(content, path) if len(content) else path.unlink(missing_ok=True)
        except PermissionError:  # On Windows, a spreadsheet locks the file that it shows.
            warnings.warn(f"{path} is locked: close it, and run `gym-walls report`", stacklevel=3)


def _result(row: tuple[Any, ...]) -> tuple[Any, ...] | None:
    _, text, curve, profiles, _, predictions = row
    record = json.loads(text)
    result = record["status"], json.dumps(record["score"]), curve, profiles, predictions
    return None if record["status"] == "failed" else result


def _row(record: dict[str, Any], outcome: Outcome) -> tuple[Any, ...]:
    kept = ("score", "fit_seconds", "predict_seconds", "status", "code")
    record = record | {key: getattr(outcome, key) for key in kept}
    record["cause"] = _storable(outcome.cause)
    texts = (json.dumps(value) for value in (record, outcome.curve, outcome.profiles))
    return record["run"], *texts, _storable(outcome.traceback), outcome.predictions


def _storable(text: str) -> str:
    """Without the lone surrogates that an undecodable file name puts in an error message."""
    return text.encode(errors="backslashreplace").decode()
