"""Readability formulas."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from stayrank.text.splitting import split_texts


def apply_formulas(counts: pd.DataFrame) -> pd.DataFrame:
    """Turn the counts of a `Batch` into readability scores."""
    n = counts.drop(columns="is_english").astype("float64").where(counts["is_english"], axis=0)
    length = n["words"] / n["sentences"]
    letters, syllables = n["letters"] / n["words"], n["syllables"] / n["words"]
    return n[["characters", "words", "sentences", "syllables", "spelling_errors"]].assign(
        is_english=counts["is_english"],
        sentence_length=length,
        complexity=n["characters"] / n["sentences"],
        ari=4.71 * letters + 0.5 * length - 21.43,
        coleman_liau=5.88 * letters - 29.6 / length - 15.8,
        flesch_reading_ease=206.835 - 1.015 * length - 84.6 * syllables,
        flesch_kincaid=0.39 * length + 11.8 * syllables - 15.59,
        gunning_fog=0.4 * (length + 100 * n["polysyllables"] / n["words"]),
        smog=1.043 * np.sqrt(30 * n["polysyllables"] / n["sentences"]) + 3.1291,
    )


def readability(texts: Iterable[str | None]) -> pd.DataFrame:
    """Give a row of scores for each text, on the index of `texts` if it is a series.

    `sentence_length` is in words and `complexity` in characters. A text that is empty or not
    English has null scores.
    """
    parts = [apply_formulas(batch.counts) for batch in split_texts(texts)]
    scores = pd.concat(parts, ignore_index=True)
    return scores.set_axis(texts.index) if isinstance(texts, pd.Series) else scores
