"""``python -m benchmarks.coverage``"""

from itertools import product

from ..options import Out, Quick, destinations, run_command
from ..pages import render, write_page
from ..scale import Scale
from . import over_seeds, returns

TRIALS, QUICK_TRIALS = 10_000, 20


def main(quick: Quick = False, out: Out = None) -> None:
    """Measure the coverage of the intervals over seeds, and of those of off-policy estimators."""
    cache, folder = destinations(quick, out)
    trials, cells = (
        QUICK_TRIALS if quick else TRIALS,
        list(product(over_seeds.CASES, over_seeds.SEEDS)),
    )
    rates = cache.results(over_seeds.simulate, [(*cell, trials) for cell in cells])
    text = render(
        "coverage/page.md.jinja",
        quick=quick,
        trials=trials,
        over_seeds=over_seeds,
        rates=dict(zip(cells, rates, strict=True)),
        returns=returns,
        counts=returns.run(Scale.of(cache, quick)),
    )
    write_page(folder / "coverage.md", text)


if __name__ == "__main__":
    run_command(main)
