"""Finding the lexicon's words and phrases in split texts."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import chain, product

import numpy as np
import pandas as pd

from stayrank.schemas.reviews import ASPECTS
from stayrank.text.splitting import Batch

TOPICS = (*ASPECTS, "other")
NO_TOPIC = -1
TONES = {
    "delighted": 1.5,
    "pleased": 1.0,
    "content": 0.4,
    "doubtful": -0.5,
    "displeased": -1.0,
    "appalled": -1.5,
}
_WORD = re.compile(r"[^\W_]+|[,;:()!]|^[-–—]+$")
_SHORT_NOT = re.compile(r"[n']t\b|cannot")
_SPELLED_OUT = [
    (re.compile(short), long)
    for short, long in (
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\b(do|does|did|is|was|were|are|could|would|should|has|have|had|wo)n'?t?\b", r"\1 not"),
        (r"^n?'t$|n't\b", " not"),
    )
]


@dataclass(frozen=True)
class Lexicon:
    """A tree of phrases. Its first nodes are single words, and node 0 is any unknown word.

    Attributes:
        numbers: Each known word's node.
        steps: For each further node, its parent times the number of words, plus its last word.
        meanings: By column, each node's `length` in words (0 unless it ends an entry), `topic`,
            `tone`, the `aspect` that it judges of itself, and a flag for each kind of modifier.
    """

    numbers: dict[str, int]
    steps: pd.Index
    meanings: dict[str, np.ndarray]


def _phrases(listed: str) -> Iterator[tuple[str, ...]]:
    for entry in listed.split(","):
        parts = [word.split("/") for word in entry.split()]
        yield from product(*([stem, *(stem + end for end in ends)] for stem, *ends in parts))


def _entries() -> pd.DataFrame:
    """Read the lexicon into a row for each phrase."""
    file = files("stayrank.text").joinpath("assets/lexicon.toml")
    sections = tomllib.loads(file.read_text("utf-8"))
    lists: list[tuple[str, dict[str, float]]] = []
    for topic, listed in sections["topics"].items():
        lists.append((listed, {"topic": TOPICS.index(topic)}))
    for about, by_tone in sections["judgements"].items():
        aspect = NO_TOPIC if about == "any" else TOPICS.index(about)
        for tone, listed in by_tone.items():
            lists.append((listed, {"tone": TONES[tone], "aspect": aspect}))
    for kind, listed in sections["modifiers"].items():
        lists.append((listed, {kind: 1}))
    entries: dict[tuple[str, ...], dict[str, float]] = {(",",): {"comma": 1}}
    for listed, meaning in lists:
        for phrase in _phrases(listed):
            entries.setdefault(phrase, {}).update(meaning)
    return pd.DataFrame(list(entries.values())).assign(phrase=list(entries))


@cache
def lexicon() -> Lexicon:
    """Build the tree of the lexicon that ships with stayrank."""
    entries = _entries()
    phrases = entries.pop("phrase")
    numbers = {word: n for n, word in enumerate(dict.fromkeys(chain([""], *phrases)))}
    steps: dict[int, int] = {}
    ends = []
    for first, *rest in phrases:
        node = numbers[first]
        for word in rest:
            node = steps.setdefault(node * len(numbers) + numbers[word], len(numbers) + len(steps))
        ends.append(node)
    nodes = entries.assign(length=phrases.map(len)).set_axis(ends)
    nodes = nodes.reindex(range(len(numbers) + len(steps)))
    nodes = nodes.fillna({"topic": NO_TOPIC, "aspect": NO_TOPIC}).fillna(0)
    types = {"tone": float, "topic": np.int8, "aspect": np.int8, "length": np.int8}
    meanings = {name: column.to_numpy(types.get(name, bool)) for name, column in nodes.items()}
    return Lexicon(numbers, pd.Index(list(steps)), meanings)


@lru_cache(maxsize=2**17)
def _words_of(token: str) -> tuple[int, ...]:
    """Number the words and marks in one run of characters between spaces."""
    token, numbers = token.lower(), lexicon().numbers
    if _SHORT_NOT.search(token):
        for short, long in _SPELLED_OUT:
            token = short.sub(long, token)
    return tuple(numbers.get(word, 0) for word in _WORD.findall(token))


def _words(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each word's number, sentence and whether it has a capital.

    An unknown word is put after each sentence, so that no phrase runs over into the next.
    """
    by_token = [*map(_words_of, batch.distinct), (0,)]
    sizes = np.fromiter(map(len, by_token), np.int32)
    numbers = np.fromiter(chain.from_iterable(by_token), np.int32)
    codes = np.insert(batch.codes, batch.bounds[1:], len(batch.distinct))
    counts = sizes[codes]
    ends = counts.cumsum()
    places = np.repeat(sizes.cumsum()[codes] - ends, counts) + np.arange(counts.sum())
    sentence_ends = ends[batch.bounds[1:] + np.arange(len(batch.owners))]
    sentences = np.repeat(np.arange(len(batch.owners)), np.diff(sentence_ends, prepend=0))
    is_title = np.array([*map(str.istitle, batch.distinct), False])
    return numbers[places], sentences, np.repeat(is_title[codes], counts)


def _without_names(words: np.ndarray, sentences: np.ndarray, is_title: np.ndarray) -> np.ndarray:
    """Make unknown a word that would judge an aspect but opens a name, as in "at Shady Acres"."""
    meanings, titled = lexicon().meanings, np.flatnonzero(is_title)
    is_name = (
        (meanings["aspect"][words[titled]] != NO_TOPIC)
        & (titled > 0)
        & (sentences[titled - 1] == sentences[titled])
        & is_title[titled + 1]
        & (meanings["length"][words[titled + 1]] == 0)
    )
    plain = words.copy()
    plain[titled[is_name]] = 0
    return plain


def find_phrases(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Give the node and the sentence of each phrase and unknown word of a batch, in order."""
    written, sentences, is_title = _words(batch)
    known, words = lexicon(), _without_names(written, sentences, is_title)
    size, lengths = len(known.numbers), known.meanings["length"]
    found = words.copy()
    starts = np.flatnonzero(np.isin(np.arange(size), known.steps // size)[words])
    nodes, depth = words[starts], 1
    while len(starts):
        steps = known.steps.get_indexer(nodes.astype(np.int64) * size + words[starts + depth])
        starts, nodes = starts[steps >= 0], steps[steps >= 0] + size
        is_entry = lengths[nodes] > 0
        found[starts[is_entry]] = nodes[is_entry]
        depth += 1
    places = np.arange(len(found))
    reach = np.maximum.accumulate(places + lengths[found])
    is_inside = np.append(0, reach)[:-1] > places
    return found[~is_inside], sentences[~is_inside]
