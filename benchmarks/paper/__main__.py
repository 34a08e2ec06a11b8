"""Run the leakage paper's experiments, and write their page."""

from ..options import Device, Out, Quick, destinations, run_command
from ..scale import Scale
from .exhibits import make_exhibits
from .experiments import run_experiments
from .page import publish
from .results import Results


def main(quick: Quick = False, out: Out = None, device: Device = "cpu") -> None:
    """Reproduce the leakage paper."""
    cache, folder = destinations(quick, out)
    scale = Scale.of(cache, quick, device)
    publish(Results(run_experiments(scale), make_exhibits(scale)), scale, folder)


if __name__ == "__main__":
    run_command(main)
