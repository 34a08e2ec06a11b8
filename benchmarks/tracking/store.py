"""Raw results on disk, so that a stopped run resumes and the page is redrawn without rerunning."""

import hashlib
import inspect
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from gym_walls.files import naming, replacing
from gym_walls.progress import track


def gather(
    folder: Path,
    experiment: Callable[..., list[dict[str, Any]]],
    calls: Iterable[tuple[Any, ...]],
    depends_on: Sequence[object] = (),
) -> pd.DataFrame:
    """The rows of ``experiment(*call)`` for each call, which is run only if they are not stored.

    A file is named by its call's arguments, the source of the experiment's module, and whatever
    else it ``depends_on``: a module counts by its source, and anything else by its ``repr``.
    """
    context = [
        inspect.getsource(part) if isinstance(part, ModuleType) else repr(part)
        for part in (inspect.getmodule(experiment), *depends_on)
    ]
    rows = []
    for call in track(list(calls), experiment.__name__.replace("_", " ")):
        key = hashlib.sha256(repr((call, context)).encode()).hexdigest()[:24]
        path = folder / "raw" / f"{experiment.__name__}-{key}.json"
        if not path.exists():
            record = {"arguments": repr(call), "rows": experiment(*call)}
            with replacing(path) as stream:
                stream.write(json.dumps(record).encode())
        with naming(f"{path} is damaged, so delete it"):
            rows += json.loads(path.read_bytes())["rows"]
    return pd.DataFrame(rows)
