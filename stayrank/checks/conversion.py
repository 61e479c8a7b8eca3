"""Putting a profile's prices into each city's usual currency, since a fit reads them converted.

So a price whose currency is mislabelled shows as a step, and a true change of currency as none.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.checks import samples
from stayrank.checks.measures import OF_PRICES
from stayrank.checks.readings import Readings
from stayrank.checks.sources import PRICES, UNDATED, currencies_of


def log_worths(exchange_rates: pd.DataFrame) -> pd.DataFrame:
    """Give by day the log of each currency's worth, in the one that most pairs have.

    Args:
        exchange_rates: The trusted cells of that source's profile.
    """
    if exchange_rates.empty:
        return pd.DataFrame(index=pd.DatetimeIndex([UNDATED]))
    rates = np.log(exchange_rates.pivot(index="day", columns="city", values="median:rate"))
    pairs = {currencies_of(pair): rates[pair] for pair in rates}
    hub = pd.Series([code for pair in pairs for code in pair]).mode()[0]
    direct = pd.DataFrame({given: logs for (given, to), logs in pairs.items() if to == hub})
    inverse = pd.DataFrame({to: -logs for (given, to), logs in pairs.items() if given == hub})
    return direct.combine_first(inverse).assign(**{hub: 0.0}).ffill().bfill()


def _labels(currencies: pd.Series) -> np.ndarray:
    """Give currencies as a column of the numbers that a sample holds for them."""
    return samples.label_numbers(currencies.astype("str")).astype(np.float32)[:, None]


def _converted(cells: pd.DataFrame, usual: pd.Series, worths: pd.DataFrame) -> pd.DataFrame:
    """Convert cells to their cities' `usual` currencies. A price that has no rate is left blank."""
    if not cells["currency"].count():
        return cells
    currency = cells["city"].map(usual)
    target, known = _labels(currency), pd.Index(_labels(worths.columns.to_series())[:, 0])
    table = np.column_stack([worths, np.full(len(worths), np.nan)])  # the last for the unknown
    day = (worths.index.searchsorted(cells["day"], side="right") - 1).clip(0)[:, None]

    def log_worth(labels: np.ndarray) -> np.ndarray:
        return table[day, known.get_indexer(labels.ravel()).reshape(labels.shape)]

    def log_factors(labels: np.ndarray) -> np.ndarray:
        is_usual = np.isnan(labels) | (labels == target)
        return np.where(is_usual, 0, log_worth(labels) - log_worth(target))

    factors = np.exp(log_factors(_labels(cells["currency"]))[:, 0])
    changed = {name: cells[name] * factors for name in OF_PRICES if name in cells}
    shifts = np.zeros(1)
    if samples.CURRENCIES in cells:
        shifts = log_factors(samples.unpack(cells[samples.CURRENCIES], np.float32))
    if shifts.any():
        for name in cells.columns.intersection([samples.PREFIX + price for price in PRICES]):
            logs = samples.unpack(cells[name], np.float32) + shifts
            changed[name] = samples.pack(logs.astype(np.float32))
    return cells.assign(currency=currency, **changed)


def in_usual_currencies(readings: Readings, worths: pd.DataFrame) -> Readings:
    """Convert both readings of a source to the currency of most of each city's events."""
    former, current = readings.former, readings.current
    both = pd.concat([cells[["city", "currency", "events"]] for cells in (former, current)])
    events = both.groupby(["city", "currency"], sort=False, as_index=False)["events"].sum()
    usual = events.loc[events.groupby("city")["events"].idxmax()].set_index("city")["currency"]
    former, current = (_converted(cells, usual, worths) for cells in (former, current))
    return replace(readings, former=former, current=current)
