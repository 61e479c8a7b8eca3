"""A search log as sites export it: one row for each hotel shown."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config.sources import SearchesSource, Source
from stayrank.errors import InputError
from stayrank.lake import fingerprint
from stayrank.lake.store import Store
from stayrank.schemas.searches import SEARCHES
from stayrank.sources.bookings import with_currency
from stayrank.sources.cells import blank_missing
from stayrank.sources.dated import Dated
from stayrank.sources.reading import Reading
from stayrank.sources.visitors import hash_visitors, visitor_key

ABSURD = 10  # times the search's median price, above or below
BORNE_OUT = 3  # times the hotel's usual price, within which no price is absurd
_AFTERWARDS = ("position", "clicked", "booked", "random_order", "variant")


def search_numbers(rows: pd.DataFrame) -> np.ndarray:
    """Number each row's search. An id stands for one search only within one city and day."""
    keys = [rows["search_id"], rows["city"], rows["searched_at"].dt.floor("D")]
    return rows.groupby(keys, sort=False).ngroup().to_numpy()


def _describe(reading: Reading, source: SearchesSource) -> Reading:
    """Work out the stay from either of its forms, and reject a row without a price."""
    rows = reading.rows
    today = rows["searched_at"].dt.tz_convert(source.time_zone).dt.tz_localize(None).dt.normalize()
    check_in = rows["check_in"].fillna(
        today + pd.to_timedelta(rows["lead_days"].astype(float), "D")
    )
    lead, nights = (check_in - today).dt.days, (rows["check_out"] - check_in).dt.days
    reading = with_currency(reading, source).assign(
        check_in=check_in.astype("M8[us]"),
        lead_days=rows["lead_days"].fillna(lead.where(lead.between(-1, 1_000)).clip(0)),
        nights=rows["nights"].fillna(nights.where(nights.between(1, 730))),
        purpose=blank_missing(rows["purpose"]),
        variant=blank_missing(rows.get("variant", rows["purpose"][:0])),
        **{
            name: rows[name].where(rows[name] > 0)
            for name in ("stars", "review_rating", "usual_price")
        },
    )
    return reading.reject(rows["price"] <= 0, "price is not above zero")


def _prepare(reading: Reading, source: SearchesSource, key: bytes) -> Reading:
    reading = reading.assign(visitor_id=hash_visitors(reading.rows["visitor_id"], key))
    if not {"clicked", "booked"} & reading.layout.used.keys():
        raise InputError(
            "sources.searches has neither `clicked` nor `booked`.",
            'Under [sources.searches.columns], set clicked = "its header", booked, or both.',
            next(iter(reading.origins["file"].cat.categories), ""),
        )
    clicked, booked = (reading.rows[name].fillna(False) for name in ("clicked", "booked"))
    return _describe(reading.assign(clicked=clicked | booked, booked=booked), source)


def _merge_repeats(reading: Reading, search: pd.Series) -> Reading:
    """Keep a hotel shown twice at its higher place, with either row's click and booking."""
    rows = reading.rows
    offer = rows.groupby(["hotel_id", "offer_id"], sort=False, dropna=False).ngroup()
    pairs = pd.DataFrame({"search": search, "hotel": offer})
    if not (twice := pairs.duplicated(keep=False)).any():
        return reading
    pairs = pairs[twice].loc[rows["position"][twice].sort_values(kind="stable").index]
    outcomes = rows.loc[twice, ["clicked", "booked"]].groupby([pairs["search"], pairs["hotel"]])
    either = outcomes.transform("max").reindex(rows.index).fillna(False)
    reading = reading.assign(**{name: rows[name] | either[name] for name in either})
    said = "rows show a hotel again in one search; its higher place was kept, with any click"
    return reading.drop(pairs.duplicated(), said)


def _settle(reading: Reading, source: SearchesSource) -> Reading:
    """Apply the rules that need a whole search."""
    search = pd.Series(search_numbers(reading.rows), reading.rows.index)
    reading = _merge_repeats(reading, search)
    rows, search = reading.rows, search[reading.rows.index]
    from_zero = rows["position"].groupby(search).transform("min") == 0
    reading = reading.assign(position=rows["position"] + from_zero)
    reading = reading.count(
        from_zero, "rows count positions from 0, and were moved to count from 1"
    )

    repeated = pd.DataFrame({"search": search, "position": rows["position"]}).duplicated()
    reading = reading.reject(
        search.isin(search[repeated]), "its search has two hotels in one position"
    )
    if rows["currency"].nunique() > 1:
        is_mixed = rows["currency"].groupby(search).transform("nunique") > 1
        reading = reading.reject(is_mixed, "its search has prices in several currencies")
    ratio = np.log(rows["price"]) - np.log(rows["price"]).groupby(search).transform("median")
    is_usual = (rows["price"] / rows["usual_price"]).between(1 / BORNE_OUT, BORNE_OUT)
    reason = f"price is over {ABSURD} times, or under a tenth of, its search's median"
    return reading.reject((ratio.abs() > np.log(ABSURD)) & ~is_usual, reason)


class _SearchLog(Dated):
    def adapted(self, source: Source, store: Store | None) -> Dated:
        key = visitor_key(store)
        return replace(self, prepare=partial(_prepare, key=key), salt=fingerprint(key.hex()))


SEARCHES_SOURCE = _SearchLog(
    SEARCHES,
    [replace(c, minimum=0) if c.name == "position" else c for c in SEARCHES.columns],
    settle=_settle,
    usual="searched_at",
    takes_city=True,
)


def read_new_searches(path: Path, source: SearchesSource | None) -> Reading:
    """Read searches that are yet to be ordered, with the columns of the settings' `source`."""
    given = source or SearchesSource(path=str(path))
    mapped = {ours: theirs for ours, theirs in given.columns.items() if ours not in _AFTERWARDS}
    given = given.model_copy(update={"path": str(path), "query": None, "columns": mapped})
    columns = [
        replace(column, nullable=True) if column.name == "searched_at" else column
        for column in SEARCHES.columns
        if column.name not in _AFTERWARDS
    ]
    reading = Dated(SEARCHES, columns, _describe).read(given)
    reading.require_enough(given, "sources.searches")
    return reading
