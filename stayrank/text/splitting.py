"""Many texts at once, cut into tokens and sentences.

Python looks at each distinct token once. Everything that grows with the texts is array work.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from stayrank.text.markup import strip_markup
from stayrank.text.tokens import ALWAYS, BEFORE_CAPITAL, LINE_BREAK, UNLESS_FIRST, Token, describe

BATCH_CHARACTERS = 4_000_000
MAX_CHARACTERS = 100_000  # of one text; the rest is not scored


@dataclass(frozen=True)
class Batch:
    """Consecutive texts, split.

    Attributes:
        counts: A row for each text.
        tokens: Of all the texts, in order.
        distinct, codes: Each different token, and the number among them of each of `tokens`.
        bounds: Where each sentence starts in `tokens`, and where the last one ends.
        owners: Each sentence's text, or -1 for a stretch without a word.
    """

    counts: pd.DataFrame
    tokens: pa.Array
    distinct: list[str]
    codes: np.ndarray
    bounds: np.ndarray
    owners: np.ndarray

    def sentence_mask(self, *, in_english: bool) -> np.ndarray:
        """Mark the sentences of the English texts, or of the others."""
        is_english = self.counts["is_english"].to_numpy()[self.owners]
        return (self.owners >= 0) & (is_english == in_english)

    def sentences(self, *, in_english: bool) -> tuple[pa.Array, np.ndarray]:
        """Give the sentences of the English texts or of the others, and each one's text."""
        kept = self.sentence_mask(in_english=in_english)
        grouped = pa.ListArray.from_arrays(pa.array(self.bounds, pa.int32()), self.tokens)
        sentences = pc.binary_join(grouped, " ").filter(kept)
        return pc.utf8_trim(sentences, f" {LINE_BREAK}"), self.owners[kept]


def _clean(text: str) -> str:
    if "<" in text or "&" in text:
        text = strip_markup(text)
    return unicodedata.normalize("NFC", text).replace("’", "'").replace(LINE_BREAK, " ")


def _tokenize(texts: Iterable[str]) -> tuple[pa.Array, np.ndarray]:
    plain = pa.array([_clean(text) for text in texts], pa.string())
    for pattern, spaced in (
        (r"([^,\s])\s*[\r\n]", rf"\1 {LINE_BREAK} "),
        (r"([a-z]{2}[.!?]|[!?]|\.\.)([A-Z])", r"\1 \2"),
        (r"([A-Za-z](?:[,;/—]|--|\.\.+|…))([A-Za-z]{2})", r"\1 \2"),
    ):
        plain = pc.replace_substring_regex(plain, pattern, spaced)
    split = pc.utf8_split_whitespace(plain)
    tokens, owners = split.flatten(), pc.list_parent_indices(split).to_numpy()
    filled = pc.binary_length(tokens).to_numpy() > 0
    return tokens.filter(filled), owners[filled]


def _sums(facts: np.ndarray, codes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Sum `facts[codes]` between each bound and the next."""
    shape = len(bounds) - 1, len(facts)
    return sparse.csr_array((np.ones(len(codes), np.int32), codes, bounds), shape) @ facts


def _split(texts: list[str]) -> Batch:
    tokens, owners = _tokenize(texts)
    encoded = tokens.dictionary_encode()
    codes, distinct = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    facts = np.fromiter(chain.from_iterable(map(describe, distinct)), np.int32)
    facts = facts.reshape(-1, len(Token._fields))
    fact = dict(zip(Token._fields, facts.T, strict=True))

    ending = fact["ending"].astype(np.int8).take(codes)
    ends = (ending == ALWAYS) | (owners != np.roll(owners, -1))
    ends |= (ending == BEFORE_CAPITAL) & np.roll((fact["is_capital"] > 0).take(codes), -1)
    ends[-1:] = True
    ends |= (ending == UNLESS_FIRST) & ~np.roll(ends, 1)
    bounds = np.append(np.flatnonzero(np.roll(ends, 1)), len(codes))
    has_words = _sums(fact["words"], codes, bounds) > 0
    sentence_owners = np.where(has_words, owners[bounds[:-1]], -1)

    edges = np.searchsorted(owners, np.arange(len(texts) + 1))

    total = dict(zip(Token._fields, _sums(facts, codes, edges).T, strict=True))
    firsts, first_edges = codes[bounds[:-1]], np.searchsorted(bounds[:-1], edges)
    is_visible = np.array([token != LINE_BREAK for token in distinct], bool)
    english = total["english"]
    # A name may start a sentence, so an unknown word there counts for half.
    foreign = total["foreign"] + _sums(fact["first_foreign"], firsts, first_edges) / 2
    counts = pd.DataFrame(
        {
            "is_english": foreign < np.minimum(english, 2 + english / 2),
            "characters": np.maximum(_sums((fact["length"] + 1) * is_visible, codes, edges) - 1, 0),
            "sentences": np.bincount(sentence_owners[has_words], minlength=len(texts)),
            "spelling_errors": total["errors"] + _sums(fact["first_errors"], firsts, first_edges),
            **{n: total[n] for n in ("words", "letters", "syllables", "polysyllables")},
        }
    )
    return Batch(counts, tokens, distinct, codes, bounds, sentence_owners)


def as_list(texts: Iterable[str | None]) -> list[str | None]:
    """List some texts. A lone string is one text."""
    if isinstance(texts, pd.Series):
        return texts.tolist()
    return [texts] if isinstance(texts, str) else list(texts)


def split_texts(texts: Iterable[str | None]) -> Iterator[Batch]:
    """Batches of bounded size, at least one. A missing text is an empty one."""
    waiting: list[str] = []
    size = 0
    for text in as_list(texts):
        if size >= BATCH_CHARACTERS:
            yield _split(waiting)
            waiting, size = [], 0
        waiting.append(text[:MAX_CHARACTERS] if isinstance(text, str) else "")
        size += len(waiting[-1]) + 1
    yield _split(waiting)
