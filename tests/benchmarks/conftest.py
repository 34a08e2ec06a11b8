import re

import numpy as np
import pytest
from PIL import Image

from benchmarks.options import PAGES


@pytest.fixture(scope="session")
def read_page():
    """A generated page's text, once its tables, links and pictures have been checked."""

    def read(path):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"\b(nan|inf)\b|(?<!=)\bNone\b", text)
        for before, table in re.findall(r"^([^|\n].*|)\n((?:\|.*\n)+)", text, re.MULTILINE):
            assert not before, f"a table needs a blank line after: {before}"
            assert len({line.count("|") for line in table.splitlines()}) == 1, table
        for link in re.findall(r"\]\(([^)#]+\.md)", text):
            assert (PAGES / link).exists(), link
        pictures = {path.parent / name for name in re.findall(r"\]\((images/.+?)\)", text)}
        assert pictures == set(path.parent.glob(f"images/{path.stem}-*"))
        for picture in pictures:
            with Image.open(picture) as opened:
                assert np.asarray(opened.convert("L")).std() > 10
        return text

    return read
