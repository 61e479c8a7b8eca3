"""The one reader for every table that a user brings."""

from stayrank.sources.grid import Sheet, header_key
from stayrank.sources.listing import find_files
from stayrank.sources.reader import read_sheets, read_table
from stayrank.sources.reading import Reading

__all__ = ["Reading", "Sheet", "find_files", "header_key", "read_sheets", "read_table"]
