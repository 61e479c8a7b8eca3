"""The page of tables and their columns."""

from collections.abc import Iterable

from docs.reference.markdown import names, page, table
from stayrank.schemas import Column, all_tables
from stayrank.schemas.patterns import LOG_COLUMNS

OPENING = """
Each table is a folder of Parquet files in the lake. `pandas.read_parquet("data_lake/rankings")` or
DuckDB's `from 'data_lake/rankings/*.parquet'` gives every row once, also while a run is writing.

An `id` is text kept exactly, and a `label` is text whose letter case does not matter. A `?` marks
a column that may be null.
"""


def _described(column: Column) -> list[str]:
    about = column.about + (f" Unit: {column.unit}." if column.unit else "")
    about += f" Also read as {names(column.aliases)}." if column.aliases else ""
    return [f"`{column.name}`", column.kind + ("?" if column.nullable else ""), about]


def _columns(columns: Iterable[Column]) -> str:
    return table(["Column", "Type", "Meaning"], map(_described, columns))


def tables_page() -> str:
    tables = all_tables()
    parts = [OPENING, " · ".join(f"[{each.name}](#{each.name})" for each in tables)]
    for each in tables:
        about = each.about + (f" Key: {names(each.key)}." if each.key else "")
        about += f" A file for each {names(each.partition)}." if each.partition else ""
        parts += [f"## {each.name}", about, _columns(each.columns)]
    parts += ["## context_log", "A source that is mined and never stored.", _columns(LOG_COLUMNS)]
    return page("Tables", "schemas/", parts)
