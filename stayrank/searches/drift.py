"""Each hotel's appeal as it is now: it wanders a little every day, and now and then it jumps.

A hotel's choices in a period are negative binomial about `expected`·exp(g), where g is its appeal's
departure from the estimate for the whole log. g lies on a grid, so the forward-backward algorithm
gives its posterior exactly. How fast it wanders, how often it jumps and how much single days differ
are those that make the log most likely. A change that shows in clicks tends to show in the bookings
after a click too, so those count as further evidence of g.

Beliefs and likelihoods have shape (grid, hotels), in which sums over the grid are quickest.
"""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
from scipy import linalg, special

GRID_STEP = 0.1
GRID = GRID_STEP * np.arange(-25, 26)[:, None]
JUMP = 1.0  # standard deviation of a jump, such as a renovation
ODD_SHARE = 0.05  # of hotels, those that start a jump away from where most do
UPHEAVAL_JUMPS, UPHEAVAL_DOUBT = 0.2, 2.5  # the chance of a jump then, and the log odds against one
ECHO_NOISE = 0.1  # the variance of what passes within a day, in those bookings
MIN_CHOICES = 4  # observed and expected together; fewer cannot show a change
SAMPLE_HOTELS, HOTELS_AT_ONCE = 300, 400
_EDGES = np.r_[0:6, 2 ** np.arange(3, 15)]  # ages: five single days, and then spans that double


@dataclass(frozen=True)
class Periods:
    """Spans of days that grow with their age, the oldest first.

    Attributes:
        of_search: Each search's period.
        days: Each period's length.
        ages: That of each period's last day.
    """

    of_search: np.ndarray
    days: np.ndarray
    ages: np.ndarray

    @classmethod
    def of(cls, ages: np.ndarray) -> "Periods":
        """Divide searches by their ages in days."""
        edges = np.r_[_EDGES[ages.max() >= _EDGES], ages.max() + 1]
        newest_first = np.searchsorted(edges, ages, "right") - 1
        return cls(len(edges) - 2 - newest_first, np.diff(edges)[::-1], edges[-2::-1])


@dataclass(frozen=True)
class Rates:
    """How appeal moves, each for one day.

    Attributes:
        wander: The variance of its steps.
        jumps: The chance of a jump.
        noise: The variance of what passes within the day.
        upheavals: The periods at whose start many hotels jump at once, as when a season turns.
    """

    wander: float
    jumps: float
    noise: float
    upheavals: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Counts:
    """Hotels' choices, shape (hotels, periods), and their appeal over the whole log.

    Attributes:
        expected: At that appeal.
        spread: Standard deviation of appeal among hotels.
        unit: What one unit of the grid, and so of a jump, adds to the log rate of these choices.
        echo: Later choices, whose log rate moves by `echo_slope` times a change in this appeal.
    """

    observed: np.ndarray
    expected: np.ndarray
    appeal: np.ndarray
    spread: float
    days: np.ndarray
    unit: float = 1.0
    echo: "Counts | None" = None
    echo_slope: float = 0.0

    def take(self, hotels: np.ndarray) -> "Counts":
        return replace(
            self,
            observed=self.observed[hotels],
            expected=self.expected[hotels],
            appeal=self.appeal[hotels],
            echo=self.echo and self.echo.take(hotels),
        )

    @property
    def steady_variance(self) -> np.ndarray:
        """That of each appeal, if it never changed."""
        return 1 / (self.expected.sum(axis=1) + self.spread**-2)


@dataclass(frozen=True)
class Tracked:
    """Hotels' appeals through time.

    Attributes:
        paths: The departure from the appeal over the whole log, shape (hotels, periods).
        appeal: That which gives the next day's expected choices, log E exp(appeal + g). So a hotel
            that may have improved counts for what it would bring. It is measured from that of a
            hotel of which nothing is known.
        variance: Of the appeal on the next day.
    """

    counts: Counts
    paths: np.ndarray
    appeal: np.ndarray
    variance: np.ndarray

    def stretched(self, factors: np.ndarray) -> "Tracked":
        """Multiply each hotel's departures from its appeal over the whole log."""
        appeal = self.counts.appeal + factors * (self.appeal - self.counts.appeal)
        return replace(self, paths=factors[:, None] * self.paths, appeal=appeal)

    def changes(self) -> np.ndarray:
        """Give the paths about each hotel's mean over days.

        A mean over choices would hide the rise of a hotel that had few of them before it.
        """
        return self.paths - np.average(self.paths, axis=1, weights=self.counts.days)[:, None]


def normal_density(values: np.ndarray, spread: float) -> np.ndarray:
    """Give the density about zero, but for a constant factor."""
    return np.exp(-0.5 * (values / spread) ** 2) / spread


@cache
def _leap() -> np.ndarray:
    """Give the chance that a jump ends at each point of the grid, by row, from each, by column."""
    chances = normal_density(GRID - GRID.T, JUMP)
    return chances / chances.sum(axis=0)


@lru_cache(256)
def _walk(variance: float) -> np.ndarray:
    """Give the same for wandering, as small steps to either neighbour. It is symmetric."""
    steps = np.eye(len(GRID), k=1) + np.eye(len(GRID), k=-1)
    rates = (steps - np.diag(steps.sum(axis=1))) / (2 * GRID_STEP**2)
    return linalg.expm(variance * rates).clip(0)


def _ways(days: np.ndarray, rates: Rates) -> list[np.ndarray]:
    """Give the same for all that may happen on the way into each period, and into the next day."""
    ways = []
    for period in range(len(days) + 1):
        span = days[max(period - 1, 0) : period + 1].mean()
        chance = -np.expm1(-rates.jumps * span)
        if period in rates.upheavals:
            chance += (1 - chance) * UPHEAVAL_JUMPS
        ways.append((1 - chance) * _walk(rates.wander * span) + chance * _leap())
    return ways


def _log_likelihood(counts: Counts, period: int, noise: float, moves: np.ndarray) -> np.ndarray:
    """Give that of a period's choices, if their log rate moves by each of some amounts."""
    observed, size = counts.observed[:, period].copy(), counts.days[period] / noise
    ways = special.gammaln(observed + size) - special.gammaln(size) - observed * np.log(size)
    rates = counts.expected[:, period] / size * np.exp(moves)
    return ways + observed * moves - (observed + size) * np.log1p(rates)


def _likelihoods(counts: Counts, noise: float) -> tuple[list[np.ndarray], float]:
    """Give each period's likelihoods, which peak at 1, and the log of all that divided them."""
    likelihoods, divided = [], 0.0
    for period in range(len(counts.days)):
        logs = _log_likelihood(counts, period, noise, counts.unit * GRID)
        if counts.echo:
            logs += _log_likelihood(counts.echo, period, ECHO_NOISE, counts.echo_slope * GRID)
        peaks = logs.max(axis=0)
        likelihoods.append(np.exp(logs - peaks))
        divided += peaks.sum()
    return likelihoods, divided


def _filter(
    counts: Counts, likelihoods: list[np.ndarray], ways: list[np.ndarray]
) -> tuple[list[np.ndarray], float]:
    """Give beliefs after each period, and the log likelihood. A new hotel starts from the prior."""
    appeal = counts.appeal / counts.unit + GRID
    spread = max(counts.spread / counts.unit, GRID_STEP / 2)
    prior = (1 - ODD_SHARE) * normal_density(appeal, spread)
    prior += ODD_SHARE * normal_density(appeal, np.hypot(spread, JUMP))
    prior /= prior.sum(axis=0)
    is_new = np.cumsum(counts.expected, axis=1) == 0
    beliefs, belief, total = [], prior, 0.0
    for period, likelihood in enumerate(likelihoods):
        if period:
            belief = ways[period] @ belief
            belief[:, is_new[:, period - 1]] = prior[:, is_new[:, period - 1]]
        belief = belief * likelihood
        evidence = belief.sum(axis=0)
        belief /= evidence
        beliefs.append(belief)
        total += np.log(evidence).sum()
    return beliefs, total


def learn_rates(counts: Counts, usual_jumps: float) -> Rates:
    """Choose the rates that best explain the busiest hotels, one rate at a time.

    Args:
        usual_jumps: The chance of a jump that holds until the log shows another.
    """
    busiest = counts.take(np.argsort(-counts.expected.sum(axis=1), kind="stable")[:SAMPLE_HOTELS])
    likelihoods = cache(lambda noise: _likelihoods(busiest, noise))

    @cache
    def support(rates: Rates) -> float:
        scaled, constant = likelihoods(rates.noise)
        doubt = np.log(rates.jumps / usual_jumps) ** 2 / 4 + 100 * rates.wander + 10 * rates.noise
        doubt += UPHEAVAL_DOUBT * len(rates.upheavals)
        return _filter(busiest, scaled, _ways(counts.days, rates))[1] + constant - doubt

    options = {
        "noise": 0.001 * 3.0 ** np.arange(6),
        "wander": 0.00002 * 3.0 ** np.arange(7),
        "jumps": usual_jumps * 3.0 ** np.arange(-3, 3),
    }
    best = Rates(wander=options["wander"][0], jumps=usual_jumps, noise=options["noise"][0])
    for _ in range(2):
        for name, values in options.items():
            best = max((replace(best, **{name: value}) for value in values), key=support)
        periods = range(1, len(counts.days))
        others = (replace(best, upheavals=best.upheavals | {period}) for period in periods)
        best = max([best, *others], key=support)
    return best


def _paths(
    counts: Counts, likelihoods: list[np.ndarray], beliefs: list[np.ndarray], ways: list[np.ndarray]
) -> np.ndarray:
    """Give hotels' paths as all periods show them."""
    paths = np.zeros(counts.observed.shape)
    later = np.ones_like(beliefs[-1])  # the likelihood of the periods to come
    for period in reversed(range(len(beliefs))):
        belief = beliefs[period] * later
        evidence = belief.sum(axis=0)
        paths[:, period] = counts.unit * GRID.T @ belief / evidence
        later = ways[period].T @ (later * likelihoods[period] / evidence)
    return paths


def track(counts: Counts, rates: Rates, *, looks_back: bool = True) -> Tracked:
    """Follow each hotel's appeal through the periods.

    Args:
        looks_back: Whether to work out the `paths`, which are otherwise zero.
    """
    paths = np.zeros(counts.observed.shape)
    appeal, variance = counts.appeal.copy(), counts.steady_variance
    followed = np.flatnonzero((counts.observed + counts.expected).sum(axis=1) >= MIN_CHOICES)
    grid, step = counts.unit * GRID.ravel(), counts.unit * GRID_STEP
    ways = _ways(counts.days, rates)
    for first in range(0, len(followed), HOTELS_AT_ONCE):
        hotels = followed[first : first + HOTELS_AT_ONCE]
        own = counts.take(hotels)
        likelihoods = _likelihoods(own, rates.noise)[0]
        beliefs = _filter(own, likelihoods, ways)[0]
        if looks_back:
            paths[hotels] = _paths(own, likelihoods, beliefs, ways)
        next_day = ways[-1] @ beliefs[-1]
        variance[hotels] = grid**2 @ next_day - (grid @ next_day) ** 2 + step**2 / 12
        appeal[hotels] += np.log(np.exp(grid) @ next_day) - counts.spread**2 / 2
    return Tracked(counts, paths, appeal, variance)
