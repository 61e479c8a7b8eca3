"""Fitting the lake's searches. A large log's settled days are fitted once a week, and stored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial

import pandas as pd

from stayrank.config import Settings
from stayrank.lake import Footer, Lake, code_digest, fingerprint
from stayrank.markets import History
from stayrank.releases.choices import days_before, read_days, trusted_digests
from stayrank.schemas.tallies import TALLIED_DAYS, TALLIED_HOTELS, TallyFacts
from stayrank.searches.choices import Choices
from stayrank.searches.fit import DatedLog, Fit, choices_with, fit_days
from stayrank.searches.joining import as_in_history
from stayrank.searches.learning import Learned
from stayrank.searches.tally import Tally


def _read(
    lake: Lake, footers: Mapping[date, Footer], known: Callable[[], History], days: Sequence[date]
) -> Iterator[pd.DataFrame]:
    history = known()
    for part in read_days(lake, [footers[day] for day in reversed(days)]):
        yield as_in_history(part, history)


def _inputs(lake: Lake, settings: Settings, known: History, days: Sequence[Footer]) -> str:
    """Fingerprint what a fit to some days rests on.

    Of other sources' facts only the names count. Their values change a little every night, and each
    hotel's latest ones come with the days that follow.
    """
    rates = known.exchange_rates
    return fingerprint(
        code_digest(__name__),
        [settings.searches, settings.demand],
        trusted_digests(lake, days),
        rates[rates["date"] <= days[-1].key[0]],
        known.respellings.reset_index(),
        [[*table.columns[table.count() > 0]] for table in (known.listed, *known.features)],
    )


def _currencies(known: History, hotels: pd.DataFrame) -> str:
    """Fingerprint how these hotels' cities are spelt and priced now. A new city changes nothing."""
    cities = {*known.spellings} & {*hotels["city"].unique()}
    return fingerprint({city: known.currencies.get(city) for city in cities})


def _recall(lake: Lake, inputs: str, known: History, as_of: date) -> Fit | None:
    """Read the stored fit, if it has these inputs and knows nothing from after that date."""
    hotels, days = map(lake.read_with_footer, (TALLIED_HOTELS, TALLIED_DAYS))
    if not (hotels and days and hotels[1].fingerprint == days[1].fingerprint == inputs):
        return None
    facts = hotels[1].read(TallyFacts)
    sums = TALLIED_HOTELS.from_arrow(hotels[0])
    if facts.as_of > as_of or facts.cities != _currencies(known, sums):
        return None
    tally = Tally(sums, TALLIED_DAYS.from_arrow(days[0]), facts.automated)
    return Fit(Learned.model_validate_json(facts.learned), tally)


def _store(lake: Lake, inputs: str, known: History, as_of: date, fit: Fit) -> None:
    """Store a fit, unless a later night's is there, as during a backfill."""
    if (last := lake.footer(TALLIED_HOTELS)) and last.read(TallyFacts).as_of > as_of:
        return
    facts = TallyFacts(
        as_of=as_of,
        learned=fit.learned.model_dump_json(),
        automated=fit.tally.automated,
        cities=_currencies(known, fit.tally.hotels),
    )
    lake.write(TALLIED_DAYS, fit.tally.days, fingerprint=inputs)
    lake.write(TALLIED_HOTELS, fit.tally.hotels, fingerprint=inputs, facts=facts)


def fit_lake(lake: Lake, settings: Settings, as_of: date, known: Callable[[], History]) -> Choices:
    """Fit the searches before a date.

    Args:
        known: Gives the other sources as of that date. It is called on a cluster's workers too.
    """
    stored = days_before(lake, as_of, settings.markets.history_weeks)
    footers = {date.fromisoformat(day.key[0]): day for day in stored}
    sizes = {day: footer.rows for day, footer in footers.items()}
    log = DatedLog(sizes, partial(_read, lake, footers, known), known, as_of)
    settled, later = log.divided()
    if not later:
        return choices_with(fit_days(log, settled, settings), log, later)
    inputs = _inputs(lake, settings, known(), [footers[day] for day in settled])
    if not (fit := _recall(lake, inputs, known(), as_of)):
        fit = fit_days(log, settled, settings)
        _store(lake, inputs, known(), as_of, fit)
    return choices_with(fit, log, later)
