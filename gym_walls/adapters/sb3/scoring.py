"""A critic against the true value of its own policy, once or during training."""

import math
import warnings
from typing import Unpack

from stable_baselines3.common.callbacks import BaseCallback

from ...checks import whole_number
from ...evaluation.action_score import ActionScore
from ...evaluation.contracts import Diverged
from ...evaluation.quantity import Weighting
from ...evaluation.score import Score
from ...evaluation.task import Task
from ...world.layouts.maps import LayoutSpec
from ...world.world import WorldOptions
from .model_inputs import Agent, Normalizer, world_of
from .snapshots import critic_from_model, critic_quantity, policy_from_model


def task_from_model(
    model: Agent,
    layout: LayoutSpec | None = None,
    *,
    vec_normalize: Normalizer = None,
    **world: Unpack[WorldOptions],
) -> Task:
    """The task that the model's critic is solving: its present policy, under its own discount.

    The world is that of the model's env. If it has none, give ``layout`` and the world's options.
    """
    policy = policy_from_model(model, layout, vec_normalize=vec_normalize, **world)
    if (found := world_of(model, layout, world)) is None:
        raise ValueError("the model has no env: pass layout=, and any noise that it was trained in")
    return Task(found.layout if layout is None else layout, model.gamma, policy, **found.options)


def score_critic(
    model: Agent,
    layout: LayoutSpec | None = None,
    *,
    weighting: Weighting = None,
    quantity: str | None = None,
    vec_normalize: Normalizer = None,
    norm_reward: bool | None = None,
    **world: Unpack[WorldOptions],
) -> Score | ActionScore:
    """Score the model's critic against the true value of its own policy, with any entropy bonus.

    A saved model holds neither its env nor its ``VecNormalize``. Where that leaves a doubt, the
    call raises and asks for one of the arguments below.

    Args:
        layout: The map, if the model has no env.
        weighting: As in ``Task.score``; by default the policy's own visits.
        quantity: ``"q"`` scores all of DQN's or QRDQN's action values.
        vec_normalize: The result of ``VecNormalize.load``, or False if there was none. It is needed
            if the env's has seen fewer steps than the model.
        norm_reward: Whether rewards were scaled in training, if ``VecNormalize`` has since been set
            up for evaluation.
        **world: The world's options, if the model has no env. A model that was made with
            ``heading_noise`` asks for it.

    Raises:
        ValueError: For gSDE, whose noise lasts from step to step; for SAC with ``n_steps`` above 1,
            whose targets omit some bonuses; and for an observation space that is not the world's.
    """
    task = task_from_model(model, layout, vec_normalize=vec_normalize, **world)
    critic = critic_from_model(
        model,
        layout,
        quantity=quantity,
        vec_normalize=vec_normalize,
        norm_reward=norm_reward,
        **world,
    )
    return _scored(task, critic, critic_quantity(model, quantity), weighting)


def _scored(task: Task, critic: object, quantity: str, weighting: Weighting) -> Score | ActionScore:
    if quantity == "value":
        return task.score(critic, weighting)
    return task.action_scorer(weighting, getattr(critic, "bonus", None)).score(critic)


class CriticErrorCallback(BaseCallback):
    """Logs ``critic/msve``, ``critic/relative_msve``, ``critic/bias`` and ``policy/regret``.

    It scores at the start, then between updates about ``every`` so many steps, and at the end.
    ``history`` keeps each ``(steps, score)``, and ``regrets`` each ``(steps, regret)``. The course
    of training is unchanged, even by a critic that has diverged.
    """

    def __init__(self, every: int = 100_000, *, weighting: Weighting = None) -> None:
        super().__init__()
        self.every = whole_number("every", every)
        self.weighting = weighting
        self.history: list[tuple[int, Score | ActionScore]] = []
        self.regrets: list[tuple[int, float]] = []
        self._due = 0

    def _on_training_start(self) -> None:
        self._due = self.model.num_timesteps

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._due:
            self._score()

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self._score()

    def _score(self) -> None:
        model: Agent = self.model  # type: ignore[assignment]
        steps, normalizer = model.num_timesteps, model.get_vec_normalize_env()
        self._due = (steps // self.every + 1) * self.every
        # In training there is no doubt about what the model is given.
        given: Normalizer = False if normalizer is None else normalizer
        scaled = normalizer is not None and normalizer.norm_reward
        task = task_from_model(model, vec_normalize=given)
        critic = critic_from_model(model, vec_normalize=given, norm_reward=scaled)
        try:
            score = _scored(task, critic, critic_quantity(model, None), self.weighting)
        except Diverged as error:
            warnings.warn(f"the critic has diverged at step {steps:,}: {error}", stacklevel=1)
            self.logger.record("critic/msve", math.inf)
        else:
            self.history.append((steps, score))
            for name in ("msve", "relative_msve", "bias"):
                self.logger.record(f"critic/{name}", getattr(score, name))
        self.regrets.append((steps, task.regret))
        self.logger.record("policy/regret", self.regrets[-1][1])
        # Written now, or the figures would appear under a later step, or never.
        self.logger.record("time/total_timesteps", steps, exclude="tensorboard")
        self.logger.dump(steps)
