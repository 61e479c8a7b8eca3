"""Rank a city's hotels by the value they give travellers for their money."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stayrank.config import load_settings
    from stayrank.library import fit
    from stayrank.ranking.query import explain, open_market, rank_hotels

__all__ = ["explain", "fit", "load_settings", "open_market", "rank_hotels"]
_HOMES = {"fit": "library", "load_settings": "config"}


def __getattr__(name: str) -> Any:
    """Load a name on first use, so that `import stayrank` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"stayrank.{_HOMES.get(name, 'ranking.query')}"), name)
