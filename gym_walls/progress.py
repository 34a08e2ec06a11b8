"""Progress bars for long work, shown on a terminal only."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 1.0
_bar_in_use = threading.Lock()


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield ``items``, with a bar once they have taken a second. Only the outer loop has one."""
    watched = sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    if not watched or not _bar_in_use.acquire(blocking=False):
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    job = bar.add_task(escape(description), total=len(items) if isinstance(items, Sized) else total)
    opener = threading.Timer(QUIET_SECONDS, bar.start)
    opener.start()
    try:
        for item in items:
            yield item
            bar.advance(job)
    finally:
        opener.cancel()
        opener.join()
        if bar.live.is_started:
            bar.stop()
        _bar_in_use.release()
