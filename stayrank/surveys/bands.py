"""Ordering bands of age, money, time and frequency, such as `Under 18`, `18–24` and `65+`."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"(\d{1,3}(?:[,.' ]\d{3})+(?!\d)|\d+(?:[.,]\d+)?) ?(k\b|million|万|千)?")
_LIST = re.compile(r"\d(?:[;|、] ?|, |,\d\d?,)\d")  # codes ticked in a multi-select cell
_SIZES = {"": 1, "k": 1e3, "千": 1e3, "万": 1e4, "million": 1e6}
_BELOW = re.compile(
    r"\b(?:less|fewer|under|below|younger|up to|at most|within)\b|[<≤]=?|未満|以下|以内|まで"
)
_ABOVE = re.compile(
    r"\b(?:more|over|above|older|greater|higher|longer|plus|up|at least)\b|[>≥]=?|\+|以上|超"
)
_FILLER = re.compile(
    r"\b(?:than|or|and|to|from|between|about|the|last|old|ago|of|aged?)\b|[\W_]|[及代歳才岁]|s\b"
)
_PERIOD = re.compile(r"\b(a |per |every )?(minute|hour|day|night|week|month|year)s?\b")
_DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "night": 1, "week": 7, "month": 30}
_DAYS["year"] = 365
_NOTHING = re.compile(
    r"none|never|nothing|no \w+|day trip|first (time|visit)|使わない|なし|日帰り|初めて|はじめて"
)
_SPELLED = {"once": "1 time", "twice": "2 times", "one": "1", "two": "2", "three": "3"}


def _amounts(key: str) -> list[float]:
    found = _NUMBER.findall(key)
    amounts = [float(re.sub(r"[,.' ](?=\d{3}\b)", "", d).replace(",", ".")) for d, _ in found]
    sizes = [_SIZES[size] for _, size in found]
    if len(found) == 2 and sizes[0] == 1 and amounts[0] < amounts[1]:  # 30-60k
        sizes[0] = sizes[1]
    return [amount * size for amount, size in zip(amounts, sizes, strict=True)]


def rank_bands(keys: Sequence[str]) -> list[float] | None:
    """Rank each answer key, if all are amounts of one thing."""
    ranks, units, is_banded = [], set(), False
    for key in keys:
        if _NOTHING.fullmatch(key):
            ranks.append(-1.0)
            continue
        key = re.sub(r"\w+", lambda word: _SPELLED.get(word[0], word[0]), key)
        key = re.sub(r"\blast (?=[a-z])", "last 1 ", key)
        amounts = _amounts(key)
        if not 1 <= len(amounts) <= 2 or _LIST.search(key):
            return None
        side = 0 if len(amounts) == 2 else -1 if _BELOW.search(key) else bool(_ABOVE.search(key))
        rank = sum(amounts) / len(amounts) * (1 + side * 1e-6) + side * 1e-9
        if period := _PERIOD.search(key):
            rank *= 1 / _DAYS[period[2]] if period[1] else _DAYS[period[2]]
        ranks.append(rank)
        is_banded |= bool(side) or len(amounts) == 2 or key[0].isdigit()
        for pattern in (_PERIOD, _NUMBER, _BELOW, _ABOVE, _FILLER):
            key = pattern.sub(" ", key)
        units.add(frozenset(key.split()))
    return ranks if is_banded and len(units - {frozenset()}) <= 1 else None
