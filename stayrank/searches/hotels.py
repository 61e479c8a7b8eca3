"""From what was learned and a log's tally, to each hotel's appeal and its row on record."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.markets import HOTEL
from stayrank.model.premiums import PREMIUM
from stayrank.model.tables import json_objects
from stayrank.model.terms import as_array, matrix
from stayrank.searches import findings
from stayrank.searches.appeals import follow, steady_counts
from stayrank.searches.borrowing import with_appeal_elsewhere
from stayrank.searches.choices import Choices
from stayrank.searches.drift import Counts, Periods
from stayrank.searches.estimates import PAGE_WORTH, USUAL_WITH_CHANGE
from stayrank.searches.false_clicks import unfounded_appeal
from stayrank.searches.learning import Learned, both_steps
from stayrank.searches.steps import BOOKINGS, CLICKS
from stayrank.searches.tally import LATEST, Tally

MAX_SHARE = 0.5
# Clicks understate a large change in appeal, since a hotel's chance of a click has a ceiling.
SMALL_CHANGE, UNDERSTATED = 0.2, 0.3  # what lies beyond the first counts this much more


def as_json(characteristics: pd.DataFrame) -> np.ndarray:
    """Write each row's known values as a JSON object."""
    columns = {str(name): as_array(column) for name, column in characteristics.items()}
    return json_objects(columns, len(characteristics))


def _by_period(tally: Tally, step: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give a step's choices made and due, shape (hotels, periods), and the periods' days.

    Tallies of different nights have their own periods, so these are regrouped by their ages now.
    """
    made = tally.of_kind(f"{step} made").sort_index(axis="columns")
    ends = pd.to_datetime(made.columns)
    period = Periods.of((ends[-1] - ends).days.to_numpy()).of_search
    firsts = np.flatnonzero(np.diff(period, prepend=-1))
    lasts = ends[[*(firsts[1:] - 1), -1]]
    before = min(tally.days["date"].min(), ends[0]) - pd.Timedelta(days=1)
    days = np.diff((lasts - before).days, prepend=0)
    made, due = (
        np.add.reduceat(each.to_numpy(float), firsts, axis=1)
        for each in (made, tally.of_kind(f"{step} due")[made.columns])
    )
    return made, due, days


def _appeals(learned: Learned, tally: Tally, premium: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each hotel's appeal over both steps on the next day, and its variance."""
    city, jumps = pd.factorize(tally.hotels["city"])[0], learned.usual_jumps
    first = learned.steps[0]
    made, due, days = _by_period(tally, CLICKS)
    # A hotel with a share p of its lists' clicks gains only 1 − p of what its appeal gains.
    own_share = (tally.hotels["due share"] / (due.sum(axis=1) + 1)).clip(upper=MAX_SHARE)
    stretch = 1 / (1 - own_share.to_numpy())
    due *= np.exp(first.weights[learned.form.premium] * premium)[:, None]
    steady = steady_counts(made, due, city, first.spread, days)
    if len(learned.steps) == 1:
        clicks = follow(steady, jumps).stretched(stretch)
        return clicks.appeal, clicks.variance

    second = learned.steps[1]
    scale = second.scale
    carried, with_change = scale * second.carried, scale * second.with_change
    made, due, _ = _by_period(tally, BOOKINGS)
    known = scale * second.weights[learned.form.premium] * premium + carried * steady.appeal
    due *= np.exp(known)[:, None]

    def booked(due: np.ndarray) -> Counts:
        """A booking is a yes or a no, so it varies and moves less than a count, by the scale."""
        counts = steady_counts(made / scale, due / scale, city, scale * second.spread, days)
        return replace(counts, unit=scale)

    both = replace(steady, echo=booked(due), echo_slope=carried + with_change)
    clicks = follow(both, jumps).stretched(stretch)
    changes = clicks.changes()
    due *= np.exp(carried * clicks.paths + with_change * changes)
    bookings = follow(booked(due), jumps, looks_back=False)

    gain, change = 1 + carried, changes[:, -1]
    appeal = gain * clicks.appeal + PAGE_WORTH * (bookings.appeal + with_change * change)
    appeal += UNDERSTATED * gain * (change - change.clip(-SMALL_CHANGE, SMALL_CHANGE))
    # A change that may have gone unseen would move both steps. It counts for what it would bring.
    of_change = gain + PAGE_WORTH * min(with_change, scale * USUAL_WITH_CHANGE)
    appeal += of_change**2 * (clicks.variance - steady.steady_variance).clip(0) / 2
    blind = tally.of_kind("blind").to_numpy(float)
    excess = unfounded_appeal(appeal, clicks.counts, gain, bookings.counts, scale, blind)
    variance = gain**2 * clicks.variance + PAGE_WORTH**2 * bookings.variance + excess**2
    return appeal - excess, variance


def appraise(learned: Learned, tally: Tally) -> Choices:
    """Complete the model with its hotels and cities."""
    sums, form, model = tally.hotels, learned.form, learned.model
    city, shown, recent = sums["city"], sums["shown"], sums["recent"] / sums["recency"]
    facts = tally.of_kind(f"{LATEST} fact").assign(**tally.of_kind("offers").div(shown, axis=0))
    premium, levels = form.premiums(facts, (sums["usual"] / shown).to_numpy(), city)
    facts[PREMIUM] = premium
    appeal, variance = _appeals(learned, tally, premium)
    spread, x = model.appeal_spread, form.hotel_terms(facts)
    appeal, variance = with_appeal_elsewhere(sums["hotel_id"], appeal, variance, spread)

    # A slope that was flattened stays with the hotels, so that their utilities stay as they were.
    flattened = both_steps(learned.steps)[: form.price] - model.weights
    appeal += (x - matrix(form.terms, facts.iloc[:1, :0])) @ flattened

    # As far as a hotel's own choices show its utility, an error in the weights does not reach it.
    described = pd.DataFrame(np.column_stack([recent, x]))
    about = (described - described.groupby(city).transform("mean")).to_numpy()
    unshown = (variance / spread**2).clip(max=1)
    variance += unshown**2 * (about @ model.covariance * about).sum(axis=1)

    hotels = sums[[*HOTEL, "shown", "clicks", "bookings", "price_days"]].assign(
        appeal=appeal,
        quality_error=np.sqrt(variance),
        recent_price=np.exp(recent),
        median_price=np.exp(sums["median"] / shown),
        last_shown=sums[f"{LATEST} day"],
        mean_position=sums["positions"] / sums["ranked"].where(sums["ranked"] > 0),
        characteristics=as_json(facts),
    )
    of_cities = {
        "n_markets": tally.days["city"].nunique(),
        "n_hotels": len(hotels),
        "n_searches": int(tally.days["searches"].sum()),
        "typical_prices": np.exp(recent.groupby(city).median()).to_dict(),
        "price_levels": levels.to_dict(),
        "star": findings.star_worth(model, facts),
    }
    model = model.model_copy(update=of_cities)
    notes = findings.notes(model, learned.currencies, tally.automated)
    notes += findings.window(learned.days, tally.days["date"])
    return Choices(model.model_copy(update={"notes": notes}), hotels, tally.days)
