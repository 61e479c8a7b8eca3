"""Multi-select questions, whose ticked options share a cell."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from stayrank.surveys.answers import answer_key

SEPARATORS = (";", "|", "、", "\n", ",", ", ")
# Qualtrics joins with a bare comma and keeps ", " inside options. 25,000 is one number.
_BARE_COMMA = r",(?! )(?!(?<=\d,)\d{3}(?!\d))"


def split_options(cell: str, separator: str, whole: Sequence[str] = ()) -> list[str]:
    """Split a cell, but not inside brackets or inside one of the `whole` options."""
    mark = _BARE_COMMA if separator == "," else re.escape(separator)
    parts = [part.strip() for part in re.split(rf"{mark}(?![^()]{{0,200}}\))", cell)]
    for option in sorted(whole, key=len, reverse=True):
        keys = [*map(answer_key, split_options(option, separator))]
        for start in range(len(parts)):
            if [*map(answer_key, parts[start : start + len(keys)])] == keys:
                parts[start : start + len(keys)] = [option]
    return [part for part in parts if part]


def _rejoined(counts: Counter[str], separator: str) -> dict[str, list[str]]:
    """Split each cell, and rejoin the parts that only ever continue the one before them."""
    parts = {cell: split_options(cell, separator) for cell in counts}
    before: dict[str, Counter[str]] = defaultdict(Counter)
    after: dict[str, set[str]] = defaultdict(set)
    for cell, found in parts.items():
        for first, second in pairwise(["", *map(answer_key, found), ""]):
            before[second][first] += counts[cell]
            after[first].add(second)
    for cell, found in parts.items():
        joined = found[:1]
        for previous, part in pairwise(found):
            key = answer_key(part)
            is_lowered = part[0].islower() and joined[-1][0].isupper() and before[key].total() > 2
            if len(before[key]) == 1 and (after[answer_key(previous)] == {key} or is_lowered):
                joined[-1] += separator + part
            else:
                joined.append(part)
        parts[cell] = joined if separator == ", " else found
    return parts


def find_options(counts: Counter[str], fewest: int, is_declared: bool) -> tuple[str, list[str]]:
    """Return the separator and the options that `fewest` ticked; nothing for a single choice.

    Unless that is declared, cells hold several options only if their parts recur in other company.
    """
    for separator in SEPARATORS:
        if not any(separator in cell for cell in counts):
            continue
        parts = _rejoined(counts, separator)
        keys = {cell: [*map(answer_key, found)] for cell, found in parts.items()}
        several = [found for found in keys.values() if len(found) > 1]
        mentions: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        for cell, count in reversed(counts.most_common()):
            mentions.update(dict.fromkeys(keys[cell], count))
            spelling.update(zip(keys[cell], parts[cell], strict=True))
        common = [key for key, count in mentions.items() if count >= fewest]
        alone = {found[0] for found in keys.values() if len(found) == 1}
        leading = {key for found in several for key in found[:-1]}
        following = {key for found in several for key in found[1:]}
        mixes = len(leading & following) > 1 or any(map(alone.issuperset, several))
        mixes |= separator in ";|" and bool(alone & (leading | following))
        is_closed = sum(mentions[key] for key in common) >= 0.7 * mentions.total()
        if several and (is_declared or (mixes and is_closed)):
            return separator, sorted(spelling[key] for key in common)
    return (";", sorted(a for a in counts if counts[a] >= fewest)) if is_declared else ("", [])
