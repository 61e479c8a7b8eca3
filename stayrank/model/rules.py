"""A site's own rules for a results page: commission, pinned and sponsored places, and caps.

They change the order alone. Value stays the traveller's, and every offer stays in the list.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from stayrank.config.ranking import Rules
from stayrank.errors import InputError

TOP = 10
LEAST_COMMISSION = 0.001  # stands in for none at all, which has no logarithm
SENTENCES = {
    "commission": "The order also weighs the commission that the site earns.",
    "pins": "The site pinned some offers to their places.",
    "sponsored_places": "Some places are sponsored.",
    "max_in_top_ten": "Some offers were moved down to vary the top ten.",
    "one_offer_per_hotel": "Each hotel's further offers come last.",
}


@dataclass(frozen=True)
class Placing:
    """What a site says of its offers, for the rules. Offers are numbered from 0, as they came.

    Attributes:
        hotels: For each offer, anything that is equal for the offers of one hotel.
        commission: Each offer's, as a share of its price. NaN where it is not stated.
        pins: The place, from 1, of each offer that is pinned.
        sponsored: The offers whose hotels pay for a place.
        groups: By the name of a cap, such as `chain`, each offer's group or None.
    """

    hotels: Sequence[Hashable]
    commission: np.ndarray | None = None
    pins: Mapping[int, int] = field(default_factory=dict)
    sponsored: frozenset[int] = frozenset()
    groups: Mapping[str, Sequence[Hashable]] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    """Offers as the rules order them.

    Attributes:
        order: The offers' numbers, from the top.
        placed: The offers that stand in a pinned or a sponsored place.
        best_offers: The highest offer of each hotel.
        shaped_by: The rules that had a part in the order, as keys of `SENTENCES`.
        notes: On rules that these offers gave no way to follow.
    """

    order: list[int]
    placed: set[int]
    best_offers: set[int]
    shaped_by: list[str]
    notes: list[str]


def with_commission(
    advantage: np.ndarray, prices: np.ndarray, commission: np.ndarray, weight: float
) -> np.ndarray:
    """Give advantage + weight·log(commission earned). An unstated share is the others' median."""
    is_stated = ~np.isnan(commission)
    if not (weight and is_stated.any()):
        return advantage
    if not is_stated.all():
        commission = np.where(is_stated, commission, np.median(commission[is_stated]))
    return advantage + weight * np.log(np.maximum(commission, LEAST_COMMISSION) * prices)


class _Caps:
    """Counts the offers of each group that stand in the top ten so far."""

    def __init__(self, placing: Placing, limits: Mapping[str, int]) -> None:
        self._groups = {**placing.groups, "hotel": placing.hotels}
        self._limits = {name: limit for name, limit in limits.items() if name in self._groups}
        self._counts = Counter[tuple[str, Hashable]]()

    def broken_by(self, offer: int) -> list[str]:
        """Name the caps that leave no room for an offer."""
        return [
            name
            for name, limit in self._limits.items()
            if self._counts[name, self._groups[name][offer]] >= limit
        ]

    def add(self, offer: int) -> None:
        for name in self._limits:
            if (group := self._groups[name][offer]) is not None:
                self._counts[name, group] += 1


def _pinned_places(placing: Placing, rules: Rules, caps: _Caps) -> dict[int, int]:
    """Give the offer at each pinned place, or refuse pins that cannot all hold."""
    pinned: dict[int, int] = {}
    hotels, count = set(), len(placing.hotels)
    for offer, place in placing.pins.items():
        problem = ""
        if not 1 <= place <= count:
            problem = f"The list has places 1 to {count}, and none at {place}."
        elif place in pinned:
            problem = f"offers[{pinned[place]}] is also pinned at {place}."
        elif rules.one_offer_per_hotel and placing.hotels[offer] in hotels:
            problem = "Another offer of its hotel is pinned, against one_offer_per_hotel."
        elif place <= TOP and (broken := caps.broken_by(offer)):
            problem = f"The pins alone break max_in_top_ten.{broken[0]}."
        if problem:
            raise InputError(problem, "Move or drop this pin.", f"offers[{offer}].pinned_at")
        pinned[place] = offer
        hotels.add(placing.hotels[offer])
        if place <= TOP:
            caps.add(offer)
    return pinned


def _sponsored_places(
    order: list[int], placing: Placing, rules: Rules, caps: _Caps, pinned: dict[int, int]
) -> dict[int, int]:
    """Give each free sponsored place to the best sponsored offer whose hotel has no place yet."""
    sold: dict[int, int] = {}
    waiting = [offer for offer in order if offer in placing.sponsored] if placing.sponsored else []
    hotels = {placing.hotels[offer] for offer in pinned.values()}
    for place in sorted({*rules.sponsored_places} - {*pinned}):
        eligible = (
            offer
            for offer in waiting
            if placing.hotels[offer] not in hotels and (place > TOP or not caps.broken_by(offer))
        )
        if place <= len(order) and (offer := next(eligible, None)) is not None:
            sold[place] = offer
            hotels.add(placing.hotels[offer])
            if place <= TOP:
                caps.add(offer)
    return sold


def _first_of_each_hotel(order: list[int], hotels: Sequence[Hashable]) -> set[int]:
    return {*{hotels[offer]: offer for offer in reversed(order)}.values()}


def _within_caps(queue: list[int], room: int, caps: _Caps) -> tuple[list[int], set[str]]:
    """Move up the first offers that fit in the top ten, and name any caps that must give way."""
    fitting, waiting = list[int](), list[int]()
    for offer in queue:
        if len(fitting) == room:
            break
        if caps.broken_by(offer):
            waiting.append(offer)
        else:
            caps.add(offer)
            fitting.append(offer)
    broken = {name for offer in waiting[: room - len(fitting)] for name in caps.broken_by(offer)}
    return [*fitting, *waiting, *queue[len(fitting) + len(waiting) :]], broken


def arrange(order: list[int], placing: Placing, rules: Rules) -> Page:
    """Apply pins, sponsored places and caps to an order. Offers that no rule moves keep it.

    Raises:
        InputError: The pins cannot all hold. Its `where` names one of them.
    """
    caps = _Caps(placing, rules.max_in_top_ten)
    pinned = _pinned_places(placing, rules, caps)
    sold = _sponsored_places(order, placing, rules, caps, pinned)
    fixed = pinned | sold
    placed = {*fixed.values()}
    queue = [offer for offer in order if offer not in placed]
    further = []
    if rules.one_offer_per_hotel:
        shown = _first_of_each_hotel([*placed, *queue], placing.hotels)
        further = [offer for offer in queue if offer not in shown]
        queue = [offer for offer in queue if offer in shown]

    room = TOP - sum(place <= TOP for place in fixed)
    capped, broken = _within_caps(queue, room, caps)
    further, also_broken = _within_caps(further, max(room - len(capped), 0), caps)
    arranged = capped + further
    for place in sorted(fixed):
        arranged.insert(place - 1, fixed[place])

    had_a_part = {
        "pins": pinned,
        "sponsored_places": sold,
        "max_in_top_ten": capped != queue,
        "one_offer_per_hotel": further,
    }
    notes = [
        f"max_in_top_ten.{name} gave way, as too few other offers were sent."
        for name in sorted(broken | also_broken)
    ]
    notes += [
        f"max_in_top_ten.{name} was not used: no offer has that characteristic."
        for name in rules.max_in_top_ten
        if name != "hotel" and name not in placing.groups
    ]
    best_offers = _first_of_each_hotel(arranged, placing.hotels)
    return Page(arranged, placed, best_offers, [n for n, had in had_a_part.items() if had], notes)


def apply_rules(
    rank: np.ndarray, advantage: np.ndarray, prices: np.ndarray, placing: Placing, rules: Rules
) -> Page:
    """Order scored offers by all of a site's rules. With none, the order is that of `rank`."""
    if not rules.commission_weight:
        return arrange(rank.argsort().tolist(), placing, rules)
    if placing.commission is None or np.isnan(placing.commission).all():
        page = arrange(rank.argsort().tolist(), placing, rules)
        page.notes.append("commission_weight was not used: no offer has a commission.")
        return page
    merit = with_commission(advantage, prices, placing.commission, rules.commission_weight)
    page = arrange(np.lexsort((rank, -merit)).tolist(), placing, rules)
    page.shaped_by.insert(0, "commission")
    return page
