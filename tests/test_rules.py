from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from stayrank.config import Settings
from stayrank.config.ranking import Rules
from stayrank.errors import InputError
from stayrank.model.rules import Placing, apply_rules, arrange

RULES = st.builds(
    Rules,
    commission_weight=st.sampled_from([0, 1]),
    sponsored_places=st.lists(st.integers(1, 14), max_size=3),
    max_in_top_ten=st.dictionaries(st.sampled_from(["hotel", "chain"]), st.integers(1, 3)),
    one_offer_per_hotel=st.booleans(),
)


def are_impossible(pins, placing, rules):
    top = [offer for offer, place in pins.items() if place <= 10]
    groups = {"hotel": placing.hotels, **placing.groups}
    hotels = [placing.hotels[offer] for offer in pins]
    return (
        len(set(pins.values())) < len(pins)
        or any(place > len(placing.hotels) for place in pins.values())
        or (rules.one_offer_per_hotel and len(set(hotels)) < len(hotels))
        or any(most(groups[name], top) > limit for name, limit in rules.max_in_top_ten.items())
    )


def most(groups, offers):
    counts = Counter(groups[offer] for offer in offers if groups[offer] is not None)
    return max(counts.values(), default=0)


@settings(max_examples=200)
@given(RULES, st.integers(1, 30), st.integers(0, 3), st.integers(0, 10_000))
def test_any_mix_of_rules_keeps_every_offer_every_pin_and_every_cap_it_can(
    rules, count, pinned, seed
):
    rng = np.random.default_rng(seed)
    advantage, prices = rng.normal(size=count), rng.uniform(50, 200, count)
    pins = {int(rng.integers(count)): int(rng.integers(1, 14)) for _ in range(pinned)}
    placing = Placing(
        rng.integers(0, 20, count).tolist(),
        rng.choice([0, 0.1, 0.2, np.nan], count),
        pins,
        frozenset(np.flatnonzero(rng.random(count) < 0.2).tolist()),
        {"chain": rng.choice([None, *"abcde"], count).tolist()},
    )
    given = (-advantage).argsort().argsort() + 1, advantage, prices, placing, rules
    if are_impossible(pins, placing, rules):
        with pytest.raises(InputError, match=r"offers\[\d+\]\.pinned_at"):
            apply_rules(*given)
        return
    page = apply_rules(*given)
    assert sorted(page.order) == [*range(count)]
    assert all(page.order[place - 1] == offer for offer, place in pins.items())
    for offer in page.placed - {*pins}:
        assert offer in placing.sponsored
        assert page.order.index(offer) + 1 in rules.sponsored_places
    for name, limit in rules.max_in_top_ten.items():
        groups = {"hotel": placing.hotels, **placing.groups}[name]
        gave_way = any(f"{name} gave way" in note for note in page.notes)
        assert (most(groups, page.order[:10]) > limit) == gave_way
    assert sorted(placing.hotels[offer] for offer in page.best_offers) == sorted({*placing.hotels})
    if not page.shaped_by:
        assert page.order == (-advantage).argsort().tolist()


def test_commission_is_weighed_as_the_log_of_what_is_earned():
    rank, advantage, prices = np.array([1, 2, 3]), np.array([0.5, 0, -0.5]), np.full(3, 100.0)
    placing = Placing("abc", np.array([0.1, 0.2, np.nan]))
    orders = {
        weight: apply_rules(rank, advantage, prices, placing, Rules(commission_weight=weight)).order
        for weight in (0, 0.7, 0.75, 3)  # the second passes the first at 0.5 / log 2
    }
    assert orders == {0: [0, 1, 2], 0.7: [0, 1, 2], 0.75: [1, 0, 2], 3: [1, 2, 0]}


def test_a_cap_moves_down_only_what_it_must_and_further_offers_come_last():
    chains = [*"aaa", *"bcdefghijk"]
    capped = arrange(
        [*range(13)],
        Placing(range(13), groups={"chain": chains}),
        Rules(max_in_top_ten={"chain": 2}),
    )
    assert capped.order == [0, 1, *range(3, 11), 2, 11, 12]
    page = arrange([0, 1, 2, 3], Placing("aabb", pins={3: 1}), Rules(one_offer_per_hotel=True))
    assert (page.order, page.best_offers) == ([3, 0, 1, 2], {0, 3})


def test_every_visitor_needs_an_arm():
    with pytest.raises(ValidationError, match=r"sum to 0\.1"):
        Settings.model_validate({"variants": {"new": {"share": 0.1}}})
