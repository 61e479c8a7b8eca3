"""Choices by chance that every copy of the service makes alike: a visitor's arm, and a shuffle."""

import hashlib
from bisect import bisect
from collections.abc import Mapping
from itertools import accumulate

from stayrank.config.ranking import Variant
from stayrank.identity import id_key


def draw(*texts: str) -> float:
    """Give a number from 0 to 1 that these texts always give, on any machine."""
    digest = hashlib.blake2b("\0".join(texts).encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def choose_arm(variants: Mapping[str, Variant], visitor: object) -> str:
    """Name a visitor's arm.

    The draw depends on the arms' names and not on their shares. So a new test deals visitors anew,
    and the first or last arm by name keeps all its visitors as its share grows.
    """
    names = sorted(variants)
    ends = [*accumulate(variants[name].share for name in names)]
    point = draw(*names, id_key(visitor)) * ends[-1]
    return names[bisect(ends, point)]


def shuffle(request_id: str, hotel_ids: list[str], offer_ids: list[str | None]) -> list[int]:
    """Put offers in a random order that does not depend on the order in which they came."""
    keys = [
        draw(request_id, hotel_id, offer_id or "")
        for hotel_id, offer_id in zip(hotel_ids, offer_ids, strict=True)
    ]
    return sorted(range(len(keys)), key=keys.__getitem__)
