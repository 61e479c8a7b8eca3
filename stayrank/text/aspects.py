"""Each text's subjectivity, and what it says of each aspect of a stay."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from stayrank.config.reviews import MULTILINGUAL_MODEL
from stayrank.errors import InputError
from stayrank.schemas.reviews import ASPECTS
from stayrank.text.english import judge_english
from stayrank.text.judgements import Judgements
from stayrank.text.multilingual import judge_any_language
from stayrank.text.splitting import Batch, as_list, split_texts

HALF_SURE = 2.0  # plain praises of an aspect that give it a score of 0.5
RATING_PULL = 0.25  # how much more a judgement counts when a top or bottom rating agrees with it


def _leanings(ratings: Iterable[float | None] | None, count: int) -> np.ndarray:
    """Put ratings on a scale from −1 to 1. A missing one, or 0, leans neither way."""
    if ratings is None:
        return np.zeros(count)
    given = pd.Series(list(ratings), dtype=object)
    stars = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
    if len(stars) != count:
        problem = f"There are {count:,} texts and {len(stars):,} ratings."
        raise InputError(problem, "Give one rating for each text, or None where it has none.")
    if len(wrong := given[given.notna() & ~((stars >= 0) & (stars <= 5))]):
        remedy = "Give ratings as numbers out of 5, so halve those out of 10."
        raise InputError("A rating is not between 0 and 5.", remedy, cell=repr(wrong.iloc[0]))
    return np.where(stars > 0, (stars.clip(1) - 3) / 2, 0)


def _by_text(found: Judgements, leanings: np.ndarray) -> pd.DataFrame:
    """Score an aspect as (praise − complaint) / (praise + complaint + `HALF_SURE`)."""
    count, texts = len(leanings), found.owners[found.sentence]
    tones = found.tone * (1 + RATING_PULL * np.sign(found.tone) * leanings[texts])
    net, total = (
        np.bincount(texts * len(ASPECTS) + found.aspect, weights, count * len(ASPECTS))
        for weights in (tones, np.abs(tones))
    )
    scores = np.where(total > 0, net / (total + HALF_SURE), np.nan).reshape(count, len(ASPECTS))
    spread = mean_and_deviation(found.subjectivity, found.owners, count)
    return spread.join(pd.DataFrame(scores, columns=ASPECTS))


def mean_and_deviation(chances: np.ndarray, owners: np.ndarray, count: int) -> pd.DataFrame:
    """Sum up sentences' chances for each of `count` texts. `owners` has each sentence's text."""
    by_text = pd.Series(chances, dtype=float).groupby(owners)
    columns = {"subjectivity": by_text.mean(), "subjectivity_deviation": by_text.std(ddof=0)}
    return pd.DataFrame(columns).reindex(range(count))


def batch_opinions(batch: Batch, leanings: np.ndarray, model: str | None) -> pd.DataFrame:
    """Score a batch's English texts and, given the name of a multilingual model, its others."""
    scores = _by_text(judge_english(batch), leanings)
    if model is None:
        return scores
    others = judge_any_language(*batch.sentences(in_english=False), model)
    return scores.fillna(_by_text(others, leanings))


def opinions(
    texts: Iterable[str | None],
    ratings: Iterable[float | None] | None = None,
    *,
    multilingual: bool = False,
    model: str = MULTILINGUAL_MODEL,
) -> pd.DataFrame:
    """Give a row for each text, on the index of `texts` if it is a series.

    `subjectivity` is from 0 to 1. Each aspect is from −1 (complaint) to 1 (praise), and null where
    the text passes no judgement on it. No row depends on another text.

    Args:
        ratings: Each text's own rating out of 5. Judgements that agree with it count for more.
        multilingual: Also score texts that are not in English, whose rows are otherwise null.
            This needs the `multilingual` extra.
        model: The sentence encoder for those texts: a name on the model hub, or a folder.
    """
    listed = as_list(texts)
    leanings, parts, start = _leanings(ratings, len(listed)), [], 0
    for batch in split_texts(listed):
        end = start + len(batch.counts)
        parts.append(batch_opinions(batch, leanings[start:end], model if multilingual else None))
        start = end
    scores = pd.concat(parts, ignore_index=True)[["subjectivity", *ASPECTS]]
    return scores.set_axis(texts.index) if isinstance(texts, pd.Series) else scores
