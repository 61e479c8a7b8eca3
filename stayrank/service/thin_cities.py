"""Cities with too few searches to publish, answered from the choice model's own hotels."""

from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from stayrank.errors import LakeError
from stayrank.identity import name_key
from stayrank.lake import Lake
from stayrank.model.claims import Claims
from stayrank.model.terms import matrix
from stayrank.ranking.filters import characteristics
from stayrank.ranking.live import Scorer
from stayrank.releases.choices import load_choices
from stayrank.releases.versions import withdrawn_cities
from stayrank.schemas.demand import MODELS
from stayrank.schemas.releases import WITHDRAWALS
from stayrank.schemas.searches import SEARCH_NIGHTS
from stayrank.searches.choices import Choices
from stayrank.service.publication import Publication
from stayrank.weeks import week_of


def _scorer(choices: Choices, city: str, rows: np.ndarray) -> Scorer:
    model, hotels = choices.model, choices.hotels.take(rows)
    facts = characteristics(hotels).assign(hotel_id=hotels["hotel_id"])
    facts = facts if "usual_price" in facts else facts.assign(usual_price=hotels["recent_price"])
    quality = hotels["appeal"].to_numpy() + matrix(model.terms, facts) @ model.weights
    scorer = Scorer(model, facts, quality)
    scorer.city = city
    return scorer


class ThinCities:
    """Follows the model that `published_choices` gives, without opening every ranking.

    Attributes:
        cities: By `name_key`, those under `min_searches` that are not withdrawn.
    """

    def __init__(self, lake: Lake, min_searches: int) -> None:
        self.lake, self.min_searches = lake, min_searches
        self.cities: dict[str, Publication] = {}
        self._all: dict[str, Publication] = {}
        self._made_from: tuple[date, str] | None = None
        self._withdrawals: list[str] = []
        self._withdrawn: set[str] = set()

    def refresh(self, published: list[Publication]) -> None:
        """Catch up with the lake. After a failure, the last good model stays."""
        dated = [(p.as_of, p.model.model_id) for p in published if p.claims.evidence == "searches"]
        newest = max(dated) if dated else self._newest_night()
        if not (newest or self._made_from):
            return
        withdrawals = self.lake.listing(WITHDRAWALS).names
        withdrawn = (
            self._withdrawn if withdrawals == self._withdrawals else withdrawn_cities(self.lake)
        )
        if not self.lake.store.stamps(MODELS.name):  # so the listings above said nothing
            raise LakeError("The lake has lost its models.", "Restore it.")
        self._withdrawals, self._withdrawn = withdrawals, withdrawn
        try:
            if newest != self._made_from:
                self._all, self._made_from = self._load(*newest) if newest else {}, newest
        finally:
            gone = {*map(name_key, withdrawn)}
            self.cities = {key: one for key, one in self._all.items() if key not in gone}

    def _newest_night(self) -> tuple[date, str] | None:
        nights = self.lake.listing(SEARCH_NIGHTS)
        if not (nights.names and (footer := nights.footer(nights.names[-1]))):
            return None
        model_id = self.lake.read(SEARCH_NIGHTS, *footer.key)["model_id"].item()
        return date.fromisoformat(footer.key[0]), model_id

    def _load(self, as_of: date, model_id: str) -> dict[str, Publication]:
        choices = load_choices(self.lake, model_id)
        if choices.hotels.empty or choices.days.empty:
            raise LakeError(f"Model {model_id} has lost its hotels.", "Run `stayrank run` again.")
        model, counts = choices.model, choices.searches_by_city.to_dict()
        claims, currencies = Claims("searches", model.price.basis), choices.hotels["currency"].array
        return {
            name_key(city): Publication(
                city,
                week_of(as_of),
                as_of,
                claims,
                None if pd.isna(currency := currencies[rows[0]]) else currency,
                model,
                partial(_scorer, choices, city, rows),
            )
            for city, rows in choices.hotels.groupby("city").indices.items()
            if counts.get(city, 0) < self.min_searches and city in model.price_levels
        }
