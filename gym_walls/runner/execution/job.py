"""What a worker does: collect the data for one stack of runs, fit, and score."""

import math
import pickle
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from ...arrays import States
from ...data.dataset import Dataset
from ...evaluation.contracts import Diverged, UnsupportedData, layout_argument
from ...world.layouts.layout import Layout
from .isolation import isolated


@dataclass(frozen=True)
class Job:
    """One stack. The pickles are opened afresh each time, so no run leaves a trace on the next."""

    evaluator: bytes
    problem: bytes  # (task, behavior, scorer)
    episodes: int
    episode_length: int
    seeds: tuple[int, ...]


@dataclass
class Outcome:
    """What became of one run."""

    status: str = "failed"
    cause: str = "the evaluator yielded no (updates, predict) pair"
    traceback: str = ""
    score: dict[str, float] = field(default_factory=dict)
    profiles: dict[str, list[float]] = field(default_factory=dict)
    predictions: bytes | None = None
    curve: list[tuple[int, float]] = field(default_factory=list)
    fit_seconds: float = math.nan
    predict_seconds: float = 0.0

    def blame(self, error: BaseException) -> None:
        """Replace any score with what ``error`` says. The curve so far is kept."""
        if isinstance(error, Diverged):
            self.status, self.cause = "diverged", str(error)
        elif isinstance(error, UnsupportedData):
            self.status, self.cause = "unsupported", str(error)
        else:
            self.status, self.cause = "failed", f"{type(error).__name__}: {error}"
            self.traceback = "".join(traceback.format_exception(error))
        self.score, self.profiles, self.predictions = {}, {}, None


def is_stacked(evaluator: Any) -> bool:
    """Whether ``fit_many`` may stand in for calling the evaluator."""
    for kind in type(evaluator).__mro__:
        if "fit_many" in vars(kind):
            return callable(evaluator.fit_many)
        if "__call__" in vars(kind) and hasattr(type(evaluator), "fit_many"):
            return False  # A subclass changed the call, which the inherited fit_many would skip.
    return hasattr(evaluator, "fit_many")


def run_job(job: Job) -> list[Outcome] | None:
    """An outcome for each seed, or None if a stack raised and it is unknown which run is at fault.

    An exception that gets out of here is the study's fault and not the evaluator's.
    """
    task, behavior, scorer, error_name = pickle.loads(job.problem)
    datasets = [
        task.collect(job.episodes, job.episode_length, seed=seed, behavior=behavior)
        for seed in job.seeds
    ]
    outcomes = [Outcome() for _ in job.seeds]
    started, scoring = perf_counter(), 0.0
    try:
        evaluator = pickle.loads(job.evaluator)
        with isolated(job.seeds[0]):
            started = perf_counter()
            for updates, predicts in _checkpoints(evaluator, datasets, job.seeds, task.layout):
                paused = perf_counter()
                # At once, because a checkpoint may share its weights with the training loop.
                for outcome, predict in zip(outcomes, predicts, strict=True):
                    _score(outcome, predict, updates, scorer, error_name)
                scoring += perf_counter() - paused
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if len(outcomes) > 1:
            return None
        outcomes[0].blame(error)
    for outcome in outcomes:
        outcome.fit_seconds = (perf_counter() - started - scoring) / len(outcomes)
    return outcomes


def _checkpoints(
    evaluator: Any, datasets: list[Dataset], seeds: tuple[int, ...], layout: Layout
) -> Iterator[tuple[int | None, list[Any]]]:
    """Every form of evaluator as (updates, a predict for each run); None if it does not yield."""
    extra = layout_argument(evaluator, layout)
    stacked = is_stacked(evaluator)
    if stacked:
        fitted = evaluator.fit_many(list(datasets), list(seeds), **extra)
    else:
        fitted = evaluator(datasets[0], seeds[0], **extra)
    yields = isinstance(fitted, Iterator)
    for checkpoint in fitted if yields else [(0, fitted)]:
        if not isinstance(checkpoint, tuple | list) or len(checkpoint) != 2:
            raise TypeError("an evaluator that yields must yield (updates, predict) pairs")
        predicts = list(checkpoint[1]) if stacked else [checkpoint[1]]
        if len(predicts) != len(seeds):
            raise ValueError(f"fit_many gave {len(predicts)} results for {len(seeds)} runs")
        yield int(checkpoint[0]) if yields else None, predicts


def _score(
    outcome: Outcome, predict: Any, updates: int | None, scorer: Any, error_name: str
) -> None:
    if outcome.traceback:  # An earlier checkpoint failed, and a later one must not hide that.
        return

    def timed(states: States) -> Any:
        started = perf_counter()
        values = predict(states)
        outcome.predict_seconds += perf_counter() - started
        return values

    try:
        score, predictions = scorer.evaluate(timed if callable(predict) else predict)
        with np.errstate(over="ignore"):
            stored = predictions.astype("<f4")
        if not np.isfinite(stored).all():
            raise Diverged(f"predictions reach {np.abs(predictions).max():.3g}")
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        outcome.blame(error)
    else:
        outcome.status, outcome.cause = "ok", ""
        outcome.score = {name: float(value) for name, value in score.scalars().items()}
        outcome.profiles = score.profiles()
        outcome.predictions = stored.tobytes()
    if updates is not None and outcome.status in ("ok", "diverged"):
        outcome.curve.append((updates, outcome.score.get(error_name, math.inf)))
