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

from stayrank.text.markup import strip_markup
from stayrank.text.tokens import ALWAYS, BEFORE_CAPITAL, LINE_BREAK, UNLESS_FIRST, Token, describe

BATCH_CHARACTERS = 2_000_000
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


def _split(texts: list[str]) -> Batch:
    tokens, owners = _tokenize(texts)
    encoded = tokens.dictionary_encode()
    codes, distinct = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    facts = np.fromiter(chain.from_iterable(map(describe, distinct)), np.int32)
    facts = facts.reshape(-1, len(Token._fields))
    each = {name: facts[:, n].take(codes) for n, name in enumerate(Token._fields)}

    ending = each["ending"]
    ends = (ending == ALWAYS) | (owners != np.roll(owners, -1))
    ends |= (ending == BEFORE_CAPITAL) & (np.roll(each["is_capital"], -1) > 0)
    ends[-1:] = True
    ends |= (ending == UNLESS_FIRST) & ~np.roll(ends, 1)
    is_first = np.roll(ends, 1)
    bounds = np.append(np.flatnonzero(is_first), len(codes))
    has_words = np.diff(np.append(0, each["words"].cumsum())[bounds]) > 0
    sentence_owners = np.where(has_words, owners[bounds[:-1]], -1)

    edges = np.searchsorted(owners, np.arange(len(texts) + 1))

    def total(values: np.ndarray) -> np.ndarray:
        return np.diff(np.append(0, values.cumsum())[edges])

    is_visible = np.array([token != LINE_BREAK for token in distinct], bool)[codes]
    english, foreign = total(each["english"]), total(each["foreign"])
    # A name may start a sentence, so an unknown word there counts for half.
    foreign = foreign + total(each["first_foreign"] * is_first) / 2
    counts = pd.DataFrame(
        {
            "is_english": foreign < np.minimum(english, 2 + english / 2),
            "characters": np.maximum(total((each["length"] + 1) * is_visible) - 1, 0),
            "sentences": np.bincount(sentence_owners[has_words], minlength=len(texts)),
            "spelling_errors": total(each["errors"] + each["first_errors"] * is_first),
            **{n: total(each[n]) for n in ("words", "letters", "syllables", "polysyllables")},
        }
    )
    return Batch(counts, tokens, distinct, codes, bounds, sentence_owners)


def split_texts(texts: Iterable[str | None]) -> Iterator[Batch]:
    """Batches of bounded size, at least one. A missing text is an empty one."""
    waiting: list[str] = []
    size = 0
    for text in [texts] if isinstance(texts, str) else texts:
        if size >= BATCH_CHARACTERS:
            yield _split(waiting)
            waiting, size = [], 0
        waiting.append(text[:MAX_CHARACTERS] if isinstance(text, str) else "")
        size += len(waiting[-1]) + 1
    yield _split(waiting)
