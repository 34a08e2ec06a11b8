"""``python -m benchmarks``: every generated page but that of ``benchmarks.speed``."""

import traceback
from importlib import import_module
from time import perf_counter

import typer

from .leaderboard import page as leaderboard
from .options import Out, Quick, destinations, run_command

PACKAGES = ("coverage", "off_policy", "choices", "observations", "tracking", "paper")


def main(quick: Quick = False, out: Out = None) -> None:
    """Run what is missing or stale in results/, and write the pages. It is safe to interrupt.

    The leaderboard comes last, from its stored results, which benchmarks.leaderboard updates.
    """
    commands = {name: import_module(f"{__package__}.{name}.__main__").main for name in PACKAGES}
    commands["leaderboard"] = lambda quick, out: leaderboard.publish(destinations(quick, out)[1])
    failed = []
    for number, (name, command) in enumerate(commands.items(), start=1):
        typer.echo(f"Page {number} of {len(commands)}: {name}", err=True)
        started = perf_counter()
        try:
            command(quick, out)
        except Exception:  # the other pages are still worth their time
            traceback.print_exc()
            failed.append(name)
        typer.echo(f"{name} took {(perf_counter() - started) / 60:.1f} minutes", err=True)
    if failed:
        raise ValueError(f"these pages were not written: {', '.join(failed)}")


if __name__ == "__main__":
    run_command(main)
