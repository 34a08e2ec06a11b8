"""``python -m benchmarks.observations``"""

from ..options import Device, Out, Quick, destinations, run_command
from ..pages import render, write_page
from ..scale import Scale
from .experiments import run
from .findings import findings

SEEDS = range(10)


def main(quick: Quick = False, out: Out = None, device: Device = "cpu") -> None:
    """Run the embeddings on every observation."""
    cache, folder = destinations(quick, out)
    scale = Scale.of(cache, quick, device, SEEDS)
    context = findings(run(scale)) | {"scale": scale, "td": scale.resize("td")}
    write_page(folder / "observations.md", render("observations/page.md.jinja", **context))


if __name__ == "__main__":
    run_command(main)
