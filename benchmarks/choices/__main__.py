"""``python -m benchmarks.choices``"""

from gym_walls.runner.settings import FIRST_TUNING_SEED
from gym_walls.study.statistics import MIN_SEEDS_TO_TELL

from ..options import Out, Quick, destinations, run_command
from ..pages import render, write_page
from ..scale import FULL, Scale
from . import alternatives, experiments
from .comparison import Comparison

SEEDS = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + 10)


def main(quick: Quick = False, out: Out = None) -> None:
    """Score each default beside its alternatives."""
    cache, folder = destinations(quick, out)
    scale = Scale.of(cache, quick, seeds=SEEDS)
    fewer_seeds = Scale.of(cache, quick, seeds=SEEDS[:MIN_SEEDS_TO_TELL])
    text = render(
        "choices/page.md.jinja",
        scale=scale,
        length=FULL,
        track=experiments.OFF_POLICY_TRACK,
        networks=Comparison(alternatives.NETWORKS, experiments.on_maps(scale)),
        off_policy=Comparison(alternatives.OFF_POLICY, experiments.off_policy(scale)),
        ablation=Comparison([alternatives.ABLATION], experiments.ablation(fewer_seeds)),
    )
    write_page(folder / "choices.md", text)


if __name__ == "__main__":
    run_command(main)
