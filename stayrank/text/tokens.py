"""What one run of characters between spaces contributes to a text's counts."""

import re
import unicodedata
from functools import lru_cache, partial
from typing import NamedTuple

from stayrank.text import words

LINE_BREAK = "\x01"
NEVER, BEFORE_CAPITAL, UNLESS_FIRST, ALWAYS = range(4)  # when a token ends its sentence
MAX_LENGTH = 200
MIN_SLIP_LENGTH = 8  # a shorter unknown word with a capital is more often a name

_TITLES = "st mr mrs ms dr prof mt ft jr sr vs approx incl esp e.g i.e eg ie blk ca cf capt"
_SHORTENED = "etc no min mins hr hrs sq km rd ave blvd apt bldg inc ltd co jan feb aug sept oct nov"
_ENDINGS = dict.fromkeys(_TITLES.split(), NEVER) | dict.fromkeys(_SHORTENED.split(), BEFORE_CAPITAL)
_ADDRESS = re.compile(r"://|^\W*www\.|\w@\w|\w\.(?:com|org|net)\b")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_STOP = re.compile(r"(?<![.!?…。！？])([.!?…。！？]+)([^\w.!?…。！？]*)$")
_NOT_LATIN = re.compile(r"[^\x00-\u024f\u1e00-\u1eff]")
# English word lists also have de, la, el and the like.
_SHORT_ENGLISH = re.compile(r"i|a[mst]|b[ey]|go|he|i[fst]|my|o[fkr]|to|u[ps]|we")
_FOREIGN = re.compile(r"[dl][aeu]|e[lnst]|y|un[ae]?|que|con|del|para|les|pas|nous|di|che|os|mit")
_INTERNATIONAL = ("hotel", "hostel")


class Token(NamedTuple):
    """Counts, each for a token inside a sentence.

    Attributes:
        foreign: Evidence of another language, in words.
        first_foreign, first_errors: What is added where it starts a sentence, since a capital
            there does not mark a name.
    """

    length: int = 0
    words: int = 0
    letters: int = 0
    syllables: int = 0
    polysyllables: int = 0
    errors: int = 0
    first_errors: int = 0
    english: int = 0
    foreign: int = 0
    first_foreign: int = 0
    ending: int = NEVER
    is_capital: int = 0


def _ending(token: str) -> int:
    if token == LINE_BREAK:
        return ALWAYS
    if token[-1].isalnum() or token[-1] == ",":
        return NEVER
    if not (stop := _STOP.search(token)) or stop[2].endswith((",", ";", ":")):
        return NEVER
    marks, after, body = stop[1], stop[2], token[: stop.start()].lstrip("(\"'“‘[")
    if marks == ".":
        if body.lower() in _ENDINGS:
            return _ENDINGS[body.lower()]
        if re.fullmatch(r"[A-HJ-Z]", body):
            return NEVER
        if re.fullmatch(r"[\d:]*(?:[A-Za-z]\.)+[A-Za-z]", body):
            return BEFORE_CAPITAL
        if re.fullmatch(r"\d\d?", body):  # the number of a list's item
            return UNLESS_FIRST
    trails_off = marks.endswith(("..", "…"))
    return BEFORE_CAPITAL if trails_off or after.startswith(tuple("\"'”)")) else ALWAYS


def _without_accents(word: str) -> str:
    if word.isascii():
        return word
    return unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode()


@lru_cache(maxsize=2**17)
def _describe_word(word: str) -> Token:
    size = len(word) - word.count("'")
    if _NOT_LATIN.search(word):  # some scripts put no spaces between words
        return Token(letters=size, syllables=1, foreign=max(size // 3, 1))
    plain = _without_accents(word.lower())
    if not plain.replace("'", "").isalpha():
        return Token(letters=size, syllables=1)
    syllables, frequency = words.count_syllables(plain), words.frequency(plain)
    counts = partial(Token, letters=size, syllables=syllables, polysyllables=syllables >= 3)
    if _FOREIGN.fullmatch(word):  # with a capital, it is more often part of a name
        return counts(foreign=1, errors=not frequency)
    if plain in _INTERNATIONAL:
        return counts()
    if frequency >= words.FAMILIAR and word.isascii():
        return counts(english=len(word) > 2 or bool(_SHORT_ENGLISH.fullmatch(plain)))
    is_unknown = not frequency and word.isascii() and len(word) > 1
    if word.islower():
        is_error = is_unknown and not words.is_listed_name(plain)
        return counts(errors=is_error, foreign=not frequency or not word.isascii())
    is_slip = is_unknown and len(word) >= MIN_SLIP_LENGTH and word.istitle()
    is_slip = is_slip and not words.is_pronounced(plain) and words.resembles_common_word(plain)
    return counts(first_errors=is_slip, first_foreign=not frequency or not word.isascii())


@lru_cache(maxsize=2**17)
def describe(token: str) -> Token:
    """A hyphenated word is one word, whose parts are spelled and judged long one by one."""
    length, token = len(token), token[-MAX_LENGTH:]
    if token.isalpha():
        return Token(length, 1, *_describe_word(token)[2:-2], NEVER, token[0].isupper())
    parts = _WORD.findall(token)
    is_capital = bool(parts) and parts[0][0].isupper()
    if parts and _ADDRESS.search(token):
        counts = Token(letters=1, syllables=1)
    elif len(parts) == 1:
        counts = _describe_word(parts[0])
    else:
        counts = Token(*map(sum, zip(*map(_describe_word, parts), strict=True)))
    return Token(length, bool(parts), *counts[2:-2], _ending(token), is_capital)
