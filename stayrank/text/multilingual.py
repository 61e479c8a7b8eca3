"""Judgements in any language, from a pretrained sentence encoder.

The encoder puts a clause and its translations close together. So regressions on the English
examples in `assets/examples.toml` carry over to every language that it knows.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.errors import SettingsError
from stayrank.schemas.reviews import ASPECTS
from stayrank.text.judgements import Judgements

INVERSE_PENALTY = 10.0
MIN_ASPECT_CHANCE, MIN_OPINION_CHANCE = 0.35, 0.5
FULL_TONE = 1.5  # of a clause that is surely praise
_CLAUSE = re.compile(r"[^\W\d_].*?(?:[,;!?](?=\s)|[，、；。！？]|$)")


@dataclass(frozen=True)
class _Reader:
    """An encoder, with regressions for a clause's topic and kind (praise, complaint or fact)."""

    encoder: Any
    topics: Any
    kinds: Any


def _load_encoder(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise SettingsError(
            "Reading other languages needs sentence-transformers.",
            "Install stayrank's `multilingual` extra, or turn `multilingual` off.",
        ) from None
    try:
        return SentenceTransformer(model, model_kwargs={"use_safetensors": True})
    except (OSError, ValueError):
        remedy = "Check the connection to the model hub, or name a folder that holds the model."
        raise SettingsError("The multilingual model cannot be loaded.", remedy, model) from None


def _embed(encoder: Any, clauses: list[str]) -> np.ndarray:
    return encoder.encode(clauses, normalize_embeddings=True, show_progress_bar=False)


def _examples() -> pd.DataFrame:
    file = files("stayrank.text").joinpath("assets/examples.toml")
    rows = [
        (clause.strip(), topic, kind)
        for topic, kinds in tomllib.loads(file.read_text("utf-8")).items()
        for kind, listed in kinds.items()
        for clause in re.split(r"[|\n]", listed.strip())
    ]
    return pd.DataFrame(rows, columns=["clause", "topic", "kind"])


@cache
def _reader(model: str) -> _Reader:
    from sklearn.linear_model import LogisticRegression  # slow to import; English needs none

    encoder, examples = _load_encoder(model), _examples()
    vectors = _embed(encoder, list(examples["clause"]))
    topics, kinds = (
        LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", max_iter=500).fit(
            vectors, examples[label]
        )
        for label in ("topic", "kind")
    )
    return _Reader(encoder, topics, kinds)


def _chances(clauses: pd.Series, model: str) -> pd.DataFrame:
    """Give each clause's chance of each topic and of each kind."""
    reader, (codes, distinct) = _reader(model), clauses.factorize()
    vectors = _embed(reader.encoder, list(distinct))
    parts = [
        pd.DataFrame(regression.predict_proba(vectors), columns=regression.classes_)
        for regression in (reader.topics, reader.kinds)
    ]
    return pd.concat(parts, axis="columns").take(codes).set_axis(clauses.index)


def judge_any_language(sentences: pa.Array, owners: np.ndarray, model: str) -> Judgements:
    """Judge each clause alone. A sentence is as subjective as its most subjective clause."""
    found = pd.Series([_CLAUSE.findall(sentence) for sentence in sentences.to_pylist()])
    clauses = found.explode().dropna()
    if clauses.empty:
        none = np.empty(0, int)
        return Judgements(none, none, none, none, none)
    chances = _chances(clauses, model)
    sentence, worded = pd.factorize(clauses.index)
    opinion = 1 - chances["fact"].to_numpy()
    tones = FULL_TONE * (chances["praise"] - chances["complaint"]).to_numpy()
    is_about = chances[list(ASPECTS)].to_numpy() >= MIN_ASPECT_CHANCE
    clause, aspect = np.nonzero(is_about & (opinion >= MIN_OPINION_CHANCE)[:, None])
    return Judgements(
        owners=owners[worded],
        subjectivity=pd.Series(opinion).groupby(sentence).max().to_numpy(),
        sentence=sentence[clause],
        aspect=aspect,
        tone=tones[clause],
    )
