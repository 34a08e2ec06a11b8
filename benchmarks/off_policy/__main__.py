"""``python -m benchmarks.off_policy``"""

from ..options import Out, Quick, destinations, run_command
from ..pages import render, write_page
from ..scale import FULL, Scale
from . import divergence, successors

SEEDS = range(10)


def main(quick: Quick = False, out: Out = None) -> None:
    """Run the counterexample and the successor features."""
    cache, folder = destinations(quick, out)
    scale = Scale.of(cache, quick, seeds=SEEDS)
    linear, features = divergence.run(scale), successors.run(scale)
    text = render(
        "off_policy/page.md.jinja",
        scale=scale,
        length=FULL,
        linear=divergence.findings(linear, divergence.unstable_datasets(scale)),
        successors=successors.findings(features.table, successors.leakage(features)),
    )
    figures = {
        "divergence": lambda: divergence.figure(linear),
        "successors": lambda: successors.figure(features),
    }
    write_page(folder / "off-policy.md", text, figures)


if __name__ == "__main__":
    run_command(main)
