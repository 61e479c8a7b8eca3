"""The one reader for every table that a user brings."""

from stayrank.sources.files import find_files
from stayrank.sources.reader import Reading, read_sheets, read_table
from stayrank.sources.sheets import Sheet, header_key

__all__ = ["Reading", "Sheet", "find_files", "header_key", "read_sheets", "read_table"]
