"""Estimating the weights of the two steps, each with its share of the published utility."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from stayrank.model.tastes import Attention
from stayrank.searches import attention as places
from stayrank.searches.appeals import follow, steady_counts
from stayrank.searches.demand_signs import DemandSigns, PriceTest, judge_price
from stayrank.searches.design import Column, Design, by_search
from stayrank.searches.drift import Periods
from stayrank.searches.form import LEAN
from stayrank.searches.layout import Layout
from stayrank.searches.log import SearchLog
from stayrank.searches.shrinkage import Posterior, Priors, fit_shrunken
from stayrank.searches.steps import LEAVING, booking_step, click_step

DRIFT, CLICK_UTILITY, CLICK_CHANGE = "drift", "utility in the list", "change in the list"
UNTESTED_DOUBT = 0.3  # of the price weight, what demand may hide where the log cannot tell
DEMAND_DOUBT = 2.0  # of the weight of a sign of demand, until the log shows it
SITE_DOUBT = 0.15  # by how much ranked lists may overstate the slope of attention, likewise
BENDS, BEND_DOUBT = "bends of attention", 0.4
HISTORY_DOUBT, PREMIUM_DOUBT = 0.7, 1.0
START_ROWS = 200_000
# A price moves both steps, and what only a hotel's page shows moves just the second. To be worth
# as much in money as what a list shows, it counts this many times its effect on that step.
PAGE_WORTH = 1.5
USUAL_WITH_CHANGE = 0.8  # of a change in the list, what reaches the page until the log shows it
MOST_WITH_CHANGE = 2.0  # it is overstated while a change has hardly shown in the list yet


class StepWeights(BaseModel, frozen=True):
    """The utility of one step, as far as it is needed to count what each hotel is due.

    Attributes:
        weights: Of the form's columns.
        controls: By name, the weights of those that describe a showing and not the hotel.
        spread: Standard deviation of the appeal of a hotel that nobody has seen.
        scale: What a unit of this utility adds to the log chance of a booking.
        carried: What a unit of appeal in the list adds to this step's utility.
        with_change: What a unit of change in that appeal adds beyond that. It is never negative,
            or one hotel's false clicks could turn every renovation into a loss.
        on_page: The part of the terms' weights that the list does not explain.
    """

    weights: list[float]
    controls: dict[str, float]
    spread: float
    scale: float = 1.0
    carried: float = 0.0
    with_change: float = 0.0
    on_page: list[float] = []

    @property
    def published(self) -> np.ndarray:
        """What this step adds to the weights of the published utility."""
        weights = np.array(self.weights)
        weights[: len(self.on_page)] += (PAGE_WORTH - 1) * np.array(self.on_page)
        return self.scale * weights

    @classmethod
    def of(cls, design: Design, found: Posterior, kept: Mapping[str, Column]) -> "StepWeights":
        """Take a posterior's weights of the index, and of those controls."""
        controls = dict(zip(kept, found.weights[design.places([*kept])].tolist(), strict=True))
        weights = found.weights[: len(design.index)].tolist()
        return cls(weights=weights, controls=controls, spread=found.spread)

    def without(self, place: int) -> "StepWeights":
        """Set one of the weights to zero."""
        weights = [0.0 if n == place else weight for n, weight in enumerate(self.weights)]
        return self.model_copy(update={"weights": weights})

    def count(self, design: Design, appeal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each entry's expected choices, and those due if its hotel had no appeal.

        Args:
            appeal: Each hotel's, which decides how strong a rival it is.
        """
        weights = [*self.weights, *(self.controls.get(name, 0.0) for name in design.controls)]
        own = np.r_[appeal, np.zeros(len(design.step.city) - len(appeal))][design.step.hotel]
        expected = design.step.expected(design.utilities(np.array(weights)) + own)
        return expected, expected * np.exp(-self.scale * own)


@dataclass(frozen=True)
class Estimate:
    """What one step found.

    Attributes:
        covariance: Of the step's `published` weights.
        appeal: Each hotel's over the whole log.
    """

    step: StepWeights
    covariance: np.ndarray
    appeal: np.ndarray


@dataclass(frozen=True)
class Clicks(Estimate):
    """What the first step found. `changes` in appeal have shape (hotels, periods)."""

    changes: np.ndarray
    attention: Attention
    price: PriceTest


def _priors(design: Design, layout: Layout, doubts: Mapping[str, float]) -> Priors:
    """Price and the controls are free, but for the bends of attention and those in `doubts`."""
    groups = [name if name != "price" or name in doubts else "" for name in layout.form.groups()]
    for name in design.controls:
        groups.append(name if name in doubts else BENDS if places.is_bend(name) else "")
    return Priors(groups, design.scales(), {"history": HISTORY_DOUBT, BENDS: BEND_DOUBT, **doubts})


def _by_period(log: SearchLog, values: np.ndarray) -> Column:
    period = Periods.of(log.ages).of_search
    return lambda rows: values[log.hotel[rows], period[log.search[rows]]]


def _changes(design: Design, weights: StepWeights, appeal: np.ndarray, jumps: float) -> np.ndarray:
    """Follow appeal in the list, about each hotel's own mean."""
    step, periods = design.step, Periods.of(design.log.ages)
    observed, due = (
        step.by_hotel_and_period(values, periods)
        for values in (step.chosen, weights.count(design, appeal)[1])
    )
    counts = steady_counts(observed, due, step.city, weights.spread, periods.days)
    return follow(counts, jumps).changes()


def _start(design: Design, priors: Priors) -> Posterior | None:
    """Fit a sample of a large log's clicks, so that few passes need to read them all."""
    log = design.log
    is_used = log.sample(START_ROWS) & (log.clicks > 0)
    if not 0 < 3 * is_used.sum() < len(design.step.searches):
        return None
    sample = click_step(log, is_used)
    return fit_shrunken(
        replace(design, step=sample).blocks, len(sample.city), priors, is_rough=True
    )


def estimate_clicks(
    layout: Layout,
    signs: DemandSigns,
    elasticity: float | None,
    assumed_elasticity: float,
    usual_jumps: float,
) -> Clicks:
    """Fit the choice among a list's offers: first attention, and then the rest with it held.

    A hotel that declines is moved down, and one that improves raises its price. So the weights
    are fitted with each hotel's drift taken out.
    """
    log, price_place = layout.log, layout.form.price
    step, of_position = click_step(log, log.clicks > 0), places.position_controls(layout)
    changes = np.zeros((len(log.hotels), len(Periods.of(log.ages).days)), np.float32)
    lasting = of_position | places.site_controls(log)
    passing = signs.columns | {DRIFT: _by_period(log, changes)}
    design = Design(log, step, layout.index, lasting | passing)
    curve, of_signs = design.places(places.CURVE), design.places([*signs.columns])
    of_site = design.places([places.USUAL_PLACE, *places.SITE_KNOWS])

    doubts = {"premium": PREMIUM_DOUBT} | dict.fromkeys(signs.columns, DEMAND_DOUBT)
    priors = _priors(design, layout, doubts | dict.fromkeys(places.SITE_KNOWS, SITE_DOUBT))
    priors = priors.holding(design.places([DRIFT]), [1.0])
    first = priors if signs.can_be_tested else priors.holding(of_signs, [0.0] * len(of_signs))
    found = fit_shrunken(design.blocks, len(step.city), first, _start(design, first), is_rough=True)
    changes[:] = _changes(design, StepWeights.of(design, found, lasting), found.appeal, usual_jumps)
    found = fit_shrunken(design.blocks, len(step.city), first, found, is_rough=True)

    both_curves = design.places([*places.CURVE, *places.SITE_KNOWS])
    attention = places.judge_attention(log, *found.marginal(both_curves))
    price = judge_price(found, price_place, of_signs if signs.can_be_tested else [])
    if elasticity is not None:
        price = replace(price, is_estimated=False)
    if not price.is_tested:
        doubt = UNTESTED_DOUBT * price.slope if price.is_estimated else 0.0
        priors = priors.holding(of_signs, [0.0] * len(of_signs), np.eye(len(of_signs)) * doubt**2)
    priors = priors.holding(curve, attention.weights, np.array(attention.covariance))
    priors = priors.holding(of_site, [0.0] * len(of_site))
    if not price.is_estimated:
        priors = priors.holding([price_place], [elasticity or assumed_elasticity])
    found = fit_shrunken(design.blocks, len(step.city), priors, found)
    covariance = found.marginal(range(len(layout.index)))[1]
    weights = StepWeights.of(design, found, of_position)
    return Clicks(weights, covariance, found.appeal, changes, attention, price)


def booking_controls(layout: Layout) -> dict[str, Column]:
    """Give what makes a search likelier to end in a booking, whichever offer it is."""
    log, traits = layout.log, zip(layout.form.traits, layout.index.traits.T, strict=True)
    of_search = {
        "any offer": np.ones(len(log.searches)),
        "shuffled": log.searches["random_order"].to_numpy(),
        "dear date": layout.dearness,
        **{f"among {trait.name}": values for trait, values in traits if trait.family != LEAN},
    }
    return {name: by_search(log, values) for name, values in of_search.items() if values.any()}


def _shown_weights(layout: Layout, clicks: Clicks) -> np.ndarray:
    """Give the first step's weights of what a list shows, and zero for the other columns.

    A price weight that is set or assumed is that of both steps, so it is left out with the premium.
    """
    count = layout.form.price + 1 if clicks.price.is_estimated else layout.form.premium
    return np.where(np.arange(len(layout.index)) < count, clicks.step.weights, 0)


def _click_utility(design: Design, weights: np.ndarray, clicks: Clicks) -> Column:
    """Make the column of what drew travellers to the offers that they clicked."""
    is_offer = design.step.rows != LEAVING
    clicked, utilities = design.step.rows[is_offer], design.utilities(weights)[is_offer]
    utilities += _by_period(design.log, clicks.appeal[:, None] + clicks.changes)(clicked)
    return lambda rows: utilities[np.searchsorted(clicked, rows)]


def estimate_bookings(layout: Layout, signs: DemandSigns, clicks: Clicks) -> Estimate:
    """Fit the choice among the offers clicked and leaving.

    A unit of its utility adds 1 − p to the log of an offer's chance p, so it is scaled by the mean
    of that over bookings. What draws a click tends to draw a booking, so this step's utility is a
    multiple of the first's, with departures that shrink. A change in the list, as from a
    renovation, may reach the page as well, and has a further weight of its own.
    """
    log, price_place, of_search = layout.log, layout.form.price, booking_controls(layout)
    step, shown = booking_step(log), _shown_weights(layout, clicks)
    controls = of_search | (signs.columns if clicks.price.is_tested else {})
    controls[CLICK_UTILITY] = _click_utility(Design(log, step, layout.index), shown, clicks)
    controls[CLICK_CHANGE] = _by_period(log, clicks.changes)
    design = Design(log, step, layout.index, controls)
    doubts = dict.fromkeys(signs.columns, DEMAND_DOUBT / 4)
    doubts |= {"price": -clicks.step.weights[price_place] / 4, "premium": PREMIUM_DOUBT / 3}
    doubts |= {name: 0.5 for name in controls if name.startswith(("among", "dear"))}
    doubts |= {CLICK_UTILITY: 0.5, CLICK_CHANGE: 0.5}
    priors = _priors(design, layout, doubts)
    if not clicks.price.is_estimated:
        priors = priors.holding([price_place], [0.0])
    found = fit_shrunken(design.blocks, len(step.city), priors)

    expected = step.expected(design.utilities(found.weights) + found.appeal[step.hotel])
    is_offer = step.rows != LEAVING
    scale = float(np.average(1 - step.chances(expected)[is_offer], weights=expected[is_offer]))
    of_utility, of_change = design.places([CLICK_UTILITY, CLICK_CHANGE])
    carried = max(found.weights[of_utility], -0.9 / scale)
    unshown = found.covariance[of_change, of_change] / found.variances[of_change]
    with_change = found.weights[of_change] + unshown * USUAL_WITH_CHANGE
    # The click's utility is a sum of the first columns, so its weight passes to theirs.
    moves = np.eye(len(layout.index), len(design))
    moves[:, of_utility] = shown
    fitted = {
        "weights": (moves @ found.weights).tolist(),
        "on_page": found.weights[:price_place].tolist(),
        "scale": scale,
        "carried": carried,
        "with_change": np.clip(with_change, 0, MOST_WITH_CHANGE),
    }
    moves[:, :price_place] *= PAGE_WORTH
    return Estimate(
        StepWeights.of(design, found, of_search).model_copy(update=fitted),
        scale**2 * moves @ found.covariance @ moves.T,
        found.appeal[: len(log.hotels)] + carried * clicks.appeal,
    )
