"""Pieces of Markdown that the generated pages share."""

from collections.abc import Iterable, Sequence


def names(words: Iterable[object]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Make a table, or nothing if it has no rows."""
    lines = [_row(cells) for cells in rows]
    return "\n".join([_row(header), "|" + "---|" * len(header), *lines]) if lines else ""


def page(title: str, source: str, parts: Iterable[str]) -> str:
    """Join the parts that are not empty, under a title and a note of where they come from."""
    opening = [f"# {title}", f"<!-- Generated from {source} by `make docs`. -->"]
    return "\n\n".join([*opening, *filter(None, map(str.strip, parts))]) + "\n"
