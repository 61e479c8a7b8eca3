"""A source's profile: a row of figures for each city and day, from that day's rows alone.

A figure is named `measure:column`. `stayrank.checks.measures` says what each one means.
"""

import numpy as np
import pandas as pd

from stayrank.checks import samples
from stayrank.checks.cells import Cells, by_nights, floats, single_share
from stayrank.checks.search_figures import search_figures
from stayrank.checks.sources import (
    NOWHERE,
    PRICES,
    CheckedSource,
    day_numbers,
    row_cities,
)
from stayrank.groups import means_by
from stayrank.sources.cells import unify_labels

PROFILE_VERSION = 15  # raise it when a figure changes its meaning, and profiles are made anew
CELL = ["city", "day"]
PLAIN = (*CELL, "rows", "events", "hotels", "currency")  # the columns that are no figures
FIRST_NIGHT = "first:night"  # the earliest that a cell's rows are for, as a `day_number`
MOST_SAMPLED = 16  # columns of each day, since they make up most of a profile


def _of_bookings(cells: Cells) -> dict[str, np.ndarray]:
    nights = floats((cells.rows["check_out"] - cells.rows["check_in"]).dt.days)
    return {
        "events": np.bincount(cells.cell),
        "same day:booked_on": cells.share(day_numbers(cells.rows["check_in"]) == cells.days),
        "stay:check_out": cells.median(nights),
        **by_nights(cells.cell, cells.log_prices, nights),
    }


def _of_rates(cells: Cells) -> dict[str, np.ndarray]:
    rows = cells.rows
    is_gone = rows["price"].isna() | rows["is_available"].eq(False) | rows["rooms_left"].eq(0)
    is_gone, of_hotels = is_gone.to_numpy(bool, na_value=False), cells.cell[cells.one_each]
    nights = np.bincount(cells.cell) / np.bincount(of_hotels)
    unpriced = means_by(of_hotels, np.bincount(cells.hotel_day, ~is_gone) == 0)
    return {
        "sold out:price": cells.share(is_gone),
        "unpriced:price": np.where(nights > 2, unpriced, np.nan),
        "nights:date": nights,
    }


def _of_reviews(cells: Cells) -> dict[str, np.ndarray]:
    return {"letters:text": cells.median(floats(cells.rows["text"].str.len()))}


_OWN_FIGURES = {
    "searches": search_figures,
    "bookings": _of_bookings,
    "rates": _of_rates,
    "reviews": _of_reviews,
}


def _of_prices(source: CheckedSource, cells: Cells, median: np.ndarray) -> dict[str, np.ndarray]:
    """`level:price` marks the days that price later nights. One night's own price may well jump."""
    if not source.night:
        return {"level:price": median}
    ahead = pd.Series(day_numbers(cells.rows[source.night]) - cells.days).clip(1)
    lead = ahead.groupby(cells.cell).median().to_numpy()
    return {f"lead:{source.night}": lead, "level:price": np.where(lead > 1, median, np.nan)}


def _of_columns(source: CheckedSource, cells: Cells) -> dict[str, np.ndarray | list]:
    rows, given = cells.rows, cells.given
    required = [column.name for column in source.table.columns if not column.nullable]
    figures: dict = {
        f"filled:{n}": cells.share(rows[n].notna()) for n in given if n not in required
    }
    described = [*cells.of_hotels, *cells.labels]
    of_lists = [name for name in described if "search_id" in rows and name not in PRICES]
    of_searches = {name: cells.is_same_in_lists(name) for name in of_lists}
    figures |= {samples.OF_SEARCHES + n: np.where(own, 1, np.nan) for n, own in of_searches.items()}
    for name in cells.numbers:
        if name in source.sizes:
            figures[f"median:{name}"] = cells.median(cells.values(name))
        else:
            figures |= cells.mean(name, name in source.of_events)
            if source.is_evidence and name in cells.of_hotels:
                unsteady = cells.unsteady(name, figures[f"variance:{name}"])
                figures[f"unsteady:{name}"] = np.where(
                    of_searches.get(name, False), np.nan, unsteady
                )
        if name in source.sizes or source.kind == "changes":
            figures[f"wild:{name}"] = cells.wild(name, name in source.sizes and "hotel_id" in rows)
    if "price" in given:
        figures |= _of_prices(source, cells, figures["median:price"])
        figures["tied:price"] = cells.tied("price")
    if cells.currency.count():
        figures["commonest:currency"] = cells.share(cells.is_in_currency)
    if "hotel_id" in rows:
        figures |= cells.spelling()
    if "hotel_id" in rows and rows["city"].hasnans:
        figures[samples.PLACED] = cells.share(rows["city"].isna())
    if source.night:
        nights = pd.Series(day_numbers(rows[source.night]), dtype=float)
        figures[FIRST_NIGHT] = nights.groupby(cells.cell).min().to_numpy()
    if source.ended:
        figures[f"ended:{source.ended}"] = cells.share(rows[source.ended].notna())
    if source.copied:
        figures["single:rows"] = single_share(cells.cell, *(rows[n] for n in source.copied))
    sampled = described[: MOST_SAMPLED if source.day else None]
    figures = {name: values for name, values in figures.items() if name not in source.ignored}
    return figures | cells.sample(sampled, source.sizes)


def no_profile() -> pd.DataFrame:
    """Give the profile of a source that has no rows."""
    kinds = ("str", "M8[us]", "int64", "int64", "int64", "str")
    return pd.DataFrame({n: pd.Series(dtype=kind) for n, kind in zip(PLAIN, kinds, strict=True)})


def profile(source: CheckedSource, rows: pd.DataFrame, homes: pd.Series) -> pd.DataFrame:
    """Profile whole days of a source.

    No fit reads the rows of `NOWHERE`. But they show that a day came, and so who is missing in it.

    Args:
        homes: Each hotel's city, by id, for rows that name none. It also gives cities' spellings.
    """
    if rows.empty:
        return no_profile()
    first_spelt_last = homes.unique().tolist()[::-1]
    cities = unify_labels(row_cities(rows, homes).fillna(NOWHERE), first_spelt_last)
    cells = Cells(source, rows, cities)
    hotels = np.bincount(cells.cell[cells.one_each])
    counts = {"rows": np.bincount(cells.cell), "events": hotels, "hotels": hotels}
    own = _OWN_FIGURES[source.name](cells) if source.name in _OWN_FIGURES else {}
    plain = cells.keys | counts | {"currency": cells.currency}
    return pd.DataFrame(plain | own | _of_columns(source, cells))
