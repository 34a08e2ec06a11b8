"""What is run: each experiment is one study."""

from functools import cache

from gym_walls.evaluation.task import Task
from gym_walls.study.results import Study
from gym_walls.world.layouts.maps import MAPS, THIN_MAPS, WALL_THICKNESS, paper_layout
from gym_walls_baselines import MC, TD
from gym_walls_baselines.embeddings import (
    OracleEmbedding,
    RandomEncoder,
    SuccessorFeatures,
    TimeProximity,
)

from ..scale import FULL, Scale, in_every_stage, named
from ..tasks import task_named, tasks_named
from .exact_layer import ExactLastLayer

MAP_SETS = {"thick": MAPS, "thin": THIN_MAPS}
ALL_MAPS = (*MAPS, *THIN_MAPS)
S_SHAPES = ("s-shape", "s-shape-thin")
FIGURE_9 = ("mc", "td", "mc-oracle-embedding", "td-oracle-embedding")
FIGURE_11 = ("td", "td-successor", "td-proximity", "td-oracle-embedding")
METHODS = tuple(dict.fromkeys(FIGURE_9 + FIGURE_11))
SHORT, MEDIUM = 250, 750  # steps in an episode
OTHER_GAMMAS = (0.9, 0.97)
ALPHAS = {0.0: "td-alpha-0", 0.25: "td-alpha-0.25", 0.5: "td-alpha-0.5"}
LONG_RUN = 4  # times the paper's updates

THICKNESSES = (0, 1, WALL_THICKNESS, 16)
SCALINGS = ("standard", "unit")
VARIED_METHODS = ("mc", *FIGURE_11)


def variant(thickness: int, scaling: str) -> str:
    """The label of the two-room map's runs with this wall and this scaling of the inputs."""
    published = {(0, "standard"): "two-room-thin", (WALL_THICKNESS, "standard"): "two-room"}
    return published.get((thickness, scaling), f"two-room/{thickness:g}/{scaling}")


def run_experiments(scale: Scale) -> list[Study]:
    """Every study that the page shows. A task's label is its map's, then any other discount."""
    maps, s_shapes = tasks_named(ALL_MAPS), tasks_named(S_SHAPES)
    controls = {
        "td-random": TD(embedding=RandomEncoder()),
        "td-successor-by-td": TD(embedding=SuccessorFeatures(targets="td")),
        "td-proximity-mlp": TD(embedding=TimeProximity(classifier="mlp")),
        "td-exact-last-layer": ExactLastLayer(),
        "td-long": TD(updates=LONG_RUN * TD.updates, checkpoints=LONG_RUN),
    }
    separations = {label: TD(embedding=OracleEmbedding(alpha=a)) for a, label in ALPHAS.items()}
    only_figure_9 = [name for name in FIGURE_9 if name not in FIGURE_11]
    gammas = OTHER_GAMMAS[:1] if scale.quick else OTHER_GAMMAS
    discounts = {
        # A quick check lets one map stand for all, since solving them is most of its time.
        f"{name} {gamma}": task_named(ALL_MAPS[0] if scale.quick else name, gamma)
        for name in ALL_MAPS
        for gamma in gammas
    }
    return [
        scale.run("paper-methods", named(METHODS), maps, episode_length=(SHORT, FULL)),
        *(_vary_the_wall(scale, scaling) for scaling in SCALINGS),
        scale.run("controls", controls, maps),
        scale.run("tails", {"mc-zero-tail": MC(tail="zero")}, maps, episode_length=(SHORT, FULL)),
        scale.run("separation", separations, s_shapes),
        scale.run("discounts", named(["td"]), discounts),
        scale.run("lengths", named(FIGURE_11), maps, episode_length=MEDIUM),
        scale.run("mc-lengths", named(only_figure_9), s_shapes, episode_length=MEDIUM),
    ]


def _vary_the_wall(scale: Scale, scaling: str) -> Study:
    methods = {name: in_every_stage(name, "scaling", lambda _: scaling) for name in VARIED_METHODS}
    tasks = {
        label: _two_room(thickness)
        for thickness in THICKNESSES
        if (label := variant(thickness, scaling)) not in ALL_MAPS
    }
    return scale.run(f"thickness-{scaling}", methods, tasks)


@cache
def _two_room(thickness: int) -> Task:
    name = variant(thickness, "standard")
    return task_named(name) if name in ALL_MAPS else Task(paper_layout("two-room", thickness))
