"""Answers as people and survey software write them."""

import re
import unicodedata

import pandas as pd

from stayrank.sources.cells import MISSING
from stayrank.sources.numbers import parse_numbers

OFF_SCALE = re.compile(
    r"(i )?(don'?t|do not) know.*|not sure|unsure|unknown|not applicable|does not apply|can'?t say"
    r"|no opinion|others?( ?[(:].*)?|.* \(n/a\)|分からない|わからない|その他|不明|不知道|不清楚"
)
_BLANK = MISSING - {"none"} | {""}  # "None" answers many questions
_REFUSAL = re.compile(
    r"(i('d| would)? )?(prefer|rather) not to \w+|no (answer|response)|not answered|refused|missing"
    r"|#(null|div/0|value|ref|num)!|#name\?|(.*/)?(無回答|未回答|回答しない|答えたくない)"
)


def answer_key(answer: object) -> str:
    """Strip an answer of differences of case, spacing, dashes and endings that typing makes."""
    text = " ".join(unicodedata.normalize("NFKC", str(answer)).casefold().split())
    text = re.sub(r" ?[-‐‑–—−~〜] ?", "-", text.replace("’", "'")).rstrip(".。")
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", text)


def is_unanswered(key: str) -> bool:
    """Tell whether an answer's key is a blank or a refusal."""
    return key in _BLANK or bool(_REFUSAL.fullmatch(key))


def read_numbers(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Parse numbers, in full-width digits too. What is no number gives NaN."""
    return parse_numbers(cells.str.normalize("NFKC"), decimal)
