"""Users' text, made inert for the places it is written to."""

import re

import pandas as pd

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def for_terminal(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def for_markdown(text: str) -> str:
    """One line in which no character is markup or makes a link."""
    return re.sub(
        r"[!-+/:-@\[-`{-~]|(?<=\w)\.(?=[^\W\d])",
        lambda m: f"&#{ord(m[0])};",
        " ".join(text.split()),
    )


def for_spreadsheet(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def quote(cell: object) -> object:
        risky = isinstance(cell, str) and re.match(r"[\t\r]|\s*[-=+@]", cell)
        return f"'{cell}" if risky else cell

    texts = frame.select_dtypes(["str", "object", "category"])
    quoted = frame.copy()
    for name in texts:
        quoted[name] = texts[name].astype(object).map(quote)
    return quoted.rename(columns=quote)
