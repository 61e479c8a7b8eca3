"""What English sentences judge, and how: the lexicon's phrases, read by a few rules."""

import numpy as np
from scipy import special

from stayrank.schemas.reviews import ASPECTS
from stayrank.text.judgements import Judgements
from stayrank.text.lexicon import NO_TOPIC, find_phrases, lexicon
from stayrank.text.splitting import Batch

# Distances are in words. These kinds of phrase count as more words than one, or as none.
WIDTHS = {"verb": 0, "link": 0, "emphasis": 0, "hedge": 0, "pause": 3, "comma": 4, "turn": 8}
SENTENCE_WIDTH = 100
NEGATION_REACH, COMPLETION_REACH, TOPIC_REACH, LIST_REACH = 3, 6, 10, 9
EMPHASIS, HEDGE = 1.3, 0.7
NEGATED_PRAISE, NEGATED_COMPLAINT = -0.8, -0.5  # "not bad" is faint praise
SHARED = 0.5  # of a judgement, for a second topic
ABSENCE = -0.5  # the tone of "no hot water"


class _Phrases:
    """The known phrases of a batch, each at a place along one line."""

    def __init__(self, batch: Batch) -> None:
        nodes, sentences = find_phrases(batch)
        self._meanings = lexicon().meanings
        widths = np.select([self._meanings[kind] for kind in WIDTHS], list(WIDTHS.values()), 1)
        is_known = (self._meanings["length"] > 0) & ~self._meanings["link"]
        kept = np.flatnonzero(is_known[nodes])
        self._nodes, self.sentence = nodes[kept], sentences[kept]
        self.place = widths[nodes].cumsum()[kept] + SENTENCE_WIDTH * self.sentence

    def __getitem__(self, meaning: str) -> np.ndarray:
        return self._meanings[meaning][self._nodes]

    def neighbours(self, of: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the marked phrases just before and just after some others.

        Returns:
            Their numbers and their distances, each of shape (2, len(of)). None is infinitely far.
        """
        numbers = np.r_[0, np.flatnonzero(marked), 0]
        places = np.r_[-np.inf, self.place[marked], np.inf]
        passed = marked.cumsum()[of]
        sides = np.array([passed - marked[of], passed + 1])
        return numbers[sides], np.abs(places[sides] - self.place[of])

    def follows(self, of: np.ndarray, marked: np.ndarray, reach: int) -> np.ndarray:
        """Tell which of some phrases have a marked one at most `reach` before them."""
        return self.neighbours(of, marked)[1][0] <= reach

    def precedes(self, of: np.ndarray, marked: np.ndarray, reach: int) -> np.ndarray:
        """Tell which of some phrases have a marked one at most `reach` after them."""
        return self.neighbours(of, marked)[1][1] <= reach

    def nearest(self, of: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the nearest marked phrase to each of some others, and its distance."""
        numbers, distances = self.neighbours(of, marked)
        return np.where(distances[1] <= distances[0], numbers[1], numbers[0]), distances.min(axis=0)


def _negations(phrases: _Phrases) -> np.ndarray:
    """Mark the phrases that negate. "Could not be more helpful" has none."""
    negates = phrases["negation"]
    unable = np.flatnonzero(phrases["inability"])
    negates[unable] = ~phrases.precedes(unable, phrases["completion"], COMPLETION_REACH)
    return negates


def _tones(phrases: _Phrases, negates: np.ndarray) -> np.ndarray:
    """Give each phrase's tone, as the words before it change it."""
    tones = phrases["tone"]
    judging = np.flatnonzero(tones)
    is_praise = tones[judging] > 0
    is_negated = phrases.follows(judging, negates, NEGATION_REACH)
    is_wished = phrases.follows(judging, phrases["wish"], NEGATION_REACH)
    tones[judging] *= np.select(
        [
            is_praise & (is_negated | is_wished),
            is_negated,
            phrases.follows(judging, phrases["hedge"], 1),
            phrases.follows(judging, phrases["emphasis"], 1),
        ],
        [NEGATED_PRAISE, NEGATED_COMPLAINT, HEDGE, EMPHASIS],
        1.0,
    )
    return tones


def _subjectivity(phrases: _Phrases, count: int) -> np.ndarray:
    """Weigh each sentence's signs of opinion. Signs of storytelling count against them."""
    signs = (
        np.abs(phrases["tone"])
        + 0.3 * (phrases["emphasis"] | phrases["hedge"] | phrases["wish"])
        + 0.3 * (phrases["negation"] | phrases["inability"])
        + 0.15 * (phrases["stance"] | phrases["turn"])
        + 0.15 * np.isin(phrases["topic"], range(len(ASPECTS)))
    )
    opinion = np.sqrt(np.bincount(phrases.sentence, signs, count))
    story = np.sqrt(np.bincount(phrases.sentence, phrases["narration"], count))
    return special.expit(3.5 * (opinion - 0.3 * story) - 2)


def judge_english(batch: Batch) -> Judgements:
    """Give each judgement to its own aspect, or else to the nearest topic in its sentence."""
    phrases = _Phrases(batch)
    negates = _negations(phrases)
    tones, topics, aspects = _tones(phrases, negates), phrases["topic"], phrases["aspect"]
    is_topic = topics != NO_TOPIC

    general = np.flatnonzero((tones != 0) & (aspects == NO_TOPIC))
    subjects, distances = phrases.nearest(general, is_topic)
    is_near = distances <= TOPIC_REACH
    aspects[general[is_near]] = topics[subjects[is_near]]

    # A topic that was given none shares one, as in "great location and breakfast".
    is_left = is_topic.copy()
    is_left[subjects[is_near]] = False
    left = np.flatnonzero(is_left)
    judges, distances = phrases.nearest(left, tones != 0)
    is_absent = phrases.follows(left, negates, 1)
    opens_clause = (judges < left) & phrases.precedes(left, phrases["verb"], 0)
    is_listed = (distances <= LIST_REACH) & ~opens_clause
    tones[left] = np.select([is_absent, is_listed], [ABSENCE, SHARED * tones[judges]])
    aspects[left] = topics[left]

    is_read = batch.sentence_mask(in_english=True)
    kept = (aspects != NO_TOPIC) & (aspects < len(ASPECTS)) & is_read[phrases.sentence]
    return Judgements(
        owners=batch.owners[is_read],
        subjectivity=_subjectivity(phrases, len(is_read))[is_read],
        sentence=is_read.cumsum()[phrases.sentence[kept]] - 1,
        aspect=aspects[kept],
        tone=tones[kept],
    )
