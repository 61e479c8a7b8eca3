"""Estimating the two steps, each as its share of the log chance that an offer is booked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from stayrank.model.tastes import Attention
from stayrank.searches import attention as places
from stayrank.searches.demand_signs import DemandSigns, PriceTest, judge_price
from stayrank.searches.design import Column, Design, by_search
from stayrank.searches.drift import Counts, Periods, Tracked, learn_rates, track
from stayrank.searches.index import Layout
from stayrank.searches.log import SearchLog
from stayrank.searches.prices import group_means
from stayrank.searches.shrinkage import Posterior, Priors, fit_shrunken
from stayrank.searches.steps import LEAVING, Step, click_step

DRIFT, CLICK_UTILITY, CLICK_CHANGE = "drift", "utility in the list", "change in the list"
UNTESTED_DOUBT = 0.3  # of the price weight, what demand may hide where the log cannot tell
DEMAND_DOUBT = 2.0  # of the weight of a sign of demand, until the log shows it
SITE_DOUBT = 0.15  # by how much ranked lists may overstate the slope of attention, likewise
BENDS, BEND_DOUBT = "bends of attention", 0.4
HISTORY_DOUBT, PREMIUM_DOUBT = 0.7, 1.0
START_ROWS = 500_000
JUMPS_TOGETHER = 0.8  # the chance that a jump in clicks comes with one in bookings after a click
USUAL_BOOKINGS = 20  # a city's rate of booking in a period is taken as usual with this weight


@dataclass(frozen=True)
class Estimate:
    """One step's share of the published utility.

    Attributes:
        weights: Of the index's columns, with their `covariance`.
        appeal: Each hotel's now, with its `variance` given the weights.
        response: How an appeal makes up for an error in a weight, shape (hotels, weights).
        spread: Standard deviation of the appeal of a hotel that nobody has seen.
        steady: Each hotel's appeal over the whole log.
        observed: How often each hotel was chosen, and how often that appeal makes `expected`.
    """

    weights: np.ndarray
    covariance: np.ndarray
    appeal: np.ndarray
    variance: np.ndarray
    response: np.ndarray
    spread: float
    steady: np.ndarray
    observed: np.ndarray
    expected: np.ndarray

    @classmethod
    def of(
        cls, design: Design, found: Posterior, tracked: Tracked, scale: float = 1.0
    ) -> "Estimate":
        """Take a posterior's published weights times a scale, and the ends of appeals' paths."""
        k, counts = len(design.index), tracked.counts
        hotels = len(counts.appeal)
        steady_variance = scale**2 * found.variance[:hotels]
        return cls(
            weights=scale * found.weights[:k],
            covariance=scale**2 * found.covariance[:k, :k],
            appeal=counts.appeal + tracked.ahead,
            variance=np.where(np.isnan(tracked.variance), steady_variance, tracked.variance),
            response=found.response[:hotels, :k],
            spread=counts.spread,
            steady=counts.appeal,
            observed=scale * counts.observed.sum(axis=1),
            expected=scale * counts.expected.sum(axis=1),
        )

    def with_appeals_times(self, factor: float) -> "Estimate":
        return replace(
            self,
            appeal=factor * self.appeal,
            variance=factor**2 * self.variance,
            spread=factor * self.spread,
        )


@dataclass(frozen=True)
class Surprises:
    """An entry for each click.

    Attributes:
        ratio: The chance of a click at its hotel's mean showing, over that at this one.
    """

    hotel: np.ndarray
    weight: np.ndarray
    ratio: np.ndarray


@dataclass(frozen=True)
class Clicks:
    """What the first step found.

    Attributes:
        appeals: Each hotel's in each period, shape (hotels, periods).
        changes: The same about each hotel's own mean.
        jumps: The chance that each jumped at the start of each period.
    """

    estimate: Estimate
    attention: Attention
    appeals: np.ndarray
    changes: np.ndarray
    jumps: np.ndarray
    price: PriceTest
    surprises: Surprises


def _priors(design: Design, layout: Layout, doubts: Mapping[str, float]) -> Priors:
    """Price and the controls are free, but for the bends of attention and those in `doubts`."""
    groups = [name if name != "price" or name in doubts else "" for name in layout.groups()]
    for name in design.controls:
        is_bend = name.endswith(tuple(places.CURVE[1:]))
        groups.append(name if name in doubts else BENDS if is_bend else "")
    return Priors(groups, design.scales(), {"history": HISTORY_DOUBT, BENDS: BEND_DOUBT, **doubts})


def _by_period(log: SearchLog, periods: Periods, values: np.ndarray) -> Column:
    return lambda rows: values[log.hotel[rows], periods.of_search[log.search[rows]]]


def _cell_sums(step: Step, periods: Periods, values: np.ndarray) -> np.ndarray:
    """Add up entries' values by hotel and period."""
    count = len(periods.days)
    cell = step.hotel * np.int64(count) + step.per_entry(periods.of_search[step.searches])
    return np.bincount(cell, values, len(step.city) * count).reshape(-1, count)


def _steady_utilities(design: Design, found: Posterior, left_out: list[str]) -> np.ndarray:
    """Give each entry's utility at its hotel's appeal over the whole log, without some controls."""
    weights = found.weights.copy()
    weights[design.places(left_out)] = 0
    return design.utilities(weights) + found.appeal.astype(np.float32)[design.step.hotel]


def _track_clicks(
    design: Design, found: Posterior, left_out: list[str], periods: Periods, usual_jumps: float
) -> Tracked:
    """Follow appeal in the list. A hotel's rivals drift too, so it takes two rounds."""
    step, utilities = design.step, _steady_utilities(design, found, left_out)
    observed = _cell_sums(step, periods, step.chosen)
    period = step.per_entry(periods.of_search[step.searches].astype(np.int8))

    def counts_beside(paths: np.ndarray) -> Counts:
        expected = step.expected(utilities + paths.astype(np.float32)[step.hotel, period])
        expected = _cell_sums(step, periods, expected) / np.exp(paths)
        return Counts(observed, expected, found.appeal, found.spread, periods.days)

    first = counts_beside(np.zeros(observed.shape))
    rates = learn_rates(first, usual_jumps)
    return track(counts_beside(track(first, rates).paths), rates)


def _surprises(design: Design, found: Posterior) -> Surprises:
    """Compare the showings that were clicked with their hotels' others."""
    step = design.step
    expected = step.expected(_steady_utilities(design, found, [DRIFT]))
    usual = group_means(step.hotel, expected, len(step.city))
    at = np.flatnonzero(step.chosen)
    return Surprises(step.hotel[at], step.chosen[at], usual[step.hotel[at]] / (expected[at] + 1e-9))


def _start(design: Design, priors: Priors) -> Posterior | None:
    """Fit a sample of a large log's clicks, so that few passes need to read them all."""
    log = design.log
    is_used = log.sample(START_ROWS) & (log.clicks > 0)
    if not 0 < 3 * is_used.sum() < len(design.step.searches):
        return None
    sample = click_step(log, is_used)
    return fit_shrunken(replace(design, step=sample).blocks, sample.city, priors, is_rough=True)


def estimate_clicks(
    log: SearchLog,
    step: Step,
    layout: Layout,
    signs: DemandSigns,
    elasticity: float | None,
    assumed_elasticity: float,
    usual_jumps: float,
) -> Clicks:
    """Fit the choice among a list's offers: first attention, and then the rest with it held.

    A hotel that declines is moved down, and one that improves raises its price. So the weights
    are fitted with each hotel's drift taken out, and the drift is then followed again.
    """
    periods = Periods.of(log.ages)
    changes = np.zeros((len(log.hotels), len(periods.days)), np.float32)
    controls = places.position_controls(log) | signs.columns
    design = Design(log, step, layout.index, controls | {DRIFT: _by_period(log, periods, changes)})
    curve, of_signs = design.places(places.CURVE), design.places([*signs.columns])
    of_site = design.places([places.USUAL_PLACE, *places.SITE_KNOWS])
    passing = [DRIFT, *signs.columns]  # left to the tracker, so that appeal holds what lasts

    doubts = {"premium": PREMIUM_DOUBT} | dict.fromkeys(signs.columns, DEMAND_DOUBT)
    priors = _priors(design, layout, doubts | dict.fromkeys(places.SITE_KNOWS, SITE_DOUBT))
    priors = priors.holding(design.places([DRIFT]), [1.0])
    first = priors if signs.can_be_tested else priors.holding(of_signs, [0.0] * len(of_signs))
    found = fit_shrunken(design.blocks, step.city, first, _start(design, first), is_rough=True)
    changes[:] = _track_clicks(design, found, passing, periods, usual_jumps).changes()
    found = fit_shrunken(design.blocks, step.city, first, found, is_rough=True)

    attention = places.judge_attention(log, *found.marginal(curve))
    price = judge_price(found, layout.price, of_signs if signs.can_be_tested else [])
    if elasticity is not None:
        price = replace(price, is_estimated=False)
    if not price.is_tested:
        doubt = UNTESTED_DOUBT * price.slope if price.is_estimated else 0.0
        priors = priors.holding(of_signs, [0.0] * len(of_signs), np.eye(len(of_signs)) * doubt**2)
    priors = priors.holding(curve, attention.weights, np.array(attention.covariance))
    priors = priors.holding(of_site, [0.0] * len(of_site))
    if not price.is_estimated:
        priors = priors.holding([layout.price], [elasticity or assumed_elasticity])
    found = fit_shrunken(design.blocks, step.city, priors, found)

    tracked = _track_clicks(design, found, passing, periods, usual_jumps)
    appeals = found.appeal[:, None] + tracked.paths
    estimate = Estimate.of(design, found, tracked)
    surprises = _surprises(design, found)
    return Clicks(estimate, attention, appeals, tracked.changes(), tracked.jumps, price, surprises)


def _booking_controls(log: SearchLog, layout: Layout, dearness: np.ndarray) -> dict[str, Column]:
    """Give what makes a search likelier to end in a booking, whichever offer it is."""
    of_search = {
        "any offer": np.ones(len(log.searches)),
        "shuffled": log.searches["random_order"].to_numpy(),
        "returning": layout.is_returning,
        "dear date": dearness,
        **{
            f"among {trait.name}": trait.values for trait in layout.traits if trait.family != "lean"
        },
    }
    return {name: by_search(log, values) for name, values in of_search.items() if values.any()}


def _shown_weights(layout: Layout, clicks: Clicks) -> np.ndarray:
    """Give the first step's weights of what a list shows, and zero for the other columns.

    A price weight that is set or assumed is that of both steps, so it is left out with the premium.
    """
    count = layout.price + 1 if clicks.price.is_estimated else layout.price - 1
    return np.where(np.arange(len(layout.index)) < count, clicks.estimate.weights, 0)


def _click_utility(design: Design, weights: np.ndarray, clicks: Clicks) -> Column:
    """Make the column of what drew travellers to the offers that they clicked."""
    log, is_offer = design.log, design.step.rows != LEAVING
    clicked, utilities = design.step.rows[is_offer], design.utilities(weights)[is_offer]
    utilities += _by_period(log, Periods.of(log.ages), clicks.appeals)(clicked)
    return lambda rows: utilities[np.searchsorted(clicked, rows)]


def _folded(found: Posterior, place: int, weights: np.ndarray) -> Posterior:
    """Add a control's weight to those of the first columns, of which it is a sum by `weights`."""
    moves = np.eye(len(found.weights))
    moves[: len(weights), place] = weights
    covariance = moves @ found.covariance @ moves.T
    return replace(found, weights=moves @ found.weights, covariance=covariance)


def estimate_bookings(
    log: SearchLog,
    step: Step,
    layout: Layout,
    signs: DemandSigns,
    clicks: Clicks,
    dearness: np.ndarray,
    usual_jumps: float,
) -> tuple[Estimate, float]:
    """Fit the choice among the offers clicked and leaving.

    A unit of its utility adds 1 − p to the log of an offer's chance p, so it is scaled by the mean
    of that over bookings. What draws a click tends to draw a booking, so this step's utility is a
    multiple of the first's, with departures that shrink. A change in the list, as from a
    renovation, may reach the page as well, and has a further weight of its own.

    Args:
        dearness: How far each search's prices lie above their hotels' usual ones.

    Returns:
        The estimate, and what a unit of appeal in the list adds at this step.
    """
    periods = Periods.of(log.ages)
    controls = _booking_controls(log, layout, dearness)
    controls |= signs.columns if clicks.price.is_tested else {}
    shown = _shown_weights(layout, clicks)
    controls[CLICK_UTILITY] = _click_utility(Design(log, step, layout.index), shown, clicks)
    controls[CLICK_CHANGE] = _by_period(log, periods, clicks.changes)
    design = Design(log, step, layout.index, controls)
    slope = -clicks.estimate.weights[layout.price]
    doubts = dict.fromkeys(signs.columns, DEMAND_DOUBT / 4) | {"price": slope / 4}
    doubts["premium"] = PREMIUM_DOUBT / 3
    doubts |= {name: 0.5 for name in controls if name.startswith(("among", "dear"))}
    doubts |= {CLICK_UTILITY: 0.5, CLICK_CHANGE: 0.5}
    priors = _priors(design, layout, doubts)
    if not clicks.price.is_estimated:
        priors = priors.holding([layout.price], [0.0])
    found = fit_shrunken(design.blocks, step.city, priors)

    expected = step.expected(_steady_utilities(design, found, [*signs.columns]))
    chances = expected / step.per_entry(np.add.reduceat(step.chosen, step.starts[:-1]))
    is_offer = step.rows != LEAVING
    scale = float(np.average(1 - chances[is_offer], weights=expected[is_offer]))

    # A booking is a yes or a no, so it varies less than a count does, by the same factor.
    observed, expected = (
        _cell_sums(step, periods, values)[: len(log.hotels)] / scale
        for values in (step.chosen, expected)
    )
    city = log.hotels["city_code"].to_numpy()
    firsts = np.flatnonzero(np.diff(city, prepend=-1))
    made, due = (np.add.reduceat(each, firsts) + USUAL_BOOKINGS for each in (observed, expected))
    expected *= (made / due)[city]
    hints = JUMPS_TOGETHER * clicks.jumps
    appeal = scale * found.appeal[: len(log.hotels)]
    counts = Counts(observed, expected, appeal, scale * found.spread, periods.days, hints)
    tracked = track(counts, learn_rates(counts, usual_jumps))
    of_utility, of_change = design.places([CLICK_UTILITY, CLICK_CHANGE])
    estimate = Estimate.of(design, _folded(found, of_utility, shown), tracked, scale)
    carried, with_change = scale * found.weights[[of_utility, of_change]]
    appeal = estimate.appeal + with_change * clicks.changes[:, -1]
    return replace(estimate, appeal=appeal), max(carried, -0.9)
