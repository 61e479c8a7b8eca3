"""Fetching and parsing review pages."""

from stayrank.crawl.parsing import parse_page

__all__ = ["parse_page"]
