"""The leaderboard's runs: a study for each group of evaluators and kind of task."""

from dataclasses import replace

from gym_walls.study.results import Study
from gym_walls.world.layouts.maps import MAPS, SUITE
from gym_walls_baselines import MC, TD, AdaptiveTD, TDLambda

from ..shared_runs import FULL, PAPER_METHODS, SHORT, Scale, named
from ..tasks import tasks_named

SUITE_SEEDS = 10
AVERAGING = TDLambda().averaging
LAST, AVERAGED = 0, 1
FORM_NAMES = ("last", "averaged")
# Each method's label with its last weights, and with averaged ones.
FORMS = {
    "mc": ("mc", "mc-averaged"),
    "td": ("td", "td-averaged"),
    "td-lambda": ("td-lambda-last", "td-lambda"),
    "adaptive-td": ("adaptive-td-last", "adaptive-td"),
}
GROUPS = {
    "solvers": named(["lstd", "learned-model"]),
    "newer-networks": named(["td-lambda", "adaptive-td", "td-laplacian"]),
    "other-forms": {
        "mc-averaged": MC(averaging=AVERAGING),
        "td-averaged": TD(averaging=AVERAGING),
        "td-lambda-last": TDLambda(averaging=0),
        "adaptive-td-last": AdaptiveTD(averaging=0),
    },
}


def run_everything(scale: Scale, suite_seeds: int | None) -> list[Study]:
    on_suite = replace(scale, seeds=range(suite_seeds or min(SUITE_SEEDS, len(scale.seeds))))
    suite = tasks_named(SUITE[:1] if scale.quick else SUITE)
    studies = [scale.run_paper_methods("thick")]
    for group, methods in GROUPS.items():
        studies.append(scale.run(f"{group}-maps", methods, tasks_named(MAPS), (SHORT, FULL)))
    for group, methods in (GROUPS | {"paper-methods": named(PAPER_METHODS)}).items():
        studies.append(on_suite.run(f"{group}-suite", methods, suite))
    return studies
