"""Every table of the lake, declared once."""

import importlib
import pkgutil
from functools import cache

from stayrank.schemas.table import Column, Table

__all__ = ["Column", "Table", "all_tables"]


@cache
def all_tables() -> tuple[Table, ...]:
    """The tables that this package's modules declare, by name."""
    modules = [
        importlib.import_module(f"stayrank.schemas.{module.name}")
        for module in pkgutil.iter_modules(__path__)
    ]
    found = {t.name: t for m in modules for t in vars(m).values() if isinstance(t, Table)}
    return tuple(found[name] for name in sorted(found))
