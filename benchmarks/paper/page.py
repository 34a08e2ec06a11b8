"""Writing the page and its pictures from stored results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from gym_walls.files import replacing
from gym_walls.progress import track
from gym_walls.world.layouts.maps import MAPS

from . import embedding_figures, score_figures, tables
from .exhibits import SEED, TILE
from .experiments import FULL_LENGTH
from .results import Results


def write_page(results: Results, folder: Path) -> Path:
    """Write ``paper.md`` and ``images/paper-*.png`` into ``folder``, and return the page's path."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )
    templates.filters["commas"] = "{:,}".format
    text = templates.get_template("page.md.jinja").render(
        results=results,
        tables=tables,
        length=FULL_LENGTH,
        seed=SEED,
        tile=TILE,
        chain_p=score_figures.CHAIN_P,
    )
    for name, draw in track(_figures(results).items(), "Drawing"):
        with replacing(folder / "images" / f"paper-{name}.png") as stream:
            draw().savefig(stream, format="png", dpi=115)
    with replacing(folder / "paper.md") as stream:
        stream.write(text.encode())
    return folder / "paper.md"


def _figures(results: Results) -> dict[str, Callable[[], Figure]]:
    figures: dict[str, Callable[[], Figure]] = {"chain": score_figures.pinned_chain}
    for name in MAPS:
        figures[f"task-{name}"] = partial(score_figures.trajectories_and_truth, results, name)
        figures[f"errors-{name}"] = partial(score_figures.predictions_and_errors, results, name)
    of_all_maps = {
        "separation": embedding_figures.oracle_separations,
        "oracle": score_figures.with_and_without_oracle,
        "embeddings": embedding_figures.learned_embeddings,
        "lengths": score_figures.error_by_length,
        "successor-targets": embedding_figures.successor_targets,
        "discounts": score_figures.leakage_by_discount,
        "long": score_figures.long_training,
    }
    return figures | {name: partial(draw, results) for name, draw in of_all_maps.items()}
