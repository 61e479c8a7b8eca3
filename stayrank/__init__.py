"""Rank a city's hotels by the value they give travellers for their money."""

from typing import TYPE_CHECKING

import lazy_loader

from stayrank.home import provide_home

if TYPE_CHECKING:
    from stayrank.config import load_settings
    from stayrank.library import fit
    from stayrank.ranking.query import explain, open_market, rank_hotels
    from stayrank.ranking.whatif import whatif

provide_home()

# Loaded on first use, so that importing the package stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "config": ["load_settings"],
        "library": ["fit"],
        "ranking.query": ["explain", "open_market", "rank_hotels"],
        "ranking.whatif": ["whatif"],
    },
)
