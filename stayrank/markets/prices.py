"""A hotel's price in a week when it sold nothing."""

import numpy as np
import pandas as pd

from stayrank.markets.hotels import HOTEL


def typical_of_class(prices: pd.Series, city: pd.Series, stars: pd.Series) -> pd.Series:
    """For each hotel, the median price of its class in its city, or else of its city."""
    of_class = prices.groupby([city, stars]).transform("median")
    return of_class.fillna(prices.groupby(city).transform("median")).fillna(prices.median())


def estimate_prices(markets: pd.DataFrame) -> pd.Series:
    """A hotel's usual price, times how far its market's prices are from usual.

    Args:
        markets: `city`, `week`, `hotel_id`, `stars`, `list_price`, and `price` where known.
    """
    logs = np.log(markets["price"])
    usual = logs.groupby([markets[c] for c in HOTEL]).transform("mean")
    season = (logs - usual).groupby([markets["city"], markets["week"]]).transform("mean")
    level = np.exp(usual).fillna(markets["list_price"])
    level = level.fillna(typical_of_class(level, markets["city"], markets["stars"]))
    return level * np.exp(season.fillna(0))
