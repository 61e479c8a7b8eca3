"""Numbers as people write them: `$1,150.00`, `1.150,00 €`, `(12)`, `4 stars`."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₩₹฿₫₽₺₱円]|[A-Z]{3}|Rp|RM|kr\.?|zł|Kč"
_CODES = dict(
    pair.split("=")
    for pair in [
        "€=EUR",
        "EURO=EUR",
        "£=GBP",
        "円=JPY",
        "₩=KRW",
        "₹=INR",
        "฿=THB",
        "₫=VND",
        "₽=RUB",
        "₺=TRY",
        "₱=PHP",
        "RP=IDR",
        "RM=MYR",
        "ZŁ=PLN",
        "KČ=CZK",
        "RMB=CNY",
        "US$=USD",
        "A$=AUD",
        "AU$=AUD",
        "CA$=CAD",
        "HK$=HKD",
        "NZ$=NZD",
        "S$=SGD",
        "R$=BRL",
        "MX$=MXN",
        "NT$=TWD",
    ]
)
_SHARED = {
    "$": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP",
    "C$": "CAD NIO",
    "¥": "JPY CNY",
    "KR": "SEK NOK DKK ISK",
}
_WRITTEN = re.compile(
    rf"(?P<open>[-−(+])?\s*(?P<before>{_CURRENCY})?\s*(?P<minus>[-−])?"
    r"(?P<digits>[\d.,][\d.,'’\s]*?)(?P<power>[eE][-+]?\d+)?"
    rf"(?:[.,]-)?\s*(?P<after>{_CURRENCY})?(?:[- ]?(?i:stars?)|[★*])?(?P<close>[-−)])?"
)
_PLAIN = r"-?[0-9]+(?:\.[0-9]{1,2}|\.[0-9]{4,})?"  # the same number under either convention
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"(?:\d*|\d{1,3}(?:[,'’\s]\d{2,3})*[,'’\s]\d{3})(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|\d{1,3}(?:[.'’\s]\d{3})+)(?:,\d*)?"),
}


class Ambiguous(Exception):
    """A value has two readings. Its arguments are the row, the problem and the setting."""


def _marks(digits: str) -> list[str]:
    """The decimal marks under which these digits make a number."""
    if _EITHER.fullmatch(digits):
        return [".", ","]
    marks = [mark for mark, form in _GROUPED.items() if form.fullmatch(digits)]
    return [mark for mark in marks if mark in digits] or marks


def _written(text: pd.Series) -> dict[str, re.Match[str]]:
    distinct = pd.Series(text.unique())
    rest = distinct[~distinct.str.fullmatch(_PLAIN, na=True)]
    return {v: match for v in rest if len(v) < 60 and (match := _WRITTEN.fullmatch(v))}


def decimal_marks(columns: Iterable[pd.Series]) -> set[str]:
    """The decimal marks that these columns are seen to use."""
    seen = set()
    for column in columns:
        text = pd.Series(column.unique())
        if text.str.fullmatch(r"-?\d+\.(?:\d{1,2}|\d{4,})", na=False).any():
            seen.add(".")
        for match in _written(text).values():
            if len(marks := _marks(match["digits"])) == 1:
                seen.add(marks[0])
    return seen


def currency_code(written: str) -> str:
    """Give the ISO code that a symbol stands for. One that several share, such as `$`, stays."""
    written = written.upper().removesuffix(".")
    return _CODES.get(written, written)


def currencies(text: pd.Series) -> dict[str, str]:
    """Find the currency of each amount that is written with one."""
    if not text.str.contains(r"[^\d.,-]").any():
        return {}
    marks = {value: match["before"] or match["after"] for value, match in _written(text).items()}
    return {value: currency_code(mark) for value, mark in marks.items() if mark}


def resolve_currencies(given: Iterable[str]) -> dict[str, str]:
    """Give each currency its code. A shared symbol is the one code beside it that it can mean."""
    codes = {written: currency_code(written) for written in given}
    for written, code in codes.items():
        if len(meant := {*may_mean(code)} & {*codes.values()}) == 1:
            codes[written] = meant.pop()
    return codes


def may_mean(symbol: str) -> list[str]:
    """List the currencies that share a symbol such as `$`. Any other has none."""
    return _SHARED.get(symbol, "").split()


def distinct_currencies(given: Iterable[str]) -> set[str]:
    """Give the different currencies among codes and symbols."""
    return set(resolve_currencies(given).values())


def parse_numbers(text: pd.Series, decimal: str | None = ".") -> pd.Series:
    """Floats, null where the text is no number. `decimal` settles values such as 1,150."""
    plain = text.str.fullmatch(_PLAIN, na=False)
    values = {}
    for value, match in _written(text).items():
        marks = _marks(match["digits"])
        if not marks or not re.search(r"\d", match["digits"]):
            continue
        if decimal is None and _EITHER.fullmatch(match["digits"]):
            problem = f"{value!r} may have a decimal mark or a thousands separator"
            raise Ambiguous((text == value).idxmax(), problem, 'decimal = "." or ","')
        mark = decimal if decimal in marks else marks[0]
        digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
        negative = match["minus"] or match["close"] or match["open"] not in (None, "+")
        values[value] = float(digits + (match["power"] or "")) * (-1 if negative else 1)
    numbers = text.where(plain).astype("float64[pyarrow]").astype("float64")
    if values:
        numbers = numbers.fillna(text.map(values).astype("float64"))
    return numbers.where(np.isfinite(numbers))
