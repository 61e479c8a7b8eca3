"""Which of a booking's status words mean that it was a sale."""

import re
from collections.abc import Mapping

from stayrank.sources.cells import FLAGS
from stayrank.sources.grid import header_key

_STANDS = re.compile(
    r"ok|active|valid|new|accepted|booked|reserved|(?:re)?confirmed|guaranteed|(?:pre)?paid|modified"
    r"|amended|check(?:ed)?(?:in|out)|due(?:in|out)|inhouse|arrived|departed|stayed|completed?"
    r"|cancel+able|notcancel+ed"
)
_WHO = "(?:guest|customer|travel+er|user|hotel|property|host|system|agent|partner|ota|late|free)"
_CANCELLED = re.compile(
    rf"{_WHO}?cancel+(?:ed|ation)?(?:(?:by(?:the)?)?{_WHO}|with(?:out)?(?:fee|penalty))?"
    r"|cxl|void(?:ed)?|refunded|declined|rejected|expired|deleted|failed|noshow(?:ed)?"
)
_WITH_REMARK = re.compile(r"(?i)cancel+ed[\W_]")
_A_WORD = re.compile(r"[^\W\d]{1,30}|\w{1,3}")


def standard_status(word: str, mapped: Mapping[str, str]) -> str:
    """Cut a remark, which may name a guest, from a status such as `Cancelled by Jane`."""
    is_whole = header_key(word) in map(header_key, mapped) or _CANCELLED.fullmatch(header_key(word))
    return "Cancelled" if _WITH_REMARK.match(word) and not is_whole else word


def is_cancelled(word: str, mapped: Mapping[str, str]) -> bool | None:
    """Tell whether a status means no sale, as a no-show does. None if the word is not known."""
    key = header_key(word)
    for theirs, meaning in mapped.items():
        if header_key(theirs) == key:
            return meaning == "cancelled"
    return True if _CANCELLED.fullmatch(key) else False if _STANDS.fullmatch(key) else None


def is_flagged(word: str, mapped: Mapping[str, str]) -> bool | None:
    """Read a cell of an `is_cancelled` column: yes or no, or a status word."""
    return FLAGS.get(word.lower(), is_cancelled(standard_status(word, mapped), mapped))


def may_be_named(word: str, rows: int) -> bool:
    """Tell a status from a remark that slipped into its column, which no message may quote."""
    return bool(_A_WORD.fullmatch(word) or (rows >= 3 and re.fullmatch(r"[^@\d]{1,30}", word)))
