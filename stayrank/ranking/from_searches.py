"""Rankings from a choice model: of a city's week, and of new searches."""

from datetime import date

import numpy as np
import pandas as pd

from stayrank.identity import is_among
from stayrank.model.terms import known_values, matrix
from stayrank.ranking.filters import characteristics
from stayrank.ranking.rank import as_rankings
from stayrank.ranking.scores import Offers, known_matrix, money_rate, score_offers
from stayrank.schemas.rankings import FOREVER, FORMER, RANKINGS
from stayrank.searches.choices import Choices
from stayrank.searches.model import ChoiceModel
from stayrank.weeks import monday_of

GONE_SEARCHES, GONE_DAYS = 200, 28  # a hotel that both have passed without showing has left


def have_left(hotels: pd.DataFrame, days: pd.DataFrame, as_of: date) -> np.ndarray:
    """Tell which of a city's `search_hotels` the site has stopped showing."""
    newest_first = days.sort_values("date", ascending=False)
    enough = newest_first["date"][newest_first["searches"].cumsum() >= GONE_SEARCHES]
    if enough.empty:
        return np.zeros(len(hotels), bool)
    since = min(enough.iloc[0], pd.Timestamp(as_of) - pd.Timedelta(days=GONE_DAYS))
    return (hotels["last_shown"] < since).to_numpy()


def _week_rates(hotels: pd.DataFrame, rates: pd.DataFrame, week: str) -> tuple[np.ndarray, ...]:
    """Each hotel's mean rate in a week, whether it has closed, and whether it is for sale."""
    start = (rates["check_in"] - pd.Timestamp(monday_of(week))).dt.days
    nights = ((start + rates["nights"]).clip(upper=7) - start.clip(lower=0)).clip(lower=0)
    priced = nights * rates["price"].notna()
    sums = pd.DataFrame(
        {
            "cost": priced * rates["price"].fillna(0),
            "priced": priced,
            "unpriced": nights - priced,
            "closed": (rates["nights"] == FOREVER) & (start <= 0),
        }
    )
    sums = sums.groupby(rates["hotel_id"]).sum().reindex(hotels["hotel_id"], fill_value=0)
    rate = (sums["cost"] / sums["priced"].where(sums["priced"] > 0)).to_numpy(float)
    return rate, sums["closed"].to_numpy() > 0, sums["unpriced"].to_numpy() < 7


def _rank(
    hotels: pd.DataFrame, rate: np.ndarray, model: ChoiceModel, same: dict[str, object]
) -> pd.DataFrame:
    facts, recent = characteristics(hotels), hotels["recent_price"].to_numpy()
    x, price = matrix(model.terms, facts), np.where(np.isnan(rate), recent, rate)
    utility = (
        hotels["appeal"].to_numpy() + x @ model.weights + model.price_coefficient * np.log(price)
    )
    market = {name: hotels[name].array for name in hotels if name in RANKINGS.names} | {
        "stars": known_values(facts, "stars").to_numpy(float),
        "price": price,
        "price_source": np.where(np.isnan(rate), "recent", "rate"),
        "usual_price": recent,
        "utility": utility,
    }
    scores = score_offers(Offers.of(market, x, known_matrix(model.terms, facts)), model)
    return as_rankings(market | scores | same)


def rank_week(
    hotels: pd.DataFrame,
    rates: pd.DataFrame,
    model: ChoiceModel,
    week: str,
    as_of: date,
    has_left: np.ndarray | bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Make a city-week's rows of `rankings`, and those of `unranked_hotels`.

    Args:
        hotels: The city's `search_hotels`.
        rates: Its `stay_rates`. A hotel without one is priced as it was lately shown.
        has_left: Which hotels `have_left`. Like closed ones, they are kept only for live offers.
    """
    rate, is_closed, is_for_sale = _week_rates(hotels, rates, week)
    same: dict[str, object] = {"week": week, "as_of": as_of, "model_id": model.model_id}
    same |= {"evidence": "searches", "price_basis": model.price.basis}

    def rank(among: np.ndarray, chosen: np.ndarray) -> pd.DataFrame:
        if not chosen.any():
            return RANKINGS.empty()
        rows = _rank(hotels[among], rate[among], model, same)
        return rows[is_among(rows["hotel_id"], hotels["hotel_id"][chosen])].reset_index(drop=True)

    is_there = ~(is_closed | has_left)
    is_for_sale = is_for_sale & is_there
    former = rank(np.ones(len(hotels), bool), ~is_there).assign(price_source=FORMER)
    unranked = pd.concat([rank(is_there, is_there & ~is_for_sale), former], ignore_index=True)
    return rank(is_for_sale, is_for_sale), unranked


def order_searches(choices: Choices, rows: pd.DataFrame) -> pd.DataFrame:
    """Give each row of some searches its `rank`, `utility` and `value` within its search."""
    utility, slope = choices.utilities(rows)
    search = pd.factorize(rows["search_id"])[0]
    found = pd.DataFrame({"utility": utility, "price": rows["price"].to_numpy(float)})
    medians = found.groupby(search).transform("median")
    gap = (utility - medians["utility"].to_numpy()) / -slope
    value = gap * money_rate(gap, -1, np.ones(1), choices.model) * medians["price"].to_numpy()
    # As in every ranking, the cheaper of two equals goes first, and then the lower id.
    ids = pd.factorize(rows["hotel_id"], sort=True)[0]
    order = np.lexsort((ids, found["price"], -utility.round(9), search))
    rank = np.empty(len(rows), int)
    rank[order] = np.arange(len(rows)) - np.searchsorted(search[order], search[order]) + 1
    return rows[["search_id", "hotel_id"]].assign(rank=rank, utility=utility, value=value)
