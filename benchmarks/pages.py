"""What the generated pages have in common."""

from collections.abc import Sequence


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """A table from a header and rows, with names on the left and figures on the right."""
    header, *body = rows
    alignment = [":--", *["--:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, alignment, *body])
