"""The rules that need a whole search: its versions, its positions, its repeats and its prices."""

from typing import Any

import numpy as np
import pandas as pd

from stayrank.sources.events import bare_outcomes, reject, with_lasting_ids
from stayrank.sources.reading import Reading

SEARCH = "_search"  # the column of `search_numbers`, which these rules need
MAX_POSITION = 1_000
ABSURD = 10  # times the search's median price, above or below
BORNE_OUT = 3  # times the hotel's usual price, within which no price is absurd


def _numbers(*columns: Any) -> np.ndarray:
    """Number the distinct combinations of some columns, in the order in which they come."""
    numbers = pd.factorize(columns[0], use_na_sentinel=False)[0]
    for column in columns[1:]:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        if len(distinct) > 1:
            numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def search_numbers(rows: pd.DataFrame) -> np.ndarray:
    """Number each row's search. An id stands for one search only within one city and day."""
    days = rows["searched_at"].to_numpy("M8[us]").astype("M8[D]")
    return _numbers(rows["search_id"].array, rows["city"].array, days.view(np.int64))


def _each(values: pd.Series, groups: pd.Series | np.ndarray, how: str) -> pd.Series:
    return values.groupby(np.asarray(groups), sort=False).transform(how)


def all_clicked(rows: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    """Tell the rows in whose group every row is clicked."""
    return np.bincount(groups, ~rows["clicked"].to_numpy(bool))[groups] == 0


def with_later_outcomes(reading: Reading) -> Reading:
    """Mark as events the clicks and bookings that are not, but that repeat a row of a list.

    Such a row lacks what a list's rows have, or else comes later with no unclicked row beside it.
    """
    event = reading.rows["event"]
    rows = reading.rows[event.isna()] if event.count() else reading.rows
    search, time, is_bare = rows[SEARCH].to_numpy(), rows["searched_at"], bare_outcomes(rows)
    is_lone = all_clicked(rows, _numbers(search, time.array))
    if not (is_lone | is_bare).any():
        return reading
    hotel = _numbers(with_lasting_ids(rows).array, rows["hotel_id"].array)
    offer = _numbers(search, hotel, rows["offer_id"].array)
    first = _each(time, hotel, "min").where(all_clicked(rows, search), _each(time, offer, "min"))
    later = rows[(is_lone & (time > first)) | (is_bare & _each(~is_bare, hotel, "any"))]
    kind = later["booked"].map({True: "booking", False: "click"}).astype("str")
    return reading.assign(
        event=event.fillna(kind.mask(later["cancelled_at"].notna(), "cancellation"))
    )


def without_corrected(reading: Reading) -> Reading:
    """Where two exports have a row for one place in one list, keep the later file's."""
    rows, search, file = reading.rows, reading.rows[SEARCH], reading.origins["file"].cat.codes
    if (file == _each(file, search, "first")).all():
        return reading
    place = _numbers(
        *(rows[n] for n in ("searched_at", "page", "is_sponsored", "position")), search
    )
    # A file that has only a search's clicks adds to its list, and is no earlier version of it.
    is_list = ~_each(rows["clicked"], _numbers(search, file), "all")
    is_old = is_list & (file < _each(file.where(is_list, -1), place, "max"))
    return reading.drop(is_old, "rows come again in a later file, whose version was used")


def with_paid_slots_numbered(reading: Reading) -> Reading:
    """Number in the file's order a page's paid slots, where they have no position or all have 0."""
    if not reading.rows["is_sponsored"].any():
        return reading
    paid = reading.rows[reading.rows["is_sponsored"].fillna(False) & reading.rows["event"].isna()]
    slots = paid["position"].groupby(_numbers(paid[SEARCH], paid["page"]))
    is_zero = (slots.transform("max") == 0) & (slots.transform("size") > 1)
    numbers = (slots.cumcount() + 1)[is_zero.fillna(True)].astype("Int64")
    return reading.assign(
        position=numbers.reindex(reading.rows.index).fillna(reading.rows["position"])
    )


def _below_paid_slots(rows: pd.DataFrame, position: pd.Series, page: np.ndarray) -> pd.Series:
    """Give how far to move each row, where paid slots and the rest are each numbered from 1."""
    is_paid = rows["is_sponsored"].fillna(False).astype(bool)
    is_shared = _each(is_paid, _numbers(page, position), "nunique") > 1
    slots = _each(position.where(is_paid, 0), page, "max")
    return slots.where(_each(is_shared, page, "any") & ~is_paid, 0)


def _after_earlier_pages(position: pd.Series, search: pd.Series, page: pd.Series) -> pd.Series:
    """Give how far to move each row, where positions start again on each page.

    A page that the log lacks is taken to be as long as the search's longest.
    """
    pages = position.groupby([search.rename("search"), page.rename("page")]).agg(["min", "max"])
    pages = pages.reset_index()
    of_search = pages.groupby("search")
    before = of_search["max"].shift().fillna(1)
    restarts = _each((pages["page"] > 1) & (pages["min"] <= before), pages["search"], "any")
    lacking = pages["page"] - 1 - of_search.cumcount()
    above = (pages["min"] - 1).where(of_search.cumcount() > 0, 0)
    lengths = pages["max"] - above
    earlier = lengths.groupby(pages["search"]).cumsum() - lengths
    moved = earlier + lacking * _each(lengths, pages["search"], "max") - above
    moved = moved.where(restarts, 0).set_axis(pd.MultiIndex.from_frame(pages[["search", "page"]]))
    return moved.reindex(pd.MultiIndex.from_arrays([search, page])).set_axis(position.index)


def with_whole_positions(reading: Reading) -> Reading:
    """Count positions from 1 through the whole list, across its paid slots and pages."""
    rows, search = reading.rows, reading.rows[SEARCH]
    position, page = rows["position"], rows["page"]
    if (position == 0).any():
        from_zero = _each(position, search, "min") == 0
        position = position + from_zero
        said = "rows count positions from 0, and were moved to count from 1"
        reading = reading.count(from_zero, said)
    if (page == 0).any():
        page = page + (_each(page.fillna(1), search, "min") == 0)
    if rows["is_sponsored"].any():
        moved = _below_paid_slots(rows, position, _numbers(search, page))
        position = position + moved
        reading = reading.count(moved > 0, "rows were moved below their page's paid slots")
    if (page > 1).any():
        moved = _after_earlier_pages(position, search, page.fillna(1).astype("int64"))
        position = position + moved
        reading = reading.count(moved > 0, "rows were moved below their search's earlier pages")
    return reading.assign(position=position, page=page)


def without_repeats(reading: Reading) -> Reading:
    """Keep an offer shown twice at its higher place, with either row's click and booking."""
    rows, search = reading.rows, reading.rows[SEARCH]
    numbers = _numbers(search.to_numpy(), rows["hotel_id"].array, rows["offer_id"].array)
    if not len(rows) or numbers.max() + 1 == len(rows):
        return reading
    offer = pd.Series(numbers, rows.index)
    either = {name: _each(rows[name], offer, "any") for name in ("clicked", "booked")}
    is_repeat = offer[rows["position"].sort_values(kind="stable").index].duplicated()
    said = "rows show a hotel again in one search; its higher place was kept, with any click"
    return reading.assign(**either).drop(is_repeat, said)


def without_bad_positions(reading: Reading) -> Reading:
    """Reject a search in which two hotels share a place, and rows too far down."""
    position, search = reading.rows["position"], reading.rows[SEARCH]
    places = pd.Index(search.to_numpy() * (int(position.max()) + 1) + position.to_numpy(int))
    if not places.is_unique:
        reason = "its search has two hotels in one position, and no page or is_sponsored parts them"
        reading = reject(reading, search.isin(search[places.duplicated()]), reason)
    return reject(reading, position > MAX_POSITION, f"position is above {MAX_POSITION}")


def without_bad_prices(reading: Reading) -> Reading:
    """Reject a search in several currencies, and a price that is absurd beside its rivals'."""
    rows, search = reading.rows, reading.rows[SEARCH]
    if rows["currency"].nunique() > 1:
        is_mixed = _each(rows["currency"], search, "nunique") > 1
        reading = reject(reading, is_mixed, "its search has prices in several currencies")
    if not rows["price"].max() > ABSURD * rows["price"].min():
        return reading
    logs = np.log(rows["price"])
    is_absurd = (logs - _each(logs, search, "median")).abs() > np.log(ABSURD)
    is_usual = (rows["price"] / rows["usual_price"]).between(1 / BORNE_OUT, BORNE_OUT)
    reason = f"price is over {ABSURD} times, or under a tenth of, its search's median"
    return reject(reading, is_absurd & ~is_usual, reason)
