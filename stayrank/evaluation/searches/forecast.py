"""What each visitor would bring under orders that were never shown.

The model says which offer of a list is booked, and by the list's pull, log Σ exp(utility +
attention), how likely any is. Both answers are first corrected on searches that it has not seen:

- Which: a logit weighs the model's utility beside price, commission, attention, and the place that
  the site gave. That place tells what the site knows of a hotel, so it goes along with the hotel.
  Only shuffled lists tell it from attention.
- Whether: the slope of leaving on pull, to which the fall in bookings under shuffling speaks.
  A visitor who passed up a strong list is harder to please, so their last list's pull counts too.

Then the latest searches are ordered anew, with the offers that the site had and did not show.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from stayrank.evaluation.intervals import ENDS
from stayrank.evaluation.lists import Lists
from stayrank.evaluation.searches.folds import HeldOut
from stayrank.evaluation.searches.slates import (
    MOST_WITH_A_CLICK,
    Slates,
    commission_shares,
    flag,
    room_nights,
)
from stayrank.evaluation.searches.unshown import draw_unshown
from stayrank.model.rules import LEAST_COMMISSION
from stayrank.model.tastes import REACH
from stayrank.weeks import mondays

MIN_SHUFFLED, MIN_EVENTS = 100, 30
UNLIKELY = 5.0  # standard errors
MAX_SEARCHES = 3_000  # the latest are ordered anew
LEVEL_ROUNDS = 25
USUAL_RATE_SEARCHES = 20  # a city-week's rate is taken to be the whole log's with this weight
# Standard deviations of the weights before they are corrected.
UTILITY_DOUBT, PRICE_DOUBT, COMMISSION_DOUBT, PLACE_DOUBT = 0.3, 0.5, 0.3, 0.5
ATTENTION_DOUBT, SLOPE_DOUBT = 0.1, 0.2
PASSED_UP, PASSED_UP_DOUBT = (
    -0.3,
    0.15,
)  # the slope on the last list's pull, as a share of the other
# Travellers do not follow the model, so it errs by this share of a change, or more of a large one.
FORM_DOUBT = 0.15
DRIFT_DOUBT = 0.025  # of a change from the site's own order, which does not stand still


def obstacle(held: HeldOut, is_own: np.ndarray) -> str | None:
    """Say why the log allows no forecast, if it allows none."""
    slates, is_shuffled = held.slates, held.slates.is_shuffled
    if (
        not held.choices.model.leaving
        or (slates.total(slates.clicked) > 0).mean() > MOST_WITH_A_CLICK
    ):
        return (
            "Nearly every search in the log has a click, so it does not show how many travellers "
            "leave. Include the searches with no click."
        )
    if not is_shuffled.any():
        return (
            "No recent search was shown in random order. Shuffle a few percent of them, and mark "
            "those in `random_order`."
        )
    if is_shuffled.sum() < MIN_SHUFFLED:
        return (
            f"Only {is_shuffled.sum():,} of the searches judged were shown in random order. It "
            f"takes {MIN_SHUFFLED}."
        )
    slope = slates.total(slates.centred(held.utility) * slates.centred(slates.place))[is_shuffled]
    if abs(slope.sum()) > UNLIKELY * np.linalg.norm(slope):
        return (
            "The searches marked `random_order` are not in random order: position follows the "
            "hotels' value. Check how they are marked."
        )
    if is_own.sum() < MIN_SHUFFLED:
        return (
            f"Only {is_own.sum():,} later searches were in the site's own order, to compare with."
        )
    return None


def _comparable(slates: Slates, utility: np.ndarray) -> np.ndarray:
    """Take out the level that a traveller and a date give all hotels, so that lists compare."""
    shown, of_hotel = np.bincount(slates.hotel), np.zeros(len(utility))
    for _ in range(LEVEL_ROUNDS):
        comparable = of_hotel + slates.centred(utility - of_hotel)
        of_hotel = (np.bincount(slates.hotel, comparable) / shown)[slates.hotel]
    return comparable


def _standing(slates: Slates, attention: np.ndarray) -> np.ndarray:
    """Say how well the site thinks of each row, by the attention to the place that it gave it.

    In a list that the site did not order, a hotel has its usual standing. The oftener it is seen
    only in such lists, the nearer that is to a last place.
    """
    is_ranked, given = slates.is_ranked[slates.of_row], slates.centred(attention)
    last = np.minimum.reduceat(given, slates.starts)[slates.of_row]
    usual = np.bincount(slates.hotel, np.where(is_ranked, given, last)) / np.bincount(slates.hotel)
    return np.where(is_ranked, given, usual[slates.hotel])


@dataclass(frozen=True)
class _Response:
    """How travellers respond to lists. Arrays have an entry for each held-out row or search.

    Attributes:
        appeal: A row's corrected utility, wherever it stands.
        attention: That of the place where it stood.
        odds: The log odds that a search has the outcome, as it was shown.
        slopes: Of those on the list's pull, and on that of its visitor's last list.
        wealth: How far a dearer booking means that its traveller's utility is worth more money.
            No log can tell, so it lies midway between not at all, 0, and in proportion, 1.
    """

    appeal: np.ndarray
    attention: np.ndarray
    odds: np.ndarray
    slopes: np.ndarray
    wealth: float = 0.5


class _Correction:
    """The model, corrected by the held-out searches, each of whose rows is `chosen` or not."""

    def __init__(self, held: HeldOut, chosen: np.ndarray) -> None:
        slates, self.held = held.slates, held
        self.has_outcome = slates.total(chosen) > 0
        self.x = np.column_stack(
            [
                _comparable(slates, held.utility),
                _comparable(slates, np.log(slates.rows["price"].to_numpy(float))),
                np.log(commission_shares(slates.rows).clip(LEAST_COMMISSION)),
                _standing(slates, held.attention),
                held.attention,
            ]
        )
        tenth, curve = np.array([10]), held.choices.model.attention
        unsure = np.hypot(ATTENTION_DOUBT, curve.error(tenth)[0] / min(curve(tenth)[0], -0.1))
        doubt = np.array([UTILITY_DOUBT, PRICE_DOUBT, COMMISSION_DOUBT, PLACE_DOUBT, unsure])
        unsorted = chosen * ~slates.is_sorted[slates.of_row]
        self.weights, self.covariance = slates.fit(
            self.x, unsorted, np.array([1, 0, 0, 0, 1]), doubt
        )

    def _response(self, weights: np.ndarray) -> tuple[_Response, np.ndarray]:
        """Fit leaving to the pulls that these weights give, within each city and week.

        Returns:
            The response, and the covariance of its slopes.
        """
        slates, leaving = self.held.slates, self.held.choices.model.leaving
        assert leaving
        week = mondays(slates.heads["searched_at"].dt.tz_localize(None).dt.normalize())
        cell = [slates.heads["city"], week]
        pull = pd.Series(slates.pull(self.x @ weights))
        pull -= pull.groupby([*cell, slates.is_sorted, slates.is_returning]).transform("mean")
        x = pd.DataFrame({"pull": pull, "last": slates.of_last_search(pull.to_numpy())})
        x = x.assign(sorted=1.0 * slates.is_sorted, back=1.0 * slates.is_returning)
        x -= x.groupby(cell).transform("mean")
        alike = pd.Series(self.has_outcome).groupby(cell)
        rate = alike.transform("sum") + USUAL_RATE_SEARCHES * self.has_outcome.mean()
        x["usual"] = special.logit(rate / (alike.transform("size") + USUAL_RATE_SEARCHES))
        x["constant"] = 1.0

        # Each search is a choice between its list and leaving, whose columns are all zero.
        options = np.stack([x, np.zeros(x.shape)], axis=1).reshape(-1, x.shape[1])
        made = np.column_stack([self.has_outcome, ~self.has_outcome]).ravel()
        found, covariance = Lists(np.arange(len(made)) // 2).fit(
            options,
            made.astype(float),
            prior=np.array([leaving.slope, PASSED_UP * leaving.slope, 0, 0, 1, 0]),
            doubt=np.array([np.hypot(leaving.error, SLOPE_DOUBT), PASSED_UP_DOUBT, 1, 1, 1e-4, 1]),
        )
        appeal, attention = self.x[:, :-1] @ weights[:-1], self.x[:, -1] * weights[-1]
        return _Response(appeal, attention, x.to_numpy() @ found, found[:2]), covariance[:2, :2]

    def scenarios(self) -> list[_Response]:
        """Give the best response, and then one for each source of doubt off by a standard error."""
        best, covariance = self._response(self.weights)
        found = [best, replace(best, wealth=1)]
        for move in np.linalg.cholesky(covariance).T:
            found.append(replace(best, slopes=best.slopes + move))
        for move in np.linalg.cholesky(self.covariance).T:
            found.append(self._response(self.weights + move)[0])
        return found


class _Replay:
    """The latest searches of the site's own, to be ordered anew.

    Sorted and shuffled lists, and paid places, stay as they were. Rows are numbered as held out.
    """

    def __init__(self, held: HeldOut, is_own: np.ndarray, has_outcome: np.ndarray) -> None:
        whole, self.rng = held.slates, np.random.default_rng(0)
        is_used = is_own | ~whole.is_ranked
        newest = whole.heads["searched_at"].where(is_used).rank(method="first", ascending=False)
        self.searches = (newest <= MAX_SEARCHES).to_numpy()
        self.shown = np.flatnonzero(self.searches[whole.of_row])
        self.slates = slates = whole.only(self.searches)
        self.has_outcome = has_outcome[self.searches]
        self.prices, self.shares = whole.rows["price"].to_numpy(), commission_shares(whole.rows)
        self.stays = room_nights(slates.rows)
        self.usual_prices = self.prices[self.shown] - slates.centred(self.prices[self.shown])

        is_free = slates.is_ranked[slates.of_row] & ~flag(slates.rows, "is_sponsored")
        self.slots, (wanted, stand_ins) = np.flatnonzero(is_free), draw_unshown(slates, self.rng)
        self.asked = np.r_[slates.of_row[self.slots], wanted]
        self.offered = np.r_[self.slots, stand_ins]

    def ordered(self, scores: np.ndarray) -> np.ndarray:
        """Give the row that stands in each place when offers go by falling score. Ties by lot."""
        own = _comparable(self.slates, scores[self.shown])[self.offered]
        own += 1e-6 * self.rng.random(len(own))
        order = np.argsort(self.asked * (np.ptp(own) + 1) - own)
        asked = self.asked[order]
        place = np.arange(len(order)) - np.searchsorted(asked, asked)
        room = np.bincount(self.slates.of_row[self.slots], minlength=len(self.slates.starts))
        rows = self.shown.copy()
        rows[self.slots] = self.shown[self.offered[order[place < room[asked]]]]
        return rows

    def _still_searching(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Weigh each search by how much likelier its visitor's earlier outcomes have become.

        A visitor who books at the first try makes no second search.
        """
        logs = np.log(np.where(self.has_outcome, after / before, (1 - after) / (1 - before)))
        order = self.slates.by_visitor
        so_far = pd.Series(logs[order], order).groupby(self.slates.visitor[order]).cumsum()
        return np.exp(so_far.sort_index().to_numpy() - logs)

    def totals(self, rows: np.ndarray, response: _Response) -> np.ndarray:
        """Give the expected outcomes, revenue, commission and surplus with these rows in place."""
        lists, attention = self.slates, response.attention[self.shown]
        noticed, before = response.appeal[rows] + attention, response.odds[self.searches]
        gain = lists.pull(noticed) - lists.pull(response.appeal[self.shown] + attention)
        odds = before + response.slopes @ [gain, lists.of_last_search(gain)]
        weight = self._still_searching(special.expit(before), special.expit(odds))
        chances = (weight * special.expit(odds))[lists.of_row] * np.exp(lists.log_shares(noticed))
        revenue = chances * self.prices[rows] * self.stays
        # Under a logit, a search's surplus is log(1 + odds), in units of utility.
        of_booking = (np.logaddexp(0, odds) / special.expit(odds))[lists.of_row]
        dearness = (self.prices[rows] / self.usual_prices) ** (response.wealth - 1)
        surplus = revenue @ (of_booking * dearness)
        return np.array([chances.sum(), revenue.sum(), revenue @ self.shares[rows], surplus])

    def observed(self, chosen: np.ndarray) -> np.ndarray:
        """Give what a visitor did bring, in the order of `totals`. Surplus cannot be seen."""
        spent = chosen[self.shown] * self.prices[self.shown] * self.stays
        found = [self.has_outcome.sum(), spent.sum(), spent @ self.shares[self.shown], np.nan]
        return np.array(found) / (self.slates.visitor.max() + 1)


@dataclass(frozen=True)
class Forecast:
    """Logarithms of what orders would bring, over what the site's own order does.

    Attributes:
        usual: What a visitor brings now, by the measures that the log can tell.
        logs: By order, shape (scenarios, measures). The first scenario is the best estimate, and
            each other has one source of doubt off by a standard error.
    """

    usual: pd.Series
    logs: Mapping[Hashable, np.ndarray]

    def changes(self, order: Hashable, against: Hashable | None = None) -> dict[str, float]:
        """Give each measure's `_gain`, with a 90% interval, over the site's order or another."""
        logs = self.logs[order] - (0 if against is None else self.logs[against])
        best = logs[0]
        found: dict[str, float] = {}
        size = np.abs(best).max()
        doubt = np.hypot(FORM_DOUBT * size * (1 + size), DRIFT_DOUBT * (against is None))
        error = np.hypot(np.linalg.norm(logs[1:] - best, axis=0), doubt)
        for end, side in zip(ENDS, (0, -1, 1), strict=True):
            gains = np.expm1(best + side * REACH * error)
            found |= dict(zip(self.usual.index + f"_gain{end}", gains, strict=True))
        return found

    def levels(self, order: Hashable) -> dict[str, float]:
        """Give what a visitor would bring under an order, with the interval of its change."""
        changes = self.changes(order)
        return {
            name + end: usual * (1 + changes[f"{name}_gain{end}"])
            for name, usual in self.usual.dropna().items()
            for end in ENDS
        }


def forecast(held: HeldOut, orders: Mapping[Hashable, np.ndarray], is_own: np.ndarray) -> Forecast:
    """Forecast each order, given a score for each held-out row. There must be no `obstacle`.

    With too few bookings, the one measure is `clicks`: searches with a click.

    Args:
        is_own: For each search, whether the site's own ranker ordered it.
    """
    slates = held.slates
    is_booking = slates.booked.sum() >= MIN_EVENTS
    chosen = (slates.booked if is_booking else slates.clicked).astype(float)
    correction = _Correction(held, chosen)
    scenarios, replay = correction.scenarios(), _Replay(held, is_own, correction.has_outcome)
    has_money = is_booking and slates.heads["currency"].nunique() <= 1
    has_commission = has_money and (slates.rows["commission"] > 0).any()
    is_told = np.array([True, has_money, has_commission, has_money])
    names = ["bookings" if is_booking else "clicks", "revenue", "commission", "surplus"]

    def brought(rows: np.ndarray) -> np.ndarray:
        return np.array([replay.totals(rows, scenario)[is_told] for scenario in scenarios])

    now = brought(replay.shown)
    logs = {name: np.log(brought(replay.ordered(scores)) / now) for name, scores in orders.items()}
    return Forecast(pd.Series(replay.observed(chosen), names)[is_told], logs)
