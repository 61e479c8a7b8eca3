"""City-week markets, built from what was known at a date."""

from stayrank.markets.build import build_markets
from stayrank.markets.history import History, join_history
from stayrank.markets.hotels import HOTEL, characteristic_groups, describe_hotels

__all__ = [
    "HOTEL",
    "History",
    "build_markets",
    "characteristic_groups",
    "describe_hotels",
    "join_history",
]
