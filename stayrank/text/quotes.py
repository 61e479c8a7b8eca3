"""Choosing the sentence of a review that best bears out a judgement."""

import numpy as np
import pandas as pd

from stayrank.schemas.reviews import ASPECTS
from stayrank.text.english import judge_english
from stayrank.text.splitting import split_texts


def telling_sentences(wanted: pd.DataFrame) -> pd.Series:
    """Give the sentence of each `text` that leans most toward `sign` on `aspect`.

    It is null where no English sentence does.
    """
    aspects = pd.Index(ASPECTS).get_indexer(wanted["aspect"])
    signs, quotes, start = wanted["sign"].to_numpy(), np.full(len(wanted), None), 0
    for batch in split_texts(wanted["text"]):
        found, (sentences, owners) = judge_english(batch), batch.sentences(in_english=True)
        rows = start + owners[found.sentence]
        agreement = found.tone * signs[rows] * (found.aspect == aspects[rows])
        strength = np.bincount(found.sentence, agreement, len(owners))
        best = pd.Series(strength)[strength > 0].groupby(owners[strength > 0]).idxmax()
        quotes[start + best.index] = sentences.take(best.to_numpy(int)).to_pylist()
        start += len(batch.counts)
    return pd.Series(quotes, wanted.index)
