"""Breaking one source of a clean site at a time, and seeing what would be served."""

import warnings
from datetime import date, timedelta
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

import stayrank
from benchmarks.checks_breaks import Break
from benchmarks.checks_nights import days_of
from benchmarks.checks_site import ATTRIBUTES, Tables, day, exports, market, profiles_of, typed
from stayrank.checks.findings import Finding, by_fault, describe
from stayrank.checks.judging import city_to_hold, judge, may_fail
from stayrank.checks.profiles import profile
from stayrank.checks.readings import Readings
from stayrank.checks.rejected import with_rejects
from stayrank.checks.rhythm import LEAST_NIGHTS, allowed_age, judge_age
from stayrank.checks.screening import Screen
from stayrank.checks.setting_aside import spans_to_set_aside
from stayrank.checks.sources import (
    EVIDENCE,
    NOWHERE,
    SOURCES,
    day_number,
    day_of,
    row_cities,
    with_homes,
)
from stayrank.config import Settings
from stayrank.crawl.table import REVIEWS_SOURCE
from stayrank.demand.fit import fit_demand
from stayrank.errors import StayrankError
from stayrank.library import Fitted
from stayrank.markets.versions import note_changes, with_recalled
from stayrank.releases.checks import compare_tastes
from stayrank.releases.trial import compare_scores
from stayrank.schemas.sources import HOTEL_CHANGES
from stayrank.sources.trade import READERS

DAYS, WEEKS, FOR_GOOD = 35, 10, 14
TRIED = day(DAYS - 8), day(DAYS - 1)  # the live model's last week
OF_LOG = ("searches", "bookings", "hotels", "rates")
SPANS = ("for a day", "for good", "from the start")
LEAST_NOISE = [0, 0.05, 0.05, 0.1]  # as `distance` gives it
_SAME = {"lead_days": "check_in", "nights": "check_out", "week": "rows"}
SETTINGS = Settings.model_validate(
    {
        "sources": {name: {"path": "frame"} for name in [*READERS, "reviews"]}
        | {"searches": {"path": "frame", "attributes": ATTRIBUTES}}
        | {"hotels": {"path": "frame", "attributes": ["beach", "area"]}}
    }
)
MOST_REJECTED = SETTINGS.sources.bookings.max_rejected_share


def daily_events(cells: pd.DataFrame) -> dict[date, int]:
    """Count a profile's events on each day."""
    events = cells[cells["city"] != NOWHERE].groupby("day")["events"].sum()
    return dict(zip(events.index.date, events, strict=True))


def findings(sources: dict[str, Readings], as_of) -> list[Finding]:
    """Give the findings of a night, on a site whose exports have so far come every morning."""
    found = judge(sources, SETTINGS.checks)
    for name, own in sources.items():
        ages = [1] * LEAST_NIGHTS * SOURCES[name].is_regular
        max_age = allowed_age(SETTINGS.checks.max_input_age_days, ages)
        found += judge_age(SOURCES[name], daily_events(own.current), as_of, max_age)
    return found


def read(name: str, rows: pd.DataFrame, hotels: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read an export as a night would, and give its rejects too.

    No user exports `location`. A stage makes it with one row for each hotel, known or not.
    """
    if name == "location":
        known = hotels[["hotel_id"]].merge(rows.drop_duplicates("hotel_id"), how="left")
        return typed(name, known), pd.DataFrame()
    source = getattr(SETTINGS.sources, name)
    homes = {"hotels": hotels} if name in EVIDENCE else {}
    reading = READERS.get(name, REVIEWS_SOURCE.read)(source, rows, **homes)
    reading.require_enough(source, f"sources.{name}")
    return typed(name, reading.rows), reading.rejects


def fit(tables: Tables, as_of, live: Fitted | None = None) -> Fitted:
    """Fit the tables as a night would, which starts from the `live` model of bookings.

    Location, and reviews' number and mean rating, enter as attributes.
    """
    tables, hotels = dict(tables), tables.get("hotels", pd.DataFrame())
    if "reviews" in tables:
        ratings = tables.pop("reviews").groupby("hotel_id")["rating"]
        places = tables.pop("location").drop_duplicates("hotel_id").set_index("hotel_id")
        hotels = hotels.join(places[["beach", "downtown", "crime_rate"]], on="hotel_id")
        tables["hotels"] = hotels = hotels.assign(
            guest_rating=hotels["hotel_id"].map(ratings.mean()),
            log_reviews=np.log1p(hotels["hotel_id"].map(ratings.size()).fillna(0)),
        )
    names = ["beach", "area", "downtown", "crime_rate", "guest_rating", "log_reviews"]
    of_hotels = [name for name in names if name in hotels and hotels[name].count()]
    sources = {"searches": {"attributes": ATTRIBUTES}, "hotels": {"attributes": of_hotels}}
    settings = {"sources": sources, "demand": {"model": "logit"}}
    nightly = partial(fit_demand, previous=live and live.model)
    with warnings.catch_warnings(action="ignore"), patch("stayrank.library.fit_demand", nightly):
        return stayrank.fit(**tables, settings=settings, as_of=as_of)


def utility(fitted: Fitted, rows: pd.DataFrame) -> pd.Series:
    """Score each row of a log."""
    with warnings.catch_warnings(action="ignore"):
        scored = fitted.score(rows).set_index(["search_id", "hotel_id"])["utility"]
    return rows.join(scored, on=["search_id", "hotel_id"])["utility"]


def distance(ours: Fitted, theirs: Fitted, cities: list[str]) -> np.ndarray:
    """Give each city's gap in utility, log price, log fair price, and the hotels ranked."""
    gaps = []
    for city in cities:
        one, other = (fitted.rank(city).set_index("hotel_id") for fitted in (ours, theirs))
        moves = (one["utility"] - other["utility"]).dropna()
        prices = [(np.log(one[n] / other[n]) ** 2).mean() ** 0.5 for n in ("price", "fair_price")]
        if one["fair_price"].isna().all():  # the clean night could not tell what price is worth
            prices[1] = 0
        gaps.append([moves.std(), *prices, 1 - len(moves) / max(len(one), len(other))])
    return np.nan_to_num(gaps, nan=np.inf)


def _clean_samples(seed: int, name: str) -> list[Tables]:
    """Give a site's tables, and then twice the same site's with other travellers."""
    if name in OF_LOG:
        used, size = (OF_LOG[:1], 100) if name == "searches" else (OF_LOG[1:], 300)
        drawn = (exports(seed, 4, DAYS, size, draw) for draw in range(3))
        return [{name: tables[name] for name in used} for tables in drawn]
    tables = market(seed, WEEKS)
    drawn = (tables["bookings"].sample(frac=1, replace=True, random_state=n) for n in (1, 2))
    return [tables, *(tables | {"bookings": bookings} for bookings in drawn)]


class Trial:
    """A clean site, on which one source is broken at a time."""

    def __init__(self, seed: int, name: str) -> None:
        self.name, self.source = name, SOURCES[name]
        self.as_of = day(DAYS if name in OF_LOG else 7 * WEEKS)
        self.clean, *others = _clean_samples(seed, name)
        self.rows = self.clean[name]
        profiles, self.homes = profiles_of(self.clean)
        self.hotels = typed("hotels", self.homes.rename_axis("hotel_id").reset_index(name="city"))
        self.profile = profile(self.source, read(name, self.rows, self.hotels)[0], self.homes)
        self.others = {n: Readings.first(own) for n, own in profiles.items()}
        self.cities = self.homes.unique().tolist()
        whole = fit(self.clean, self.as_of)
        noise = [distance(whole, fit(one, self.as_of, whole), self.cities) for one in others]
        self.noise = np.maximum(np.max(noise, axis=0), LEAST_NOISE)
        screen = self._night(self.others)[1]  # a clean night may set days aside in doubt, too
        self.served = fit(self._trusted(screen), self.as_of, whole) if screen.spans else whole

    def _night(self, sources: dict[str, Readings]) -> tuple[list[Finding], Screen]:
        found = findings(sources, self.as_of)
        return found, Screen(spans_to_set_aside(sources, found, SETTINGS.checks), self.homes)

    def _trusted(self, screen: Screen) -> Tables:
        return self.clean | {
            name: screen(SOURCES[name].table, typed(name, self.clean[name]))[[*self.clean[name]]]
            for name in {span.source for span in screen.spans}
        }

    def run(self, fault: Break, span: str, city: str | None) -> tuple[str, str]:
        """Break a city's rows, or all, and give the verdict with what shows it."""
        rows, days = self.rows, days_of(self.name, self.rows)
        firsts = days.max(), day_number(self.as_of) - FOR_GOOD, 0
        first = firsts[SPANS.index(span)] if self.source.day else 0
        is_broken = days >= first
        if city:
            is_broken &= row_cities(typed(self.name, rows), self.homes) == city
        bad = fault.change(rows[is_broken])
        broken = pd.concat([rows[~is_broken], bad], ignore_index=True)
        try:
            stored, rejects = read(self.name, broken, self.hotels)
        except StayrankError as error:
            return "refused", str(error)

        # The last run saw the clean days before the break, or all but the last of a rewritten past.
        last = self.profile[self.profile["day"] < str(day_of(first or max(days.max(), 1)))]
        fresh = profile(self.source, stored, homes := with_homes(self.homes, stored))
        now = Readings.first(last).updated([], np.ones(len(last), bool), fresh)
        now = with_rejects(self.source, now, rejects, homes, MOST_REJECTED)
        every, screen = self._night(self.others | {self.name: now})
        found = [one for one in every if may_fail(one, self.as_of)]
        held = {city_to_hold(one, self.as_of) for one in found}
        free = [name for name in self.cities if not held & {name, ""}]
        verdict, detail = "harmless", ""
        if found:
            cause = by_fault(found)[0][0]
            verdict, detail = "caught", describe(cause)
            causes = [*fault.causes, *(_SAME.get(name) for name in fault.causes)]
            if len(rejects):  # the failure then gives the reason for those
                causes.append("rows")
            is_loss = cause.measure == "age" or (self.name, cause.measure) == ("location", "filled")
            column = "rows" if is_loss and "rows" in causes else cause.column
            named = {column, "position"} if cause.measure in ("depth", "top") else {column}
            is_right = cause.source == self.name and not named.isdisjoint(causes)
            is_right &= not city or cause.city.endswith(city) or "city" in fault.causes
            is_redated = fault.causes[0] in self.source.day  # its rows are found where they land
            if first and not is_redated and cause.column not in ("rows", *self.source.day):
                is_right &= cause.first_day >= day_of(first) - timedelta(days=1)
            if not is_right:
                return "wrong cause", detail
        placed = bad.filter(["city", "hotel_id", "from_currency", "to_currency", *self.source.day])
        is_clean = found and len(bad) and screen(self.source.table, typed(self.name, placed)).empty
        if not free or is_clean:
            return verdict, detail
        trusted = screen(self.source.table, stored)
        if self.name == "hotels":
            recorded = note_changes(HOTEL_CHANGES.empty(), typed(self.name, rows), self.as_of)[0]
            in_use = [self.clean[other]["hotel_id"] for other in ("bookings", "rates")]
            trusted = with_recalled(trusted, recorded, screen, in_use)
        trusted = trusted.dropna(axis="columns", how="all")
        trusted = trusted.reindex(columns=[*dict.fromkeys([*rows, *trusted])])
        harm = self._harm(self._trusted(screen), trusted, free)
        return (harm[0], f"{harm[1]} {detail}") if harm else (verdict, detail)

    def _harm(
        self, others: Tables, rows: pd.DataFrame, cities: list[str]
    ) -> tuple[str, str] | None:
        tables = others | {self.name: rows}
        if rows.empty and self.name not in ("reviews", "location"):
            del tables[self.name]
        try:
            fitted = fit(tables, self.as_of, self.served)
            gap = distance(self.served, fitted, cities)
        except StayrankError as error:
            return "stopped a later stage", error.problem
        noise = self.noise[[self.cities.index(city) for city in cities]]
        if (gap <= noise).all():
            return None
        checks = compare_tastes(self.served.model, fitted.model)
        if self.name == "searches":
            earlier = self.rows[self.rows["searched_at"].between(*map(str, TRIED), "left")]
            checks.append(
                compare_scores(earlier, *(utility(one, earlier) for one in (self.served, fitted)))
            )
        if failed := [check for check in checks if not check.passed]:
            return "held by a model check", failed[0].detail
        worst = (gap / noise).max(axis=1).argmax()
        return "missed", f"Gaps {gap[worst].round(2)} against noise {noise[worst].round(2)}."
