"""From a checked request to its answer."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from stayrank.config import Settings
from stayrank.config.ranking import Rules
from stayrank.errors import InputError
from stayrank.identity import id_text
from stayrank.model import CityModel, Traveller, match_offers, score
from stayrank.model.money import decimals_of
from stayrank.model.offers import Offers
from stayrank.model.placing import read_placing
from stayrank.model.reasons import Reasons, give_reasons
from stayrank.model.rules import SENTENCES, Page, Placing, apply_rules, arrange
from stayrank.model.scoring import Scores
from stayrank.service.answer_log import AnswerLog
from stayrank.service.catalogue import Served
from stayrank.service.contract import Search
from stayrank.service.draws import choose_arm, draw, shuffle
from stayrank.service.refusals import Refused
from stayrank.service.searches import choose_model, read_facts, read_traveller

_CLAIMS = {
    "as_sent": "The site's own order, as it was sent.",
    "random_order": "A random order, from which the effect of position is learned.",
}


def _listed(
    model: CityModel, offers: Offers, scores: Scores, reasons: Reasons, placing: Placing, page: Page
) -> list[dict[str, Any]]:
    """Make each `contract.RankedOffer`, from the top."""
    decimals = decimals_of(model.currency)
    fair_price = scores.fair_price.round(decimals)
    values = (fair_price - offers.prices).round(decimals).tolist()
    fair_prices, advantages = fair_price.tolist(), scores.advantage.tolist()
    hotel_ids = [
        given if type(given) is str else id_text(given) for given in offers.hotel_ids.tolist()
    ]
    offer_ids, is_known = offers.offer_ids.tolist(), scores.is_known.tolist()
    return [
        {
            "hotel_id": hotel_ids[offer],
            "offer_id": offer_ids[offer],
            "rank": rank,
            "advantage": advantages[offer],
            "fair_price": fair_prices[offer],
            "value": values[offer],
            "reasons": reasons.words[offer],
            "reason_details": reasons.details[offer],
            "is_known": is_known[offer],
            "is_best_offer": offer in page.best_offers,
            "is_pinned": offer in page.placed,
            "is_sponsored": offer in placing.sponsored,
        }
        for rank, offer in enumerate(page.order, 1)
    ]


def _claim(model: CityModel, shaped_by: Sequence[str]) -> str:
    """Say what the order is, and what else had a part in it."""
    instead = [_CLAIMS[name] for name in shaped_by if name in _CLAIMS]
    order = instead[0] if instead else f"{model.claims.order}."
    rules = [SENTENCES[name] for name in shaped_by if name in SENTENCES]
    return " ".join([order, *rules, model.claims.price])


def _log_columns(search: Search, traveller: Traveller, model: CityModel) -> dict[str, Any]:
    """Give the columns of `searches` that come from a request and that all its offers share."""
    stated = search.traveller
    return vars(traveller.trip) | {
        "city": id_text(search.city) if model.is_new else model.city,
        "currency": model.currency,
        "purpose": stated and stated.purpose,
        "visitor_id": None if not stated or stated.id is None else id_text(stated.id),
        "device": traveller.device,
        "country": traveller.country,
    }


@dataclass
class Ranker:
    """Answers searches by one site's settings.

    Attributes:
        exploration: The share of request ids that get a random order.
    """

    settings: Settings
    exploration: float = 0.0
    log: AnswerLog | None = None

    @cached_property
    def _rules_by_arm(self) -> dict[str | None, Rules]:
        usual = self.settings.ranking
        return {None: usual} | {
            name: usual.changed_by(variant) for name, variant in self.settings.variants.items()
        }

    def day_of(self, now: datetime) -> date:
        """Give the site's date at that time."""
        return now.astimezone(ZoneInfo(self.settings.schedule.time_zone)).date()

    def _request_id(self, search: Search) -> str | None:
        if search.request_id is not None:
            return id_text(search.request_id)
        return uuid.uuid4().hex if self.exploration or self.log or self.settings.variants else None

    def _arm(self, search: Search, request_id: str | None, notes: list[str]) -> str | None:
        if not self.settings.variants:
            return None
        if search.traveller and search.traveller.id is not None:
            return choose_arm(self.settings.variants, search.traveller.id)
        notes.append("There is no traveller.id, so this search was given an arm of its own.")
        return choose_arm(self.settings.variants, request_id)

    def _page(
        self,
        offers: Offers,
        scores: Scores,
        placing: Placing,
        rules: Rules,
        arm: str | None,
        request_id: str | None,
    ) -> Page:
        """Order the offers: as they came, at random, or by their scores."""
        if arm is not None and self.settings.variants[arm].order == "as_sent":
            page = arrange([*range(len(offers))], placing, Rules())
            page.shaped_by.insert(0, "as_sent")
            return page
        # A log marks a sponsored place, but would take any other pin for a chance one.
        may_shuffle = self.exploration and placing.sponsored.issuperset(placing.pins)
        if may_shuffle and request_id and draw(request_id) < self.exploration:
            ids = [*map(id_text, offers.hotel_ids)]
            page = arrange(shuffle(request_id, ids, offers.offer_ids.tolist()), placing, rules)
            page.shaped_by.insert(0, "random_order")
            return page
        return apply_rules(scores.rank, scores.advantage, offers.prices, placing, rules)

    def answer(self, served: Served, search: Search, now: datetime) -> dict[str, Any]:
        """Make a search's `contract.Ranking`, and log it.

        Raises:
            Refused: No model can answer for the city, or a field cannot be used.
        """
        try:
            return self._answer(served, search, now)
        except InputError as error:
            message = f"{error.summary} {error.cell}".strip()
            raise Refused(422, {error.where or "offers": message}) from None

    def _answer(self, served: Served, search: Search, now: datetime) -> dict[str, Any]:
        today, request_id, notes = self.day_of(now), self._request_id(search), list[str]()
        arm = self._arm(search, request_id, notes)
        rules = self._rules_by_arm[arm]
        rules = rules.changed_by(search.rules) if search.rules else rules
        model = choose_model(served, search, today, notes)
        traveller = read_traveller(search, model, today, notes)
        sent = {
            name: [offer.get(name) for offer in search.offers]
            for name in set[str]().union(*search.offers)
        }
        facts = read_facts(sent, model, rules, notes)

        offers = match_offers(model, sent["hotel_id"], sent["price"], facts, sent.get("offer_id"))
        scores = score(model, offers, traveller)
        labels = self.settings.labels
        reasons = give_reasons(model, offers, scores.weights, facts, traveller.purpose, labels)
        placing = read_placing(model, offers, facts | sent, rules)
        page = self._page(offers, scores, placing, rules, arm, request_id)

        drawn = {"variant": arm, "random_order": "random_order" in page.shaped_by}
        if self.log:
            columns = {"search_id": request_id, "searched_at": now} | drawn
            columns |= _log_columns(search, traveller, model)
            self.log.add(columns, [search.offers[offer] for offer in page.order])
        return {
            "simulated": self.settings.simulated,
            "model_id": model.model_id,
            "as_of": model.as_of,
            "week": model.week,
            "evidence": model.claims.evidence,
            "price_basis": model.claims.price_basis,
            "claim": _claim(model, page.shaped_by),
            "currency": model.currency,
            "is_new_city": model.is_new,
            "request_id": request_id,
            **drawn,
            "shaped_by": page.shaped_by,
            "notes": notes + page.notes,
            "hotels": _listed(model, offers, scores, reasons, placing, page),
        }
