"""The searches to evaluate, read a day at a time from the lake, or else from their source."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.evaluation.searches import sampling
from stayrank.evaluation.searches.experiments import COLUMNS
from stayrank.evaluation.searches.folds import Log
from stayrank.identity import city_names
from stayrank.lake import Footer, Lake, code_digest, fingerprint
from stayrank.markets import History, join_history
from stayrank.progress import counted
from stayrank.ranking.hotels import find_city
from stayrank.releases.choices import days_before, read_days, trusted_digests
from stayrank.schemas.searches import SEARCHES
from stayrank.searches.joining import as_in_history
from stayrank.sources.searches import SEARCHES_SOURCE
from stayrank.spreading import spread
from stayrank.weeks import monday_of, week_named, week_of


def _day_after(day: Footer) -> date:
    return date.fromisoformat(day.key[0]) + timedelta(days=1)


def search_days(lake: Lake, settings: Settings, before: date = date.max) -> list[Footer]:
    """List the days that a model would learn from, up to the last with searches before a date."""
    days = [day for day in lake.footers(SEARCHES) if day.rows and day.key[0] < str(before)]
    days = days and days_before(lake, _day_after(days[-1]), settings.markets.history_weeks)
    return [day for day in days if day.rows]


def evidence_fingerprint(lake: Lake, settings: Settings, days: Sequence[Footer]) -> str:
    """Fingerprint an evaluation of searches, leaving out the days of a week that has not ended."""
    monday = monday_of(week_of(_day_after(days[-1])))
    ended = trusted_digests(lake, [day for day in days if day.key[0] < str(monday)] or days)
    code = code_digest("stayrank.evaluation.searches.evidence", "stayrank.evaluation.contributions")
    chosen = settings.demand, settings.searches, settings.ranking.commission_weight
    return fingerprint(code, chosen, ended)


def _city_rows(lake: Lake, day: Footer) -> pd.Series:
    return lake.read(SEARCHES, *day.key, columns=["city"])["city"].value_counts()


def _sample_of(lake: Lake, shares: pd.Series, day: Footer) -> pd.DataFrame:
    (rows,) = read_days(lake, [day], cities=city_names(shares.index))
    return sampling.sampled(rows, shares)


@dataclass(frozen=True)
class Searches:
    """Some `days` of a lake's searches or, before any run, the `unstored` rows of their source.

    Attributes:
        cities: Those to keep. By default all.
    """

    lake: Lake
    days: Sequence[Footer]
    history: History | None
    unstored: pd.DataFrame | None = None
    cities: Sequence[str] = ()

    def _by_day(self, read: Callable[[Footer], pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(spread(read, counted(self.days, "days")))

    def _is_wanted(self, cities: pd.Series) -> pd.Series:
        return city_names(self.cities).respell(cities).notna() | (not self.cities)

    def city_rows(self) -> pd.Series:
        """Count each city's rows."""
        if self.unstored is None:
            counts = self._by_day(partial(_city_rows, self.lake)).groupby(level=0).sum()
        else:
            counts = self.unstored["city"].value_counts()
        return counts[self._is_wanted(counts.index.to_series())]

    def _in_city_currencies(self, rows: pd.DataFrame) -> pd.DataFrame:
        if not self.history:
            return rows
        rows = as_in_history(rows, self.history)
        currencies = rows["city"].map(self.history.currencies).astype("str")
        return rows.assign(currency=currencies.fillna(rows["currency"]))

    def _log(self, shares: pd.Series, sample: str = "") -> Log:
        if self.unstored is None:
            rows = self._by_day(partial(_sample_of, self.lake, shares))
        else:
            rows = sampling.sampled(self.unstored, shares)
        return Log.of(self._in_city_currencies(rows.reset_index(drop=True)), self.history, sample)

    def sample(self) -> Log:
        """Read all the searches, or a fair sample if they are too many."""
        counts = self.city_rows()
        if counts.sum() <= sampling.MAX_ROWS:
            return self._log(pd.Series(1.0, counts.index))
        shares = sampling.shares_kept(counts)
        sample = (
            f"All are from a fair sample of {sampling.MAX_ROWS / counts.sum():.1%} of the log's "
            f"visitors, in {len(shares):,} of its {len(counts):,} cities."
        )
        return self._log(shares, sample)

    def by_cities(self) -> Iterator[Log]:
        """Read all the searches, as many whole cities at a time as a sample has rows."""
        counts = self.city_rows()
        for _, own in counts.groupby((counts.sum() - counts.cumsum()) // sampling.MAX_ROWS):
            yield self._log(pd.Series(1.0, own.index))

    def tested(self) -> Iterator[pd.DataFrame]:
        """Read what the read-out of a test needs, of those days on which some search has an arm.

        Days that the checks set aside count too, since a broken arm may be what made them odd.
        """
        if self.unstored is not None:
            yield self.unstored[self._is_wanted(self.unstored["city"])]
        for day in self.days:
            arms = self.lake.read_arrow(SEARCHES, *day.key, columns=["variant"])["variant"]
            if arms.null_count < day.rows:
                columns = [*COLUMNS, "hotel_id", "usual_price"]
                rows = self.lake.read(SEARCHES, *day.key, columns=columns)
                yield self._in_city_currencies(rows[self._is_wanted(rows["city"])])


def searches_to_evaluate(
    settings: Settings, first: str | None, last: str | None, cities: Sequence[str]
) -> Searches:
    """Open the searches of some weeks and cities: as the last run read them, or else the source."""
    assert settings.sources.searches
    start = monday_of(week_named(first)) if first else date.min
    end = monday_of(week_named(last)) + timedelta(weeks=1) if last else date.max
    if (lake := Lake(settings.lake)).footers(SEARCHES):
        days = [day for day in search_days(lake, settings, end) if str(start) <= day.key[0]]
        searches, count = Searches(lake, days, join_history(lake.read)), len(days)
    else:
        reading = SEARCHES_SOURCE.read(settings.sources.searches)
        reading.require_enough(settings.sources.searches, "sources.searches")
        rows = SEARCHES.conform(reading.rows)
        rows = rows[rows["searched_at"].dt.date.between(start, end, "left")]
        searches, count = Searches(lake, [], None, rows), len(rows)
    if not count:
        raise InputError("There are no searches in those weeks.", "Choose other weeks.")
    known = {*searches.city_rows().index} if cities else set()
    return replace(searches, cities=[find_city(city, known) for city in cities])
