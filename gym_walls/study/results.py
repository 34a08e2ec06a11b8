"""Reading a study's folder. ``store.py`` writes it, as ``docs/reference/formats.md`` describes."""

from __future__ import annotations

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, States
from ..evaluation.quantities import quantity_named
from ..evaluation.quantity import Quantity
from ..files import FilePath, has_locks
from ..world.layouts.layout import Layout
from .ranking import ON_POLICY

FORMAT_VERSION = 3
DATABASE = "study.sqlite"
NOT_RUN = "not run: the study has not finished"

# The table's columns are these, with the swept parameters and then the metrics in the two gaps.
_METHOD = ["run", "track", "task", "world", "gamma", "quantity", "evaluator", "label"]
_DATA = ["behavior", "seed", "episodes", "episode_length", "dataset"]
_TIMES = ["fit_seconds", "predict_seconds"]
_FLAGS = ["privileged", "assumes_world", "stored", "truth_differs"]
_OUTCOME = [*_TIMES, "stack_size", *_FLAGS, "status", "cause"]


@dataclass(frozen=True, eq=False)
class StoredTask:
    """A task's (n, 2) evaluation states, their (n,) weights and their (n, ...) true values."""

    layout: Layout
    gamma: float
    states: States
    values: Floats
    weights: Floats
    world: dict[str, Any]  # the options that differ from their defaults; a function by its name


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The results in a folder, whether or not the study has finished.

    Attributes:
        table: A row for every planned run. One that has not run yet is ``failed``, so that it
            cannot drop out of a mean unnoticed. Scores are NaN unless the status is ``ok``.
        tuning: The same columns, for the runs on tuning seeds.
        parameters: The names of the swept columns.
        curves: The columns run, updates and the quantity's error, which is infinite where a run has
            diverged.
        settings: The arguments that fix the study.
        versions: Those of Python and the packages.
        revisions: The revision of each metric that the study was scored with.
        tracks: Each track's version and description.
        stored: By label, the package versions that made each baseline's stored rows.
        tasks: By label, each task's truth for its first behaviour and episode length.
    """

    folder: Path
    format: int
    quantity: Quantity
    revisions: dict[str, int]
    table: pd.DataFrame
    tuning: pd.DataFrame
    parameters: list[str]
    curves: pd.DataFrame
    settings: dict[str, Any]
    versions: dict[str, str]
    tasks: dict[str, StoredTask]
    tracks: dict[str, dict[str, Any]]  # each one's version and description
    stored: dict[str, dict[str, str]]
    truths: dict[int, StoredTask]  # by run

    @classmethod
    def load(cls, folder: FilePath) -> Study:
        """Read the folder that ``benchmark(out=...)`` or ``gym-walls run`` wrote."""
        folder = Path(folder).expanduser().absolute()
        header = read_header(folder)
        if header is None:
            raise FileNotFoundError(f"{folder} holds no study ({DATABASE} is missing or empty)")
        quantity = quantity_named(header["quantity"])
        stored = query(folder, "SELECT record, curve FROM runs ORDER BY run")
        records = [json.loads(record) | {"curve": json.loads(curve)} for record, curve in stored]
        rows = query(folder, "SELECT * FROM tasks ORDER BY rowid")
        labels, truths = [row[0] for row in rows], [_stored_task(row[1:]) for row in rows]
        if header["format"] < 3:
            records = [_columns_of_format_3(r, header, labels) | r for r in records]
        tasks: dict[str, StoredTask] = {}
        for label, truth in zip(labels, truths, strict=True):
            tasks.setdefault(label, truth)
        truth_of = {record["run"]: truths[record["truth"]] for record in records}
        table, parameters = _tabulate(records, header, truth_of)
        table.attrs = {  # for printed tables
            "revisions": header["revisions"],
            "worlds": {label: task.world for label, task in tasks.items()},
        }
        tuning = np.array([record["tuning"] for record in records], dtype=np.bool_)
        points = [(r["run"], *point) for r in records if not r["tuning"] for point in r["curve"]]
        types = {"run": int, "updates": int, quantity.error.name: float}
        return cls(
            folder=folder,
            format=header["format"],
            quantity=quantity,
            revisions=header["revisions"],
            table=table[~tuning].reset_index(drop=True),
            tuning=table[tuning].reset_index(drop=True),
            parameters=parameters,
            curves=pd.DataFrame(points, columns=list(types)).astype(types),
            settings=header["settings"],
            versions=header["versions"],
            tasks=tasks,
            tracks=header["settings"].get("tracks", {}),
            stored=header.get("stored", {}),
            truths=truth_of,
        )

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r}, {len(self.table)} runs)"

    def task_of(self, run: int) -> StoredTask:
        """The states, weights and true values on which a run was scored."""
        return self.truths[run]

    def predictions(self, run: int) -> NDArray[np.float32] | None:
        """(n, ...) a run's final predictions at its states; None if stored or without a score."""
        if (saved := self._cell("predictions", run)) is None:
            return None
        return np.frombuffer(saved, "<f4").reshape(self.task_of(run).values.shape)

    def profiles(self, run: int) -> dict[str, list[float]]:
        """The array fields of a run's score; empty if it has no score."""
        return dict(json.loads(self._cell("profiles", run)))

    def traceback(self, run: int) -> str:
        """Where a run raised its exception; empty if it raised none."""
        return str(self._cell("traceback", run))

    def _cell(self, column: str, run: int) -> Any:
        rows = query(self.folder, f"SELECT {column} FROM runs WHERE run = ?", int(run))
        if not rows:
            raise KeyError(f"this study has no run {run}")
        return rows[0][0]


def connect(path: Path, mode: str, wait: float = 60) -> sqlite3.Connection:
    """On a mount that has no locks, SQLite makes a folder ``NAME.lock`` to stand in for one."""
    name = quote(bytes(path), safe="")  # With its slashes, a Windows share would read as a host.
    locking = "" if has_locks(path.with_name(DATABASE)) else "&vfs=unix-dotfile"
    return sqlite3.connect(f"file:{name}?mode={mode}{locking}", uri=True, timeout=wait)


def query(folder: Path, statement: str, *arguments: object) -> list[Any]:
    """The rows that one SQL statement selects from a folder's database."""
    try:
        # Not read-only, since the first reader after a kill rolls the unfinished write back.
        with closing(connect(folder / DATABASE, "rw")) as database:
            return database.execute(statement, arguments).fetchall()
    except sqlite3.DatabaseError as error:
        raise ValueError(f"cannot read {folder / DATABASE}: {error}") from error


def read_header(folder: Path) -> dict[str, Any] | None:
    """The format, settings, versions and column names, or None if no study was ever recorded."""
    if not (folder / DATABASE).is_file() or not query(folder, "SELECT name FROM sqlite_master"):
        return None
    header = {key: json.loads(value) for key, value in query(folder, "SELECT * FROM header")}
    if header.get("format") == 1:
        return header | {"quantity": "value", "revisions": dict.fromkeys(header["scores"], 1)}
    if header.get("format") not in range(2, FORMAT_VERSION + 1):
        raise ValueError(
            f"{folder} is in results format {header.get('format')}, and this version of gym-walls "
            f"reads formats 1 to {FORMAT_VERSION}"
        )
    return header


def _stored_task(columns: list[Any]) -> StoredTask:
    layout, gamma, states, values, *newer = columns
    weights, shape, world = newer or (b"", "[-1]", "{}")  # Format 1 has none of these.
    points = np.frombuffer(states, "<f4").reshape(-1, 2)
    truth = np.frombuffer(values, "<f8").reshape(json.loads(shape))
    shares = np.frombuffer(weights, "<f8") if newer else np.full(len(points), 1 / len(points))
    return StoredTask(Layout.from_json(layout), gamma, points, truth, shares, json.loads(world))


def _columns_of_format_3(
    record: dict[str, Any], header: dict[str, Any], labels: list[str]
) -> dict[str, Any]:
    """What an earlier format's record leaves unsaid."""
    return {
        "track": None,
        "world": record["task"],
        "behavior": header["settings"]["behavior"] or ON_POLICY,
        "dataset": None,
        "truth": labels.index(record["task"]),
        "assumes_world": record["evaluator"] == "learned-model",  # Format 2 does say.
        "stored": False,
        "truth_differs": False,
    }


def _tabulate(
    records: list[dict[str, Any]], header: dict[str, Any], truths: dict[int, StoredTask]
) -> tuple[pd.DataFrame, list[str]]:
    metrics = list(header["revisions"])
    taken = {*_METHOD, *_DATA, *metrics, *_OUTCOME}
    columns = {name: f"param_{name}" if name in taken else name for name in header["parameters"]}
    rows = [
        {"gamma": truths[record["run"]].gamma, "quantity": header["quantity"]}
        | record
        | record["score"]
        | {columns[name]: value for name, value in record["parameters"].items()}
        for record in records
    ]
    table = pd.DataFrame(rows, columns=[*_METHOD, *columns.values(), *_DATA, *metrics, *_OUTCOME])
    types = dict.fromkeys([*metrics, *_TIMES], float) | dict.fromkeys(_FLAGS, bool)
    return table.astype(types), list(columns.values())
