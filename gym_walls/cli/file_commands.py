"""The commands through which a program in another language is scored."""

import json
import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .arguments import (
    WEIGHTINGS,
    Behavior,
    EpisodeLength,
    Gamma,
    QuantityName,
    Seed,
    Target,
    TaskName,
    Weighting,
    load,
    load_task,
    option,
    with_world_options,
)
from .output import plain_errors, print_columns, tell

_ROWS_AT_ONCE = 4096
RatioLength = Annotated[int | None, option("N", "For a ratio: the steps in the data's episodes.")]


@with_world_options
def collect(
    task: TaskName,
    out: Annotated[Path | None, option("FILE", "An .npz or .csv file.")] = None,
    minari: Annotated[str | None, option("ID", "A Minari id, such as walls/s-shape-v0.")] = None,
    episodes: Annotated[int, option("N", "Episodes to gather.")] = 100,
    episode_length: EpisodeLength = 2000,
    seed: Seed = 0,
    gamma: Gamma = 0.99,
    policy: Target = "uniform",
    behavior: Behavior = None,
    target_actions: Annotated[
        bool,
        Option("--target-actions", help="Add to a CSV an action of the target's at each state."),
    ] = False,
    **world: Any,
) -> None:
    """Write the dataset that evaluators see, as .npz, CSV or Minari."""
    with plain_errors():
        from ..data.csv_export import write_csv

        suffix = out.suffix.lower() if out else ""
        if suffix not in (".npz", ".csv") if out else minari is None:
            raise ValueError("give --out FILE.npz, --out FILE.csv or --minari ID")
        if target_actions and suffix != ".csv":
            raise ValueError("--target-actions adds columns to a CSV: give --out FILE.csv")
        problem = load_task(task, gamma, policy, world)
        if minari is not None:
            from ..adapters.minari import check_new_id, to_minari

            check_new_id(minari)
        data = problem.collect(episodes, episode_length, seed, _behavior(behavior))
        if out:
            extra = _target_actions(data, seed) if target_actions else None
            write_csv(data, out, extra) if suffix == ".csv" else data.save(out)
            tell(f"Saved {len(data):,} transitions in {out}")
        if minari is not None:
            to_minari(data, minari, problem)
            tell(f"Saved {len(data):,} transitions as the Minari dataset {minari}")


@with_world_options
def states(
    task: TaskName,
    out: Annotated[Path | None, option("FILE", "[default: standard output]")] = None,
    quantity: QuantityName = "value",
    gamma: Gamma = 0.99,
    policy: Target = "uniform",
    weighting: Weighting = None,
    behavior: Behavior = None,
    episode_length: RatioLength = None,
    **world: Any,
) -> None:
    """Write the states on which estimates are scored, as a CSV of x,y and any observations."""
    with plain_errors(), TemporaryDirectory() as scratch:
        from ..evaluation.prediction_file import write_states

        if quantity == "return":
            raise ValueError(
                "a return is scored at no states: give `score` a CSV with the header value, or "
                "value,low,high, and one row"
            )
        problem = load_task(task, gamma, policy, world)
        if quantity == "value":  # Its states need no true values.
            points, actions = problem.evaluation_states(_weighting(weighting, behavior)), None
        else:
            scorer = _scorer(problem, quantity, weighting, behavior, episode_length)
            points, actions = scorer.states, getattr(scorer, "actions", None)
        path = out or Path(scratch, "states.csv")
        observations = None if problem.world.shows_position else problem.observe(points)
        write_states(points, path, observations, actions)
        if out:
            tell(f"Saved {len(points):,} states in {out}")
        else:
            typer.echo(path.read_bytes(), nl=False)


@with_world_options
def score(
    task: TaskName,
    file: Annotated[Path, Argument(metavar="FILE", help="A CSV of x,y,value, in any order.")],
    quantity: QuantityName = "value",
    gamma: Gamma = 0.99,
    policy: Target = "uniform",
    weighting: Weighting = None,
    behavior: Behavior = None,
    episode_length: RatioLength = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every digit.")] = False,
    **world: Any,
) -> None:
    """Score predictions at the states that `states` wrote, or an estimated return."""
    with plain_errors():
        from ..evaluation.prediction_file import read_predictions, read_return

        file.stat()  # A missing file is reported before the truth is solved.
        problem = load_task(task, gamma, policy, world)
        scorer = _scorer(problem, quantity, weighting, behavior, episode_length)
        if quantity == "return":
            numbers: Any = read_return(file)
        else:
            actions = getattr(scorer, "actions", None)
            numbers = read_predictions(file, scorer.states, actions, *scorer.values.shape[1:])
        scalars = scorer.score_values(numbers).scalars()
    defined = {name: value for name, value in scalars.items() if not math.isnan(value)}
    if as_json:
        typer.echo(json.dumps(defined))
    else:
        print_columns({name: f"{value:.6g}" for name, value in defined.items()})


def _target_actions(data: Any, seed: int) -> dict[str, Any]:
    """An action drawn from the target policy at each row's state, and one at its next state."""
    import numpy as np

    from ..progress import track
    from ..world.policies import pick_columns

    rng, rows = np.random.default_rng(seed), np.arange(len(data))
    parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    return {
        name: np.concatenate(
            [
                pick_columns(data.target_probabilities(part, ahead), rng.random(len(part)))
                for part in track(parts, "Drawing the target's actions")
            ]
        )
        for ahead, name in enumerate(("target_action", "next_target_action"))
    }


def _scorer(
    task: Any, quantity: str, weighting: str | None, behavior: str | None, length: int | None
) -> Any:
    from ..evaluation.quantities import quantity_named

    if quantity == "ratio" and (behavior is None or length is None):
        raise ValueError(
            "a ratio depends on the data: give its --episode-length, and its --behavior (target, "
            "uniform or file.py:name)"
        )
    weights = _weighting(weighting, behavior)
    return quantity_named(quantity).scorer(task, weights, _behavior(behavior), length)


def _behavior(source: str | None) -> Any:
    return None if source == "target" else load(source, ("target", "uniform"))


def _weighting(weighting: str | None, behavior: str | None) -> Any:
    return _behavior(behavior) if weighting == "behavior" else load(weighting, WEIGHTINGS)
