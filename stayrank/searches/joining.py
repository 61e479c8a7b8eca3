"""What the other sources add to searches: hotels' characteristics, cost shifters, more hotels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.demand.panel import weekly_costs
from stayrank.identity import is_among
from stayrank.markets import HOTEL, History, characteristic_groups, describe_hotels
from stayrank.markets.currencies import in_city_currencies
from stayrank.markets.spellings import respell
from stayrank.model.premiums import MAX_PREMIUM, PREMIUM, dearness
from stayrank.model.terms import matrix
from stayrank.searches.borrowing import with_bookings
from stayrank.searches.choices import Choices
from stayrank.searches.hotels import as_json
from stayrank.searches.kinds import COST
from stayrank.sources.cells import unify_labels
from stayrank.weeks import week_labels, week_of

FACTS = ["name", "latitude", "longitude"]


def shown_hotels(searches: pd.DataFrame, day: str = "searched_at") -> pd.DataFrame:
    """Make the rows of `shown_hotels`, from searches or from several sets of such rows."""
    first = searches.groupby([*HOTEL, "currency"], dropna=False)[day].min()
    return first.dt.tz_localize(None).dt.normalize().reset_index(name="first_shown")


def as_in_history(searches: pd.DataFrame, history: History) -> pd.DataFrame:
    """Give searches the spelling and the currency that their city has in the other sources."""
    searches = searches.assign(city=unify_labels(searches["city"], history.cities))
    searches = respell(searches, history.respellings)
    days = searches["searched_at"].dt.tz_localize(None)
    return in_city_currencies(
        searches, ["price", "usual_price"], days, history.currencies, history.exchange_rates
    )


def describe_profiles(profiles: pd.DataFrame, known: History) -> pd.DataFrame:
    """Add each hotel's characteristics and cost in that week. What the log itself says stands."""
    asked = profiles[HOTEL].assign(week=week_labels(profiles["monday"]))
    described = describe_hotels(asked, known.listed, known.features)
    added = {}
    for name in characteristic_groups(described):
        if not described[name].count():
            continue
        if name not in profiles or not profiles[name].count():
            added[name] = described[name]
        elif profiles[name].dtype == described[name].dtype:
            added[name] = profiles[name].fillna(described[name])
    costs = weekly_costs(asked, known.costs)
    return profiles.assign(**added | ({COST: costs[COST]} if COST in costs else {}))


def with_listed_hotels(choices: Choices, known: History) -> Choices:
    """Add names and positions, and the searched cities' hotels that no search has shown yet.

    Such a hotel is judged by its characteristics, if its bookings, list price or rates price it.
    """
    assert known.as_of
    model, hotels = choices.model, choices.hotels
    listed = known.listed[is_among(known.listed["city"], hotels["city"])]
    new = listed[
        ~pd.MultiIndex.from_frame(listed[HOTEL]).isin(pd.MultiIndex.from_frame(hotels[HOTEL]))
    ]
    if len(new):
        new = describe_hotels(new.assign(week=week_of(known.as_of)), known.listed, known.features)
        paid, quoted = (
            new[HOTEL].join(table.groupby(HOTEL)["price"].median(), on=HOTEL)["price"]
            for table in (known.bookings, known.rates)
        )
        usual = paid.fillna(new["list_price"]).to_numpy(float)
        facts = new[[*characteristic_groups(new)]]
        level = new["city"].map(model.price_levels).to_numpy(float)
        premium = dearness(model, matrix(model.terms[:-1], facts), usual) - level
        rows = new[HOTEL].assign(
            appeal=0.0,
            quality_error=model.appeal_spread,
            recent_price=pd.Series(usual).fillna(quoted),
            shown=0,
            clicks=0,
            bookings=0,
            characteristics=as_json(
                facts.assign(**{PREMIUM: np.clip(premium, -MAX_PREMIUM, MAX_PREMIUM)})
            ),
        )
        hotels = pd.concat([hotels, rows.dropna(subset="recent_price")], ignore_index=True)
    hotels = hotels.merge(listed[[*HOTEL, *FACTS]], on=HOTEL, how="left", validate="1:1")
    currency = hotels["city"].map(known.currencies).astype("str")
    return _drawing_on_bookings(replace(choices, hotels=hotels.assign(currency=currency)), known)


def _drawing_on_bookings(choices: Choices, known: History) -> Choices:
    """Move appeals toward what the bookings source shows, beyond the bookings in the log itself."""
    model, hotels = choices.model, choices.hotels
    counts = hotels[HOTEL].join(known.bookings.groupby(HOTEL).size().rename("count"), on=HOTEL)
    beyond = (counts["count"].fillna(0) - hotels["bookings"]).clip(lower=0).to_numpy(float)
    if not beyond.any():
        return choices
    utility = matrix(model.terms, choices.characteristics) @ model.weights
    utility += model.price_coefficient * np.log(hotels["recent_price"].to_numpy())
    appeal, share = with_bookings(hotels, utility, beyond, model.appeal_spread)
    note = (
        f"Bookings predict the searches with a weight of {share:.2f}, where 1 is in full. Hotels "
        "that few searches have shown borrow their appeal from them that far."
    )
    model = model.model_copy(update={"notes": [*model.notes, note]})
    return replace(choices, model=model, hotels=hotels.assign(appeal=appeal))
