"""Recognising answers that have an order: Likert words, ladders and numbered scales."""

import re
from collections.abc import Callable, Sequence

from stayrank.surveys.answers import OFF_SCALE, answer_key, is_unanswered
from stayrank.surveys.bands import rank_bands

_MIDDLE = re.compile(
    r"neutral|average|undecided|uncertain|moderate|medium|indifferent|so-so|fair|ok(ay)?|neither\b.*"
)
_STRENGTHS = {
    "slightly": 1, "a little": 1, "a bit": 1, "mildly": 1, "somewhat": 2, "tend to": 2, "partly": 2,
    "moderately": 3, "fairly": 3.2, "rather": 3.4, "mostly": 3.6, "": 4, "quite": 4.5, "very": 5,
    "highly": 5.5, "strongly": 5.5, "extremely": 6, "definitely": 6, "very strongly": 6.5,
    "completely": 7, "totally": 7, "fully": 7, "entirely": 7, "absolutely": 7,
}  # fmt: skip
_DEGREE = "|".join(sorted(filter(None, _STRENGTHS), key=len, reverse=True))
_OPPOSITES = {"poor": "good", "bad": "good", "low": "high", "difficult": "easy", "false": "true"}
_OPPOSITES |= {"negative": "positive", "oppose": "support", "worse": "better"}
_LADDERS = [
    [re.compile(step) for step in ladder.split(" < ")]
    for ladder in (
        "never < almost never|very rarely < rarely|seldom < occasionally < sometimes"
        " < about half the time < often|frequently < usually|most of the time"
        " < very (often|frequently) < almost always < always",
        "never < yearly|annually|once a year < (a few|several) times a year < quarterly"
        " < monthly|once a month < (a few|several) times a month < weekly|once a week"
        " < (a few|several) times a week < daily|every day",
        "terrible|awful < very (poor|bad) < poor|bad < below average < fair"
        " < average|ok|okay|neutral < above average < good < very good < excellent < outstanding",
        "none|not at all < very little < a little|slightly < some|somewhat"
        " < moderately|a moderate amount < quite a bit < a lot|much|very < very much"
        " < a great deal|extremely",
        "definitely not? < probably not? < maybe|possibly|might or might not < probably( yes)?"
        " < definitely( yes)?",
        "very small < small < medium < large < very large",
        "none|no formal.* < (primary|elementary).* < (less than|some) high school.*|middle school.*"
        " < (high school|secondary).* < some (college|university).*"
        " < (junior college|associate|vocational|diploma).*"
        " < (college|university|bachelor|undergraduate).* < (master|post-?graduate|graduate).*"
        " < (doctor|ph\\.?d).*",
        "(とても|非常に|大変)不満 < 不満 < やや不満 < どちらでもない|どちらとも(いえ|言え)ない|普通"
        " < やや満足 < 満足 < (とても|非常に|大変)満足",
        "(全く|まったく)そう思わない < そう思わない < あまりそう思わない"
        " < どちらでもない|どちらとも(いえ|言え)ない < ややそう思う < そう思う"
        " < (とても|非常に|強く)そう思う",
        "(非常|很)不(同意|满意|重要) < 不(同意|满意|重要) < 一般|中立 < 比较(同意|满意|重要)"
        " < 同意|满意|重要 < (非常|很)(同意|满意|重要)",
    )
]


def _rank_degrees(keys: Sequence[str]) -> list[float] | None:
    """Degrees of one quality, such as `very unimportant` to `extremely important`."""
    parsed = []
    for key in keys:
        if _MIDDLE.fullmatch(key):
            parsed.append((0.0, ""))
        elif match := re.fullmatch(r"not at all (\w+)|not (\w+) at all", key):
            parsed.append((-8, match[1] or match[2]))
        elif match := re.fullmatch(r"not (very |so |too |really )?(\w+)", key):
            parsed.append((-2.5 if match[1] else -4.2, match[2]))
        elif match := re.fullmatch(rf"(?:({_DEGREE}) )?(\w+)(?: ({_DEGREE}))?", key):
            parsed.append((_STRENGTHS[match[1] or match[3] or ""], match[2]))
        else:
            return None
    words = {word for _, word in parsed} - {""}
    stems = {word: _OPPOSITES.get(word) or re.sub("^(un|dis)", "", word) for word in words}
    stems |= {word: word[2:] for word in words if word[:2] in ("in", "im") and word[2:] in words}
    if len(set(stems.values())) != 1:
        return None
    return [-degree if stems.get(word, word) != word else degree for degree, word in parsed]


def _rank_ladder(keys: Sequence[str]) -> list[float] | None:
    for ladder in _LADDERS:
        steps = [next((n for n, s in enumerate(ladder) if s.fullmatch(k)), -1) for k in keys]
        if min(steps) >= 0:
            return list(map(float, steps))
    return None


def _rank_numbered(keys: Sequence[str]) -> list[float] | None:
    """Points such as `1 - Poor`, `2`, `Good (3)`; or bare numbers between two worded ends."""
    found = [re.fullmatch(r"(\d\d?)(?: ?[-=:.()] ?\D+| \D+)?|\D+\((\d\d?)\)", key) for key in keys]
    ranks = {key: float(m[1] or m[2]) for key, m in zip(keys, found, strict=True) if m}
    ends = [key for key in keys if key not in ranks]
    if len(ends) == 2 and ranks and (sides := _rank_degrees(ends) or _rank_ladder(ends)):
        ranks |= {
            end: 100.0 if side == max(sides) else -1.0
            for end, side in zip(ends, sides, strict=True)
        }
    elif ends:
        return None
    elif not any(key.isdigit() for key in keys):  # a list of jobs may be numbered too
        words = [re.sub(r"^[\d\W]+|[\d\W]+$", "", key) for key in keys]
        if not (_rank_degrees(words) or _rank_ladder(words)):
            return None
    return [ranks[key] for key in keys]


def order_answers(answers: Sequence[str]) -> tuple[str, ...] | None:
    """Order answers that form a scale, lowest first and without such as `Don't know`."""
    keys = {answer: answer_key(answer) for answer in answers}
    keys = {
        a: key for a, key in keys.items() if not (OFF_SCALE.fullmatch(key) or is_unanswered(key))
    }
    if len(keys) < 3 or max(map(len, keys.values())) > 120:
        return None
    rankers: tuple[Callable[[Sequence[str]], Sequence[float] | None], ...]
    rankers = (_rank_degrees, _rank_ladder, rank_bands, _rank_numbered)
    for ranker in rankers:
        ranks = ranker(list(keys.values()))
        if ranks and len(set(ranks)) == len(ranks):
            return tuple(answer for _, answer in sorted(zip(ranks, keys, strict=True)))
    return None
