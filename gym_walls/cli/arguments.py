"""The arguments that several commands share, and the tasks and policies that they name."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from ..evaluation.task import Task

WEIGHTINGS = ("uniform", "start", "discounted")


def option(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


TaskName = Annotated[str, Argument(metavar="TASK", help="A map's name or a layout file.")]
Gamma = Annotated[float, option("X", "The discount.")]
Target = Annotated[str, option("POLICY", "The policy to evaluate: uniform or file.py:name.")]
Behavior = Annotated[
    str | None, option("POLICY", "What gathers the data: target, uniform or file.py:name.")
]
Weighting = Annotated[
    str | None, option("NAME", "What weights errors: start, discounted or a policy's visits.")
]
QuantityName = Annotated[
    str, option("NAME", "What is scored: value, q, return, ratio or successor.", "--quantity")
]
EpisodeLength = Annotated[int, option("N", "The steps in each of the data's episodes.")]
Seed = Annotated[int, option("N", "The dataset's seed.")]

_WORLD = {
    "heading_noise": Annotated[float | None, option("X", "The spread of headings, in degrees.")],
    "reward_noise": Annotated[float | None, option("X", "The standard deviation of rewards.")],
    "observation": Annotated[
        str | None,
        option("NAME", "position (the default), rays, features, pixels or file.py:name."),
    ],
    "observation_size": Annotated[
        int | None, option("N", "The number of rays or features, or a picture's side.")
    ],
}


def with_world_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put the world's options in place of a command's ``**world``, which gets those given."""

    @wraps(command)
    def given(**values: Any) -> None:
        command(**{k: v for k, v in values.items() if v is not None or k not in _WORLD})

    *own, world = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, world.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _WORLD.items()
    ]
    vars(given)["__signature__"] = inspect.Signature([*own, *added])
    given.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return given


def load(source: str | None, names: tuple[str, ...] = ("uniform",)) -> Any:
    """The object at ``file.py:name`` or ``module:name``. None and the ``names`` are kept."""
    from ..runner.methods.discovery import load_object

    if source is None or source in names:
        return source
    if ":" not in source:
        raise ValueError(f"{source!r} must be {', '.join(names)}, file.py:name or module:name")
    return load_object(source)


def load_task(name: str, gamma: float, policy: str, world: dict[str, Any]) -> "Task":
    from ..evaluation.task import Task
    from ..world.observations import KINDS

    observation = load(world.get("observation", "position"), KINDS[:-1])
    target = None if policy == "uniform" else load(policy)
    return Task(name, gamma, target, **world | {"observation": observation})
