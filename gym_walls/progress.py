"""Progress bars for long work, shown on a terminal only."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 1.0
_bar_in_use = threading.Lock()


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield ``items``, with a bar once they have taken a second. Only the outermost loop has one."""
    if not (sys.stderr and sys.stderr.isatty()) or not _bar_in_use.acquire(blocking=False):
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    job = bar.add_task(escape(description), total=len(items) if isinstance(items, Sized) else total)
    show_at = time.monotonic() + QUIET_SECONDS
    try:
        for item in items:
            yield item
            bar.advance(job)
            if not bar.live.is_started and time.monotonic() > show_at:
                bar.start()
    finally:
        if bar.live.is_started:
            bar.stop()
        _bar_in_use.release()
