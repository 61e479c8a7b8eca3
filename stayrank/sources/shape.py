"""Checking a search log's shape before it is believed.

A log that keeps or drops rows by their outcome passes every check of its cells, and gives a ranking
that is wrong and sure of itself. Each day is summed up once, and the sums are judged together.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from stayrank.config.sources import SearchesSource
from stayrank.errors import InputError
from stayrank.schemas.searches import SEARCHES
from stayrank.sources.dated import Measures, Summary
from stayrank.sources.events import OUTCOME_COLUMNS, OUTCOME_TIMES, WITH_BOOKING, WITH_CLICK
from stayrank.sources.lists import search_numbers
from stayrank.sources.stay_prices import added, measure_stays, require_nightly_prices

SETTING = "sources.searches"
ENOUGH = 20  # rows or searches, below which nothing is concluded
SAMPLE_SEARCHES = 500  # of a day
TOP_PLACES, LONG_LIST = 50, 8
RECENT_DAYS = 7, 1  # judged by themselves too, so that a change in the logging is not diluted
NEARLY_ALL = 0.9
SURE = 4  # standard errors
_FACTS = ("stars", "review_rating", "usual_price")
_MEASURED = (
    *_FACTS,
    "city",
    "hotel_id",
    "position",
    "price",
    "clicked",
    "booked",
    "nights",
    "sorted_by",
)
_ODD = {"unusual": "without its commonest value", "blank": "where it is blank"}
_WHOLE_LISTS = "Export each list whole, and not only as far as the traveller scrolled."
Fault = tuple[str, str] | None  # the problem and its remedy


def _sample(rows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Take whole searches from all through a day, each in the order of its positions."""
    search = search_numbers(rows)
    step = search.max() // SAMPLE_SEARCHES + 1
    kept = np.flatnonzero(search % step == 0)
    kept = kept[np.lexsort((rows["position"].to_numpy()[kept], search[kept]))]
    unread = {*SEARCHES.names} - {*_MEASURED}
    sample = {name: rows[name].array.take(kept) for name in rows if name not in unread}
    return pd.DataFrame(sample, copy=False), search[kept] // step


def _of_many_hotels(hotels: pd.Series, clicked: np.ndarray) -> np.ndarray:
    """Leave out the clicks of a hotel that has most of them, as one robot's would be."""
    codes = pd.factorize(hotels)[0]
    clicks = np.bincount(codes, clicked)
    is_ruling = clicks.max() >= max(ENOUGH, clicked.sum() / 3)
    return clicked & (codes != clicks.argmax()) if is_ruling else clicked


def _places(rows: pd.DataFrame, search: np.ndarray, clicked: np.ndarray) -> Measures:
    """Sum up where in their lists the clicks are."""
    sizes, position = np.bincount(search), rows["position"].to_numpy()
    size = sizes[search]
    place = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[search]
    follows_gap = (place > 0) & (np.diff(position, prepend=0) > 1)
    chosen = _of_many_hotels(rows["hotel_id"], clicked) & (size > 1)
    by_site = chosen & rows["sorted_by"].isna().to_numpy()
    in_long = chosen & (size >= LONG_LIST)
    sums = {
        "choices": len(np.unique(search[chosen])),
        "last row clicked": (chosen & (place == size - 1)).sum(),
        "row before it clicked": (chosen & (place == size - 2)).sum(),
        "last row by chance": (1 / size[chosen]).sum(),
        "long choices": len(np.unique(search[in_long])),
        "low choices": len(np.unique(search[in_long & (place >= size / 2)])),
        "clicks in site order": by_site.sum(),
        "depth": (place[by_site] / (size[by_site] - 1)).sum(),
        "first row clicked": (chosen & (place == 0) & (size > 3)).sum(),
        "after a gap": follows_gap.sum(),
        "after a gap clicked": (follows_gap & clicked).sum(),
    }
    top = position.clip(max=TOP_PLACES)
    for name, counts in (("at", np.bincount(top)), ("clicked at", np.bincount(top, clicked))):
        sums |= {f"{name} {at}": counts[at] for at in np.flatnonzero(counts)}
    return sums


def _attributes(rows: pd.DataFrame, clicked: np.ndarray, is_alone: np.ndarray) -> Measures:
    """Count, for each attribute, the rows that are odd in it and their clicks.

    A click whose list is lacking stands alone, and is blank by nature.
    """
    sums = {}
    for name in [*_FACTS, *sorted({*rows} - {*SEARCHES.names})]:
        codes = pd.factorize(rows[name], use_na_sentinel=False)[0]
        is_unusual = codes != np.bincount(codes, ~clicked).argmax()
        is_blank = rows[name].isna().to_numpy() & ~is_alone
        for kind, is_odd in (("unusual", is_unusual), ("blank", is_blank)):
            if is_odd.any():
                sums[f"{kind} {name}"] = is_odd.sum()
                sums[f"clicked {kind} {name}"] = (is_odd & clicked).sum()
    return sums


def measure_log(rows: pd.DataFrame) -> Measures:
    """Sum up one day of the `searches` table."""
    sums = {f"all {name}": rows[name].sum() for name in ("clicked", "booked")}
    rows, search = _sample(rows)
    clicked, booked = (rows[name].to_numpy(bool) for name in ("clicked", "booked"))
    sizes = np.bincount(search)
    firsts, is_alone = np.cumsum(sizes) - sizes, sizes[search] == 1
    sums |= {
        "rows": len(rows),
        "searches": len(sizes),
        "alone": is_alone.sum(),
        "sorted": rows["sorted_by"].notna().to_numpy()[firsts].sum(),
    }
    for name, chosen in (("clicked", clicked), ("booked", booked)):
        sums |= {name: chosen.sum(), f"alone {name}": (is_alone & chosen).sum()}
        sums[f"beside {name}"] = sizes[(np.bincount(search, chosen) > 0) & (sizes > 1)].sum()
    prices = np.exp(np.bincount(search, np.log(rows["price"].to_numpy())) / sizes)
    nights = rows["nights"].to_numpy(float, na_value=np.nan)[firsts]
    sums |= measure_stays(prices, nights, pd.factorize(rows["city"])[0][firsts])
    sums |= _places(rows, search, clicked) | _attributes(rows, clicked, is_alone)
    return {name: float(value) for name, value in sums.items()}


def _nearly_all(part: float, whole: float) -> bool:
    return whole >= ENOUGH and part >= NEARLY_ALL * whole


def _only_clicks(sums: Measures) -> Fault:
    if _nearly_all(sums["clicked"], sums["rows"]):
        return (
            f"The hotels that were not clicked are missing: {sums['clicked'] / sums['rows']:.0%} "
            "of the rows have a click or a booking, so no search shows a choice.",
            "Export a row for every hotel shown, and see that `clicked` and `booked` are the row's "
            "own outcome.",
        )
    for name in ("booked", "clicked"):
        chosen = sums[name] - sums[f"alone {name}"]
        if _nearly_all(chosen, sums[f"beside {name}"]):
            return (
                f"Where one row of a search is {name}, nearly all are, so it shows no choice.",
                f"Give each row its own outcome. If the column names a hotel, map it as "
                f"{name}_hotel.",
            )
    return None


def _one_row(sums: Measures) -> Fault:
    if not _nearly_all(sums["alone"], sums["searches"]):
        return None
    return (
        f"{sums['alone'] / sums['searches']:.0%} of the searches have one row, which is no choice.",
        "Export every hotel shown, and see that the rows of one list share their search_id.",
    )


def _lone_outcomes(sums: Measures) -> Fault:
    # Real searches of one hotel come without a click too, unless the log has no such searches.
    keeps_unclicked = sums["choices"] < NEARLY_ALL * (sums["searches"] - sums["alone"])
    are_events = keeps_unclicked and sums["alone clicked"] >= NEARLY_ALL * sums["alone"]
    for outcome, word in (("booked", "booking"), ("clicked", "click")):
        alone = sums[f"alone {outcome}"]
        if alone >= max(ENOUGH / 2, sums[outcome] * (0.05 if are_events else 0.5)):
            return (
                f"{alone / sums[outcome]:.0%} of the {word}s stand alone as a search of one row: "
                "no earlier list has their search_id and hotel_id.",
                f"See that a {word} bears its list's search_id, and that the lists are in the log.",
            )
    return None


def _ends_at_click(sums: Measures) -> Fault:
    choices, last, by_chance = (
        sums[name] for name in ("choices", "last row clicked", "last row by chance")
    )
    if choices < ENOUGH or last - by_chance < max(0.15 * choices, SURE * np.sqrt(choices) / 2):
        return None
    if last < min(3 * sums["row before it clicked"], NEARLY_ALL * choices):  # a slope, not a cut
        return None
    return (
        f"Lists seem to end at the click: in {last / choices:.0%} of the searches with a click, "
        "it is on the last row. The hotels below it are missing, which turns the ranking over.",
        _WHOLE_LISTS,
    )


def _ends_after_click(sums: Measures) -> Fault:
    if not _nearly_all(sums["low choices"], sums["long choices"]):
        return None
    return (
        "Lists seem to end soon after the click: long ones nearly always have it low down.",
        _WHOLE_LISTS,
    )


def _top_rows(sums: Measures) -> Fault:
    remedy = "Export each list whole, or use only the places that it always has: set max_position"
    for top in range(2, TOP_PLACES):
        below = range(top + 1, TOP_PLACES + 1)
        shown, clicked = (sum(sums[f"{n} {at}"] for at in below) for n in ("at", "clicked at"))
        if _nearly_all(clicked, shown) and sums[f"at {top}"] > sums["searches"] / 2:
            return (
                f"{clicked / shown:.0%} of the rows below place {top} are clicked, so a lower "
                "hotel seems to be logged only if it was chosen.",
                f"{remedy} = {top} under [{SETTING}].",
            )
    if _nearly_all(sums["after a gap clicked"], sums["after a gap"]):
        return (
            "Nearly every row that follows a gap in its list's positions is clicked, so a lower "
            "hotel seems to be logged only if it was chosen.",
            f"{remedy} under [{SETTING}].",
        )
    return None


def _rising_attention(sums: Measures) -> Fault:
    clicks = sums["clicks in site order"]
    depth = sums["depth"] / max(clicks, 1)  # 0.5 by chance, with a deviation of about a third
    if clicks < ENOUGH or depth - 0.5 < max(0.05, SURE / 3 / np.sqrt(clicks)):
        return None
    return (
        f"Attention rises down the list: the mean click is {depth:.0%} of the way to its bottom.",
        "See that position counts from the top and is not a score, and that lists are whole.",
    )


def _known_after(sums: Measures) -> Fault:
    if _nearly_all(sums["first row clicked"], sums["choices"]):
        return (
            "Position seems to be known only after the outcome: nearly all clicks are on top.",
            "Log each hotel's position as it was shown.",
        )
    fewest = {"unusual": ENOUGH / 2, "blank": max(ENOUGH / 2, sums["clicked"] / 100)}
    for key, odd in sums.items():
        kind, _, name = key.partition(" ")
        clicked = sums[f"clicked {key}"]
        if kind in _ODD and odd >= fewest[kind] and clicked >= 0.95 * odd:
            undo = f'set {name} = "" under [{SETTING}.columns]'
            undo = undo if name in _FACTS else f"take it out of {SETTING}.attributes"
            return (
                f"The attribute {name} seems to be known only after the outcome: "
                f"{clicked / odd:.0%} of the rows {_ODD[kind]} are clicked or booked.",
                f"Log it for every hotel as it was shown, or {undo}.",
            )
    return None


def _all_sorted(sums: Measures) -> Fault:
    if not _nearly_all(sums["sorted"], sums["searches"]):
        return None
    return (
        f"{sums['sorted'] / sums['searches']:.0%} of the lists count as sorted by the traveller.",
        f"Put the word that sorted_by has for the site's own order in {SETTING}.site_orders.",
    )


# In order: an earlier fault also shows as some of the later ones.
_CHECKS: dict[str, Callable[[Measures], Fault]] = {
    "only_clicks": _only_clicks,
    "one_row": _one_row,
    "top_rows": _top_rows,
    "ends_at_click": _ends_at_click,
    "lone_outcomes": _lone_outcomes,
    "rising_attention": _rising_attention,
    "ends_after_click": _ends_after_click,
    "known_after": _known_after,
    "all_sorted": _all_sorted,
}


def _unless_accepted(check: str) -> str:
    return f'If the log is right as it is, add "{check}" to {SETTING}.skip_checks.'


def _require_outcomes_kept(sums: Measures, rejects: pd.DataFrame) -> None:
    """Stop if the rejects, though few of the rows, are most of the bookings or of the clicks."""
    reasons = rejects["reason"].astype("str") if len(rejects) else pd.Series(dtype="str")
    for outcome, word, endings in (
        ("booked", "booking", (WITH_BOOKING,)),
        ("clicked", "click", (WITH_BOOKING, WITH_CLICK)),
    ):
        lost, kept = reasons[reasons.str.endswith(endings)], sums[f"all {outcome}"]
        if len(lost) >= max(kept, ENOUGH / 4):
            first = rejects[reasons == lost.mode()[0]].iloc[0]
            raise InputError(
                f"The rejected rows take {len(lost):,} of {len(lost) + kept:,.0f} {word}s with "
                f"them. The commonest reason: {first['reason']}.",
                f"Mend those rows. {_unless_accepted('lost_outcomes')}",
                f"row {first['row']} of {first['file']}",
            )


def _require_shape(days: Mapping[str, Measures], skipped: list[str]) -> None:
    names = sorted(day for day in days if days[day])
    for span in (names, *(names[-count:] for count in RECENT_DAYS)):
        sums = added(days[day] for day in span)
        where = "" if span is names else f"the days from {span[0]} on"
        for name, check in _CHECKS.items():
            if name not in skipped and (fault := check(sums)):
                problem, remedy = fault
                raise InputError(problem, f"{remedy} {_unless_accepted(name)}", where)


def judge_log(summary: Summary, source: SearchesSource) -> None:
    """Stop on a log that would mislead the model, and say why."""
    if not (
        {*OUTCOME_COLUMNS, *OUTCOME_TIMES, "event"} & {*summary.used} or source.outcome_sources
    ):
        raise InputError(
            f"{SETTING} has neither `clicked` nor `booked`.",
            f'Under [{SETTING}.columns], set clicked = "its header", booked, or both. For rows '
            'that are events, set event = "its header".',
            source.path,
        )
    if "lost_outcomes" not in source.skip_checks:
        _require_outcomes_kept(added(summary.measures.values()), summary.rejects)
    _require_shape(summary.measures, [*source.skip_checks])
    if not source.nightly_prices:
        require_nightly_prices(summary.measures.values(), SETTING)
