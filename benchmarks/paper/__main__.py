"""Run the leakage paper's experiments, and write their page."""

from ..options import Device, Out, Quick, destinations, run_command
from ..shared_runs import FULL, Scale
from .exhibits import EMBEDDINGS, make_exhibits
from .experiments import run_experiments
from .page import publish
from .results import Results


def main(quick: Quick = False, out: Out = None, device: Device = "cpu") -> None:
    """Reproduce the leakage paper: the runs go to results/, and the page to docs/results/paper.md."""
    cache, folder = destinations(quick, out)
    scale = Scale.of(cache, quick, device)
    studies = run_experiments(scale)
    embeddings = {title: scale.resize(embedding) for title, embedding in EMBEDDINGS.items()}
    exhibits = cache.result(make_exhibits, embeddings, scale.episodes, FULL)
    publish(Results(studies, exhibits), scale, folder)


if __name__ == "__main__":
    run_command(main)
