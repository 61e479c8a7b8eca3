"""Fitting a log of any size: tastes from one part of it, and appeals from sums over all parts.

Parts are runs of days, and each is summed by itself. So memory does not grow with the log, a
cluster can share the work, and a night can start from the sums of an earlier one.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import pandas as pd

from stayrank.config import Settings
from stayrank.markets import History
from stayrank.progress import counted
from stayrank.searches import joining
from stayrank.searches.automated import without_automated
from stayrank.searches.choices import Choices
from stayrank.searches.hotels import appraise
from stayrank.searches.kinds import Kind
from stayrank.searches.learning import Learned, learn
from stayrank.searches.log import NoClicks, SearchLog, gather
from stayrank.searches.prices import hotel_prices
from stayrank.searches.tally import Tally, tally
from stayrank.spreading import spread

PART_ROWS = 2_000_000  # more would hardly narrow the intervals of tastes
SETTLING_DAYS = 7  # before a week's Monday, since late bookings still change those
MIN_SETTLED_ROWS, MIN_SETTLED_SHARE = 500_000, 0.75


@dataclass(frozen=True)
class DatedLog:
    """A log that can be read by days.

    Attributes:
        sizes: The rows of each day before `as_of`.
        read: Gives some days' rows, as frames of whole searches with the latest first.
        known: Gives the other sources, if there are any.
    """

    sizes: Mapping[date, int]
    read: Callable[[Sequence[date]], Iterable[pd.DataFrame]]
    known: Callable[[], History | None]
    as_of: date

    def parts(self, days: Iterable[date]) -> list[list[date]]:
        """Cut days into runs that just reach `PART_ROWS` rows. Only the earliest may be short."""
        parts: list[list[date]] = []
        room = 0
        for day in sorted(days, reverse=True):
            if room <= 0:
                parts, room = [[], *parts], PART_ROWS
            parts[0].insert(0, day)
            room -= self.sizes[day]
        return parts

    def divided(self) -> tuple[list[date], list[date]]:
        """Give the days whose fit serves all of this week's nights, and the days after them.

        A log that is small or young is all in the first, so that every night fits it anew.
        """
        until = self.as_of - timedelta(days=self.as_of.weekday() + SETTLING_DAYS)
        days = sorted(self.sizes)
        settled = [day for day in days if day < until]
        least = max(MIN_SETTLED_ROWS, MIN_SETTLED_SHARE * sum(self.sizes.values()))
        if sum(self.sizes[day] for day in settled) < least:
            return days, []
        return settled, days[len(settled) :]

    def gathered(self, days: Sequence[date], kinds: dict[str, Kind] | None = None) -> SearchLog:
        known = self.known()
        describe = partial(joining.describe_profiles, known=known) if known else None
        return without_automated(gather(self.read(days), self.as_of, describe, kinds))


@dataclass(frozen=True)
class Fit:
    """Tastes, and the tally under them of some days."""

    learned: Learned
    tally: Tally


def _tally_part(
    log: DatedLog, learned: Learned, strengths: pd.DataFrame, end: date, days: Sequence[date]
) -> Tally | None:
    try:
        part = log.gathered(days, learned.kinds)
    except NoClicks:
        return None
    return tally(part, hotel_prices(part), learned, strengths, end)


def _tallies(log: DatedLog, fit: Fit, parts: list[list[date]], end: date) -> Iterable[Tally]:
    """Sum parts under a fit. One without a click says nothing of appeal."""
    work = partial(_tally_part, log, fit.learned, fit.tally.strengths, end)
    return filter(None, spread(work, counted(parts, "parts of the log")))


def _fit_part(log: DatedLog, days: Sequence[date], settings: Settings) -> Fit:
    part = log.gathered(days)
    prices = hotel_prices(part)
    learned, strengths = learn(part, prices, settings)
    return Fit(learned, tally(part, prices, learned, strengths, end=learned.days[1]))


def fit_days(log: DatedLog, days: Sequence[date], settings: Settings) -> Fit:
    """Learn tastes from the latest part of these days, and sum all of them."""
    *earlier, latest = log.parts(days) or [[]]
    fit = _fit_part(log, latest, settings)
    total = fit.tally
    for before in _tallies(log, fit, earlier[::-1], end=fit.learned.days[1]):
        total = before + total
    return Fit(fit.learned, total)


def choices_with(fit: Fit, log: DatedLog, later: Sequence[date]) -> Choices:
    """Add later days to a fit, and give the model with its hotels."""
    total = sum(_tallies(log, fit, log.parts(later), end=max(log.sizes)), fit.tally)
    choices, known = appraise(fit.learned, total), log.known()
    return joining.with_listed_hotels(choices, known) if known else choices


def fit_choices(
    searches: pd.DataFrame, settings: Settings, known: History | None = None
) -> Choices:
    """Fit the choice model to one frame of the `searches` table, as a night would.

    Args:
        known: The other sources, as of the day after the searches or later.
    """
    day = searches["searched_at"].dt.tz_localize(None).dt.normalize()
    sizes = {when.date(): size for when, size in day.value_counts().items()}
    as_of = (known and known.as_of) or max(sizes, default=date.today()) + timedelta(days=1)
    log = DatedLog(
        sizes,
        read=lambda days: [searches[day.isin(pd.to_datetime([*days]))]],
        known=lambda: known,
        as_of=as_of,
    )
    settled, later = log.divided()
    return choices_with(fit_days(log, settled, settings), log, later)
