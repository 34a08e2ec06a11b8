"""Writing the page and its pictures."""

from functools import partial
from pathlib import Path

from gym_walls.world.layouts.maps import MAPS

from ..pages import Figures, render, write_page
from ..scale import FULL, Scale
from . import embedding_figures, experiments, findings, score_figures, tables, thickness
from .exhibits import SEED, TILE
from .results import TWICE, Results

ERROR_MAPS = ("s-shape", "s-shape-thin", "two-room", "two-room-thin")  # Figures 4 and 5


def publish(results: Results, scale: Scale, folder: Path) -> Path:
    """Write ``paper.md`` and ``images/paper-*.png`` into ``folder``, and return the page's path."""
    text = render(
        "paper/page.md.jinja",
        results=results,
        scale=scale,
        experiments=experiments,
        findings=findings,
        tables=tables,
        thickness=thickness,
        twice=TWICE,
        error_maps=ERROR_MAPS,
        length=FULL,
        seed=SEED,
        tile=TILE,
        chain_p=score_figures.CHAIN_P,
    )
    return write_page(folder / "paper.md", text, _figures(results))


def _figures(results: Results) -> Figures:
    for_each_map = [
        ("task", score_figures.trajectories_and_truth, MAPS),
        ("errors", score_figures.predictions_and_errors, ERROR_MAPS),
        ("oracle", score_figures.with_and_without_oracle, experiments.S_SHAPES),
    ]
    single = {
        "thickness": thickness.figure,
        "separation": embedding_figures.oracle_separations,
        "embeddings": embedding_figures.learned_embeddings,
        "lengths": score_figures.error_by_length,
        "successor-targets": embedding_figures.successor_targets,
        "discounts": score_figures.leakage_by_discount,
    }
    return {
        "chain": score_figures.pinned_chain,
        **{
            f"{kind}-{n}": partial(draw, results, n)
            for kind, draw, maps in for_each_map
            for n in maps
        },
        **{kind: partial(draw, results) for kind, draw in single.items()},
    }
