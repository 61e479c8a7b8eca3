"""Fetching and parsing review pages."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stayrank.crawl.parsing import parse_page

__all__ = ["parse_page"]


def __getattr__(name: str) -> Any:
    """Import the parsers on first use, as the client is also used without them."""
    if name != "parse_page":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from stayrank.crawl.parsing import parse_page

    return parse_page
