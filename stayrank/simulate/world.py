"""Travellers with known preferences, choosing among invented hotels."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from stayrank.simulate.places import invent_cities, invent_hotels
from stayrank.weeks import week_labels

NIGHTS_A_STAY = (0.5, 0.3, 0.2)  # chance of one, two and three
HOTELS_TO_SHOW_INCOME = 1_000  # with fewer, the settings state its effect
TYPICAL_PRICE = 120.0
PURPOSES = ("business", "leisure")
BUSINESS_GAP = {"beach": -1.2, "downtown": 0.9, "stars": 0.1}  # its weights, less leisure's
BUSINESS_PRICE_GAP = -0.4  # its price sensitivity less leisure's, as a part of the mean


@dataclass(frozen=True)
class Scenario:
    """A world's size and its true preferences.

    Attributes:
        weeks: Weeks of bookings. Prices are on offer for `weeks_ahead` more.
        travellers: Potential bookings a hotel a week. Few of them make many zero-sale weeks.
        price_coefficient: Mean over travellers, per unit of `priced`.
        price_form: Whether travellers weigh price or its logarithm. By default it is not the form
            that the pipeline starts from, so a fit must find it in the data.
        cost_effect: By how much a standard deviation of the cost shifter raises price.
        persistence: Of a hotel's passing appeal, from one week to the next.
        price_spread: Standard deviation of the logarithm of price sensitivity.
        rho: Correlation of tastes within a hotel's `category`.
        business_share: Of travellers. The rest travel for leisure. At zero there are no purposes.
        income_median: With it, all of `price_spread` comes from income, which is lognormal.
        income_spread: Standard deviation of the logarithm of income.
    """

    seed: int = 0
    cities: int = 3
    hotels: int = 50
    weeks: int = 13
    weeks_ahead: int = 3
    start: date = date(2025, 1, 6)
    travellers: float = 30.0
    price_coefficient: float = -0.02
    price_form: Literal["linear", "log"] = "linear"
    cost_effect: float = 9.0
    persistence: float = 0.7
    price_spread: float = 0.0
    rho: float = 0.0
    weights: dict[str, float] = field(
        default_factory=lambda: {
            "stars": 0.55,
            "amenities": 0.04,
            "rating": 0.6,
            "beach": 0.9,
            "downtown": 0.7,
        }
    )
    business_share: float = 0.0
    income_median: float | None = None
    income_spread: float = 0.7

    @property
    def as_of(self) -> date:
        """The Monday after the last week of bookings."""
        return self.start + timedelta(weeks=self.weeks)

    @property
    def purposes(self) -> dict[str, float]:
        """Each trip purpose's share of travellers."""
        shares = (self.business_share, 1 - self.business_share)
        return dict(zip(PURPOSES, shares, strict=True)) if self.business_share else {}

    def priced(self, prices: np.ndarray | pd.Series) -> np.ndarray:
        """Compute what the price coefficient multiplies."""
        return np.asarray(np.log(prices / TYPICAL_PRICE) if self.price_form == "log" else prices)

    def tastes(self, purpose: str | None) -> tuple[float, dict[str, float]]:
        """A purpose's price coefficient, and how its weights depart from the mean."""
        lean = 0.0
        if purpose is not None:
            lean = (1 - self.purposes[purpose]) * (1 if purpose == "business" else -1)
        departures = {name: lean * gap for name, gap in BUSINESS_GAP.items()}
        return self.price_coefficient * (1 + lean * BUSINESS_PRICE_GAP), departures


DEMO = Scenario(travellers=50, price_spread=0.5, business_share=0.4, income_median=60_000)


def _utility(
    scenario: Scenario, offers: pd.DataFrame, purpose: str | None, sensitivity: float = 1.0
) -> pd.Series:
    slope, departures = scenario.tastes(purpose)
    taste = sum(weight * offers[name] for name, weight in departures.items())
    dearer = (slope * sensitivity - scenario.price_coefficient) * scenario.priced(offers["price"])
    return offers["utility"] + taste + dearer


@dataclass(frozen=True)
class World:
    """What a travel site would have on file, and the truth that it would not.

    Attributes:
        hotels: With true `beach`, `downtown`, `rating` and `category`, which `write` leaves out.
        truth: Each hotel-week's `price`, `cost`, and true mean `utility` without its size.
    """

    scenario: Scenario
    cities: pd.DataFrame
    hotels: pd.DataFrame
    truth: pd.DataFrame
    bookings: pd.DataFrame

    def true_utility(self, purpose: str | None = None, income: float | None = None) -> pd.Series:
        """Mean utility among travellers of that purpose and income, for each row of `truth`."""
        scenario, sensitivity = self.scenario, 1.0
        if income is not None and scenario.income_median:
            richer = np.log(income / scenario.income_median) / scenario.income_spread
            sensitivity = np.exp(-scenario.price_spread * richer - scenario.price_spread**2 / 2)
        traits = self.hotels.set_index("hotel_id")[list(BUSINESS_GAP)]
        return _utility(scenario, self.truth.join(traits, on="hotel_id"), purpose, sensitivity)

    def write(self, folder: Path) -> str:
        """Save the users' tables as CSV files, and return the settings that name them."""
        offers = self.truth.rename(columns={"monday": "date"})
        size = self.scenario.travellers * self.scenario.hotels * np.dot(NIGHTS_A_STAY, (1, 2, 3))
        tables = {
            "bookings": self.bookings,
            "hotels": self.hotels.drop(columns=["beach", "downtown", "rating", "category"]),
            "rates": offers[["hotel_id", "date", "price"]],
            "costs": offers[["hotel_id", "date", "cost"]],
            "market_sizes": self.cities[["city"]].assign(size=round(size)),
        }
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv", index=False)
        sources = "".join(f'\n[sources.{name}]\npath = "{name}.csv"\n' for name in tables)
        truth = self.truth[["city", "week", "hotel_id", "utility"]]
        truth.to_csv(folder / "truth.csv", index=False)
        sources += '\n[ranking]\ntruth = "truth.csv"\n'
        if median := self.scenario.income_median:
            spread = self.scenario.income_spread
            sources += f"\n[demand.income]\nmedian = {median}\nspread = {spread}\n"
            if len(self.hotels) < HOTELS_TO_SHOW_INCOME and self.scenario.price_spread:
                sources += f"elasticity = {self.scenario.price_spread / spread:.3f}\n"
        return f"simulated = true\n{sources}"


def _offers(scenario: Scenario, hotels: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Prices follow costs, and also the unobserved quality that travellers see."""
    count, weeks = len(hotels), scenario.weeks + scenario.weeks_ahead
    passing = np.zeros((weeks + 10, count))
    for week in range(1, len(passing)):
        passing[week] = scenario.persistence * passing[week - 1] + rng.normal(0, 0.14, count)
    passing, lasting = passing[10:], rng.normal(0, 0.4, count)
    cost = rng.normal(0, 1, (weeks, count))
    season = rng.normal(0, 0.1, (weeks, scenario.cities)).repeat(scenario.hotels, axis=1)

    usual = 20 + 28 * hotels["stars"] + 22 * hotels["beach"] + 18 * hotels["downtown"]
    usual = usual.to_numpy() + 15 * lasting + rng.normal(0, 14, count)
    price = (usual + scenario.cost_effect * cost + 35 * passing + 30 * season).clip(15).round(2)
    quality = sum(weight * hotels[name].to_numpy() for name, weight in scenario.weights.items())
    utility = (
        quality + lasting + passing + season + scenario.price_coefficient * scenario.priced(price)
    )

    mondays = pd.date_range(scenario.start, periods=weeks, freq="7D", unit="us")
    offers = pd.concat([hotels] * weeks, ignore_index=True).assign(
        monday=mondays.repeat(count),
        price=price.ravel(),
        cost=cost.round(4).ravel(),
        utility=utility.ravel(),
    )
    offers = offers[~(offers["opened_on"] > offers["monday"])]
    return offers.assign(week=week_labels(offers["monday"])).reset_index(drop=True)


def _choice_chances(scenario: Scenario, market: pd.DataFrame, level: float) -> np.ndarray:
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    relative = np.exp(scenario.price_spread * nodes - scenario.price_spread**2 / 2) - 1
    taste = np.outer(scenario.priced(market["price"]), scenario.price_coefficient * relative)
    scale = 1 - scenario.rho
    mean = market["utility"] + scale * np.log(market["rooms"]) - level
    total = (mean.to_numpy()[:, None] + taste) / scale
    nests = pd.factorize(market["category"])[0]
    inner = np.array([special.logsumexp(total[nests == n], axis=0) for n in range(nests.max() + 1)])
    outer = np.logaddexp(0, special.logsumexp(scale * inner, axis=0))
    return np.exp(total - inner[nests] + scale * inner[nests] - outer) @ weights / weights.sum()


def _book_by_purpose(
    scenario: Scenario, offers: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    parts = []
    for purpose, share in scenario.purposes.items():
        theirs = replace(
            scenario,
            travellers=scenario.travellers * share,
            price_coefficient=scenario.tastes(purpose)[0],
        )
        seen = offers.assign(utility=_utility(scenario, offers, purpose))
        parts.append(_book(theirs, seen, rng).assign(purpose=purpose))
    return pd.concat(parts).sort_values("booked_on", kind="stable", ignore_index=True)


def _book(scenario: Scenario, offers: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    past = offers[offers["monday"] < pd.Timestamp(scenario.as_of)]
    scale = 1 - scenario.rho
    pull = special.logsumexp(past["utility"] / scale + np.log(past["rooms"])) - np.log(len(past))
    level = scale * (pull + np.log(scenario.hotels)) + 0.6 + scenario.rho * np.log(5)
    chances = pd.concat(
        pd.Series(_choice_chances(scenario, market, level), market.index)
        for _, market in past.groupby(["city", "week"])
    ).sort_index()
    sold = past.loc[past.index.repeat(rng.poisson(chances * scenario.travellers * scenario.hotels))]
    nights = rng.choice([1, 2, 3], len(sold), p=NIGHTS_A_STAY)
    check_in = sold["monday"] + pd.to_timedelta(rng.integers(0, 8 - nights), unit="D")
    booked_on = check_in - pd.to_timedelta(rng.geometric(0.2, len(sold)) - 1, unit="D")
    return (
        sold[["city", "hotel_id", "price"]]
        .assign(
            booked_on=booked_on.mask(booked_on < sold["opened_on"], sold["opened_on"]),
            check_in=check_in,
            check_out=check_in + pd.to_timedelta(nights, unit="D"),
        )
        .reset_index(drop=True)
    )


def simulate(scenario: Scenario) -> World:
    """Invent hotels and their weekly prices, and draw the bookings that travellers make."""
    rng = np.random.default_rng(scenario.seed)
    cities = invent_cities(scenario.cities)
    hotels = invent_hotels(cities, scenario.hotels, rng)
    opening = pd.to_timedelta(7 * rng.integers(1, scenario.weeks + 1, len(hotels)), unit="D")
    is_new = rng.random(len(hotels)) < 0.08
    hotels["opened_on"] = pd.Series(pd.Timestamp(scenario.start) + opening).where(is_new)
    offers = _offers(scenario, hotels, rng)
    truth = offers[["city", "week", "monday", "hotel_id", "price", "cost", "utility"]]
    book = _book_by_purpose if scenario.purposes else _book
    return World(scenario, cities, hotels, truth, book(scenario, offers, rng))
