"""The paper's measure of subjectivity: how much more a sentence is like a review than a brochure.

It reads character n-grams up to length four. It learns who is writing, a guest or a hotel, which is
not the same as whether they give an opinion.

The model is a logistic regression on counts scaled by their naive Bayes log ratios, drawn halfway
back to naive Bayes (Wang and Manning 2012). Being linear, it folds into one table with a weight
for each 4-gram, so scoring is one look-up a character.
"""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from string import ascii_lowercase, digits
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse, special

from stayrank.errors import ModelError
from stayrank.folds import deal_folds
from stayrank.text.aspects import mean_and_deviation
from stayrank.text.splitting import split_texts

ORDER = 4
FOLDS = 4
INVERSE_PENALTY = 3.0
MAX_SENTENCES_A_DOCUMENT = 50

# Bytes in one group are one symbol. Symbol 0 pads a sentence's start, and 1 is any other byte.
_GROUPS = [*ascii_lowercase, " ", digits, ".", ",", "!", "?", "'", "-", '":;()']
_PAD, _SIZE = "\x02", len(_GROUPS) + 2
_SYMBOLS = np.ones(256, np.int32)
_SYMBOLS[ord(_PAD)] = 0
for _number, _group in enumerate(_GROUPS, start=2):
    _SYMBOLS[list(_group.encode())] = _number
_OFFSETS = np.cumsum([0, *(_SIZE**n for n in range(1, ORDER + 1))])  # of each length's numbers


def _grams(sentences: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The number of the 4-gram that ends at each character, and each sentence's bounds in them."""
    lower = pc.ascii_lower(sentences.cast(pa.string()))
    padded = pc.binary_join_element_wise(f"{_PAD * (ORDER - 2)} ", lower, " ", "")
    ends = np.append(0, pc.binary_length(padded).to_numpy().cumsum())
    symbols = _SYMBOLS.take(np.frombuffer(padded.buffers()[2] or b"", np.uint8)[: ends[-1]])
    grams = symbols.copy()
    for back in range(1, ORDER):
        grams[back:] += symbols[:-back] * _SIZE**back
    lead_in = (ends[:-1, None] + np.arange(ORDER - 1)).ravel()
    return np.delete(grams, lead_in), ends - (ORDER - 1) * np.arange(len(ends))


def _count(sentences: pa.Array) -> tuple[sparse.csr_array, np.ndarray]:
    """Counts of n-grams over the root of the sentence's length, and each column's n-gram."""
    grams, bounds = _grams(sentences)
    every = np.column_stack([grams % _SIZE ** (n + 1) + _OFFSETS[n] for n in range(ORDER)])
    columns, vocabulary = pd.factorize(every.ravel(), sort=True)
    lengths = np.diff(bounds)
    values = np.repeat(lengths**-0.5, lengths * ORDER)
    counts = sparse.csr_array((values, columns.astype(np.int32), (bounds * ORDER).astype(np.int32)))
    counts.sum_duplicates()
    return counts, vocabulary


def _regress(inputs: sparse.csr_array | np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    from sklearn.linear_model import LogisticRegression  # slow to import; scoring needs none

    model = LogisticRegression(C=INVERSE_PENALTY, solver="liblinear", class_weight="balanced")
    model.set_params(tol=1e-3, random_state=0).fit(inputs, labels)
    return model.coef_[0], float(model.intercept_[0])


def _weigh(counts: sparse.csr_array, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights for the columns of `counts`, and an intercept."""
    totals = np.array([counts[labels == label].sum(axis=0) for label in (False, True)])
    totals *= totals.sum() / 2 / totals.sum(axis=1, keepdims=True)
    once = np.median(counts.data)  # what one occurrence adds
    ratios = np.log((totals[1] + once) / (totals[0] + once))
    weights, intercept = _regress(sparse.csr_array(counts * ratios), labels)
    return ratios * (weights + np.abs(weights[ratios != 0]).mean()) / 2, intercept / 2


@dataclass(frozen=True)
class ReviewLikeness:
    """Gives the chance that a sentence is from a review, where descriptions are as common.

    Attributes:
        accuracy: Balanced, on sentences of documents held out in cross-validation.
    """

    grams: np.ndarray
    weights: np.ndarray
    intercept: float
    accuracy: float

    @classmethod
    def from_documents(cls, descriptions: Sequence[str], reviews: Sequence[str]) -> Self:
        """Learn from the distinct English sentences of descriptions and of reviews."""
        found, first = [], 0
        for batch in split_texts([*descriptions, *reviews]):
            sentences, owners = batch.sentences(in_english=True)
            found.append(pd.DataFrame({"text": sentences.to_pylist(), "document": owners + first}))
            first += len(batch.counts)
        rows = pd.concat(found).groupby("document").head(MAX_SENTENCES_A_DOCUMENT)
        rows = rows.drop_duplicates("text")  # else boilerplate would flatter the accuracy
        documents = rows["document"].to_numpy()
        return cls.from_sentences(list(rows["text"]), documents >= len(descriptions), documents)

    @classmethod
    def from_sentences(
        cls, sentences: Sequence[str], is_review: np.ndarray, documents: np.ndarray
    ) -> Self:
        """Learn from labelled sentences. Scores of held-out documents set the calibration."""
        labels = np.asarray(is_review, bool)
        for label in (False, True):
            if len(np.unique(documents[labels == label])) < FOLDS:
                kind = "reviews" if label else "descriptions"
                raise ModelError(
                    f"Review-likeness needs {FOLDS} different English {kind}.", "Add more."
                )
        folds = deal_folds(labels, documents, FOLDS)
        counts, grams = _count(pa.array(sentences, pa.string()))
        held_out = np.zeros(len(labels))
        for fold in range(FOLDS):
            weights, intercept = _weigh(counts[folds != fold], labels[folds != fold])
            held_out[folds == fold] = counts[folds == fold] @ weights + intercept
        (slope,), shift = _regress(held_out[:, None], labels)
        is_right = (slope * held_out + shift > 0) == labels
        accuracy = float(is_right[labels].mean() + is_right[~labels].mean()) / 2
        weights, intercept = _weigh(counts, labels)
        return cls(grams, slope * weights, slope * intercept + shift, accuracy)

    @cached_property
    def _table(self) -> np.ndarray:
        each = np.zeros(_OFFSETS[-1], np.float32)
        each[self.grams] = self.weights
        table = np.zeros(_SIZE**ORDER, np.float32)
        for of_length in np.split(each, _OFFSETS[1:-1]):
            table.reshape(-1, len(of_length))[:] += of_length
        return table

    def probabilities(self, sentences: pa.Array | Sequence[str]) -> np.ndarray:
        """Give each sentence's chance: expit(Σ weights of its n-grams / √length + intercept)."""
        if not len(sentences):
            return np.empty(0)
        grams, bounds = _grams(pa.array(sentences, pa.string()))
        sums = np.add.reduceat(self._table.take(grams), bounds[:-1], dtype=np.float64)
        return special.expit(sums / np.sqrt(np.diff(bounds)) + self.intercept)

    def of_texts(self, texts: pd.Series) -> pd.DataFrame:
        """Give the mean and deviation of the chances of each English text's sentences."""
        parts = []
        for batch in split_texts(texts):
            sentences, owners = batch.sentences(in_english=True)
            chances = self.probabilities(sentences)
            parts.append(mean_and_deviation(chances, owners, len(batch.counts)))
        return pd.concat(parts).set_axis(texts.index)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **asdict(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as saved:
            scalars = float(saved["intercept"]), float(saved["accuracy"])
            return cls(saved["grams"], saved["weights"], *scalars)
