"""Scoring a frame of many searches, each as one list of offers."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from stayrank.model.city import CityModel
from stayrank.model.history import MAX_HISTORY
from stayrank.model.offers import match_offers
from stayrank.model.scoring import score
from stayrank.model.tastes import Tastes
from stayrank.model.terms import as_array
from stayrank.model.travellers import LABELS, TRIP_COLUMNS, SeenOffer, Traveller, Trip, purpose_name

_SCORES = {
    "rank": int,
    "utility": float,
    "advantage": float,
    "fair_price": float,
    "value": float,
    "is_known": bool,
}
_STATED = ("purpose", *LABELS)


def _stated(firsts: pd.DataFrame) -> list[tuple[Trip, list[str | None]]]:
    """Read each search's trip, and its `_STATED` labels, from its first row."""
    given = firsts.reindex(columns=[*TRIP_COLUMNS, *_STATED])
    given["check_in"] = pd.to_datetime(given["check_in"]).dt.date
    rows = given.astype(object).where(given.notna(), None).to_numpy().tolist()
    return [(Trip(*row[: len(TRIP_COLUMNS)]), row[len(TRIP_COLUMNS) :]) for row in rows]


def _histories(
    rows: pd.DataFrame, firsts: pd.DataFrame, places: list[np.ndarray]
) -> Callable[[int], list[SeenOffer]]:
    """Make the way from a search to what its visitor was shown at earlier times in these rows."""
    if not {"visitor_id", "searched_at", "clicked"} <= {*rows}:
        return lambda search: []
    dated = firsts[["visitor_id", "searched_at"]].reset_index(drop=True).dropna()
    dated = dated[dated["visitor_id"].duplicated(keep=False)].sort_values([*dated])
    at = np.concatenate([np.empty(0, int), *(places[search] for search in dated.index)])
    shown = rows[["hotel_id", "price", "clicked"]].take(at)
    shown["clicked"] = shown["clicked"].to_numpy(float, na_value=0) > 0
    seen = [SeenOffer(*row) for row in shown.astype(object).to_numpy().tolist()]
    sizes = pd.Series([len(places[search]) for search in dated.index], dated.index, int)
    start = sizes.cumsum() - sizes
    first = start.groupby(dated["visitor_id"]).transform("min")
    end = start.groupby([dated["visitor_id"], dated["searched_at"]]).transform("min")
    spans = dict(
        zip(dated.index, map(slice, np.maximum(first, end - MAX_HISTORY), end), strict=True)
    )
    return lambda search: seen[spans.get(search, slice(0))]


def _traveller(
    tastes: Tastes, trip: Trip, labels: list[str | None], history: list[SeenOffer]
) -> Traveller:
    """Make a search's traveller. A purpose that the model cannot tell apart counts as none."""
    purpose, device, country, sorted_by = labels
    is_told_apart = purpose is not None and purpose_name(purpose) in tastes.purposes
    purpose = purpose if is_told_apart else None
    return Traveller(purpose, None, trip, device, country, history, sorted_by)


def score_frame(
    rows: pd.DataFrame, searches: np.ndarray, model_of: Callable[[str, Trip], CityModel]
) -> pd.DataFrame:
    """Give each row the plain columns of `Scores` within its search, on the same index.

    Args:
        rows: Whole searches, in the columns of `searches`. Positions are not read, and clicks
            only as the history of the same visitor's later searches.
        searches: A number for each row, which the rows of one search share.
        model_of: Gives the model for a city and a trip, and the same object if asked again.
    """
    order = np.argsort(searches, kind="stable")
    starts = np.unique(searches[order], return_index=True)[1]
    places = np.split(order, starts[1:])
    firsts = rows.take(order[starts])
    stated, by_model = _stated(firsts), dict[CityModel, list[int]]()
    for search, city in enumerate(firsts["city"].tolist()):
        by_model.setdefault(model_of(city, stated[search][0]), []).append(search)

    history_of = _histories(rows, firsts, places)
    used = {name for model in by_model for name in model.terms_by_column}
    wanted = ("hotel_id", "price", "offer_id", "usual_price", *used)
    columns = {name: as_array(rows[name]) for name in wanted if name in rows}
    found: dict[str, np.ndarray] = {
        name: np.empty(len(rows), kind) for name, kind in _SCORES.items()
    }
    for model, own in by_model.items():
        at = np.concatenate([places[search] for search in own])
        facts = {name: values[at] for name, values in columns.items()}
        ids, prices, offer_ids = facts.pop("hotel_id"), facts.pop("price"), facts.get("offer_id")
        offers = match_offers(model, ids, prices, facts, offer_ids, is_strict=False)
        spans = pairwise(np.cumsum([0, *(len(places[search]) for search in own)]))
        for search, span in zip(own, spans, strict=True):
            traveller = _traveller(model.tastes, *stated[search], history_of(search))
            scores = score(model, offers.take(slice(*span)), traveller)
            for name, values in found.items():
                values[places[search]] = getattr(scores, name)
    return pd.DataFrame(found, rows.index)
