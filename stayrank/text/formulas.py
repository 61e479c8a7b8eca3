"""Readability formulas, and every score of a review's text."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from stayrank.text.splitting import split_texts
from stayrank.text.subjectivity import SubjectivityClassifier


def _formulas(counts: pd.DataFrame) -> pd.DataFrame:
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


def readability(
    texts: Iterable[str | None], classifier: SubjectivityClassifier | None = None
) -> pd.DataFrame:
    """A row of scores for each text, on the index of `texts` if it is a series.

    `sentence_length` is in words and `complexity` in characters. A text that is empty or not
    English has null scores. Given a classifier, `subjectivity` and `subjectivity_deviation` are
    the mean and standard deviation over a text's sentences.
    """
    parts = []
    for batch in split_texts(texts):
        scores = _formulas(batch.counts)
        if classifier:
            sentences, owners = batch.english_sentences()
            chances = pd.Series(classifier.probabilities(sentences)).groupby(owners)
            scores = scores.assign(
                subjectivity=chances.mean(), subjectivity_deviation=chances.std(ddof=0)
            )
        parts.append(scores)
    scores = pd.concat(parts, ignore_index=True)
    return scores.set_axis(texts.index) if isinstance(texts, pd.Series) else scores
