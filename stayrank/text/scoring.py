"""Every score of a review's text, from one splitting of it."""

import numpy as np
import pandas as pd

from stayrank.text.aspects import batch_opinions
from stayrank.text.formulas import apply_formulas
from stayrank.text.splitting import split_texts


def score_texts(texts: pd.Series, model: str | None) -> pd.DataFrame:
    """Give each text's readability and opinions. `model` reads those that are not in English."""
    parts = []
    for batch in split_texts(texts):
        said = batch_opinions(batch, np.zeros(len(batch.counts)), model)
        parts.append(apply_formulas(batch.counts).join(said))
    return pd.concat(parts).set_axis(texts.index)
