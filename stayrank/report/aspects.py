"""What guests say of each hotel: its aspects, their trend and, if allowed, a few of their words."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from stayrank.checks.screening import Screen
from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.markets.hotels import HOTEL
from stayrank.markets.register import HotelRegister
from stayrank.report import wording
from stayrank.schemas.checks import FEATURES_SET_ASIDE, HOTEL_CITIES
from stayrank.schemas.location import HOTEL_MENTIONS
from stayrank.schemas.reviews import (
    ASPECT_OF_COLUMN,
    ASPECTS,
    REVIEW_FEATURES,
    REVIEW_SCORES,
    REVIEWS,
    VERDICTS,
    verdict,
)
from stayrank.text.quotes import telling_sentences
from stayrank.text.trends import aspect_trends
from stayrank.text.weekly import MIN_REVIEWS
from stayrank.weeks import monday_of, week_of

QUOTES_A_HOTEL, MAX_QUOTE = 2, 240


class GuestOpinions:
    """Reads the lake's reviews once, and gives each city's part of the page."""

    def __init__(self, lake: Lake, settings: Settings) -> None:
        self._may_quote = settings.reviews.quote_in_report
        self._register = HotelRegister(lake.read(HOTEL_MENTIONS, columns=HOTEL).drop_duplicates())
        mentions = [f"{aspect}_mentions" for aspect in ASPECTS]
        weekly = [*HOTEL, "week", *ASPECT_OF_COLUMN, *mentions, *VERDICTS]
        self._weekly = self._register.numbered(lake.read(REVIEW_FEATURES, columns=weekly))
        names = ["review_id", *HOTEL, "date", *(["text"] if self._may_quote else [])]
        scores = lake.read(REVIEW_SCORES, columns=["review_id", *ASPECTS])
        screen = Screen.of(lake.read(FEATURES_SET_ASIDE), lake.read(HOTEL_CITIES))
        reviews = self._register.numbered(screen(REVIEWS, lake.read(REVIEWS, columns=names)))
        self._reviews = reviews.merge(scores.drop_duplicates("review_id"))

    def of_city(self, city: str, hotel_ids: list[str], as_of: date) -> dict[str, Any] | None:
        """Describe a city's hotels as their reviews stood on the Monday of `as_of`'s week.

        Returns:
            None if no hotel has enough reviews. Else, under `hotels`, each of those that have: for
            each aspect, None or its score, reviews, verdict and trend.
        """
        if self._weekly.empty:
            return None
        week = week_of(as_of)
        monday = pd.Timestamp(monday_of(week))
        numbers = self._register.numbers(pd.DataFrame({"city": city, "hotel_id": hotel_ids}))
        weekly = self._weekly[self._weekly["hotel"].isin(numbers)]
        latest = weekly[weekly["week"] <= week].sort_values("week").groupby("hotel").tail(1)
        reviews = self._reviews[self._reviews["hotel"].isin(numbers)]
        reviews = reviews[reviews["date"] < monday]
        counts = reviews.groupby("hotel")[list(ASPECTS)].count().to_dict("index")
        trends = aspect_trends(reviews, monday).to_dict("index")
        rows = {
            row["hotel"]: _cells(row, counts[row["hotel"]], trends[row["hotel"]])
            for row in latest.to_dict("records")
            if row["hotel"] in counts
        }
        if not (rows := {hotel: cells for hotel, cells in rows.items() if any(cells)}):
            return None
        ids = {
            number: wording.clipped(hotel_id, wording.MAX_NAME)
            for number, hotel_id in zip(numbers, hotel_ids, strict=True)
        }
        quotes = _quotes(latest, reviews) if self._may_quote else {}
        return {
            "names": [aspect.capitalize() for aspect in ASPECTS],
            "before": wording.day(monday.date()),
            "hotels": [[ids[hotel], cells, quotes.get(hotel, [])] for hotel, cells in rows.items()],
        }


def _cells(row: dict[str, Any], counts: dict[str, int], trends: dict[str, float]) -> list[Any]:
    """Give one hotel's figures for each aspect that enough of its reviews judge."""
    cells: list[Any] = []
    for name, aspect in ASPECT_OF_COLUMN.items():
        if row[f"{aspect}_mentions"] >= MIN_REVIEWS:
            trend = None if np.isnan(trends[aspect]) else int(trends[aspect])
            cells.append([round(row[name], 2), counts[aspect], verdict(row, aspect), trend])
        else:
            cells.append(None)
    return cells


def _quotes(latest: pd.DataFrame, reviews: pd.DataFrame) -> dict[int, list[str]]:
    """Quote the newest review that bears out each of a hotel's verdicts, complaints first."""
    hotels, newest_first = latest.to_dict("records"), reviews.sort_values("date", ascending=False)
    chosen = []
    for sign in (-1, 1):
        for aspect in ASPECTS:
            judged = [row["hotel"] for row in hotels if verdict(row, aspect) == sign]
            agrees = newest_first["hotel"].isin(judged) & (sign * newest_first[aspect] > 0)
            newest = newest_first.loc[agrees, ["hotel", "text"]].drop_duplicates("hotel")
            chosen.append(newest.assign(aspect=aspect, sign=sign))
    wanted = pd.concat(chosen, ignore_index=True).groupby("hotel").head(QUOTES_A_HOTEL)
    found = wanted.assign(quote=telling_sentences(wanted)).dropna(subset="quote")
    quotes: dict[int, list[str]] = {}
    for hotel, quote in found[["hotel", "quote"]].drop_duplicates().to_numpy():
        quotes.setdefault(hotel, []).append(wording.clipped(quote, MAX_QUOTE))
    return quotes
