"""What the exports of Qualtrics and SurveyMonkey declare about their columns.

In Qualtrics the wording row names the questions, −99 is blank, and `1,3` is two ticks. In
SurveyMonkey both header rows make a name. Each platform's own columns and typed text are set aside,
as are Qualtrics' previews and spam.
"""

import re
from dataclasses import dataclass, field, replace

import pandas as pd

from stayrank.sources import header_key

RECORDS = "survey software's records"
ANCHORS = ["Respondent ID", "Collector ID"]  # SurveyMonkey's header may be mostly blank
_QUALTRICS = re.compile(
    "startdate|enddate|status|responsetype|ipaddress|progress|durationinseconds|finished"
    "|recordeddate|response(id|set)|recipient(lastname|firstname|email)|external(data)?reference"
    "|location(latitude|longitude|accuracy)|distributionchannel|userlanguage"
    "|q(recaptcha|relevantid|ballotbox).*"
)
# Timing and "Meta Info" questions, display orders, file uploads and scores.
_QUALTRICS_EXTRAS = re.compile(
    r"(?i:.*(_|- )((first|last)[ _]?click|page[ _]?submit|click[ _]?count))"
    r"|.*_(Browser|Version|Operating[ _]System|Resolution|User[ _]Agent|DO(_.*)?)"
    r"|QID\d+_(BROWSER|VERSION|OS|RESOLUTION|USERAGENT|FILE_\w+)|SC\d+|.*Meta Info ?-.*"
)
_NOT_A_RESPONSE = r"(?i).*(?:preview|test|spam).*|1|2|8|9|12|17"  # a status, in words or codes
_MONKEY = re.compile(
    r"(respondent|collector)id|(start|end)date|date(created|modified)|(ip|email)address"
    r"|(first|last)name|custom(data)?\d*"
)
_TYPED = re.compile(r"(?i)open-ended response|.*\(please (specify|explain|describe)\).*|comments?")


@dataclass(frozen=True)
class Heading:
    """What a file says about a column.

    Attributes:
        name: Its header, numbered where it repeats.
        label: The question's wording.
        kind: Where declared: number, ordered or nominal; choice, for one or several options;
            tick, for one option's box; typed, for a box that respondents type in; or weight.
        labels: The word for each coded value.
        missing: Values declared to mean no answer.
        aside: Why it is no question, if it is none.
    """

    name: str
    label: str = ""
    kind: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    aside: str = ""


def _qualtrics(heading: Heading, description: str, is_export: bool) -> Heading:
    """Apply Qualtrics' conventions to a column, given the JSON that a CSV has under its wording."""
    found = re.search(r"""ImportId["']: ?["']([^"']*)""", description)
    import_id = found[1] if found else ""
    words = (heading.name, heading.label, import_id)
    is_own = any(_QUALTRICS.fullmatch(header_key(word)) for word in words)
    is_question = import_id.startswith("QID") or (not found and heading.name.startswith("Q"))
    if (is_own and not import_id.startswith("QID")) or any(map(_QUALTRICS_EXTRAS.fullmatch, words)):
        return replace(heading, aside=RECORDS)
    if heading.name.endswith("_TEXT"):
        return replace(heading, aside="free text")
    kind = "choice" if is_question and is_export and not heading.kind else heading.kind
    kind = "typed" if import_id.endswith("_TEXT") else "tick" if "choiceId" in description else kind
    return replace(heading, kind=kind, missing=(*heading.missing, "-99"))


def _survey_monkey(header: list[str], details: list[str]) -> list[Heading]:
    """Name columns from both header rows. A question's wording stands only over its first."""
    headings, question = [], ""
    for above, detail in zip(header, details, strict=True):
        question = above or (question if detail else "")
        is_item = detail and detail.casefold() not in ("response", "open-ended response")
        name = f"{question} - {detail}" if is_item else question
        aside = RECORDS if not detail and _MONKEY.fullmatch(header_key(name)) else ""
        headings.append(
            Heading(name, kind="typed" if _TYPED.fullmatch(detail) else "", aside=aside)
        )
    return headings


def _has_second_header(header: list[str], cells: pd.DataFrame) -> bool:
    first = cells.iloc[0].fillna("").str.casefold()
    marked = first.isin(["response", "open-ended response"])
    if marked.any():
        return not (cells.loc[:, marked].iloc[1:] == cells.loc[:, marked].iloc[0]).any(axis=None)
    return header_key(header[0]) == "respondentid" and not first.iloc[0] and "" in header


def apply_platform(
    headings: list[Heading], cells: pd.DataFrame
) -> tuple[list[Heading], pd.DataFrame, list[str]]:
    """Take a platform's further header rows, previews and spam out of the cells, with notes."""
    header, top = [h.name for h in headings], cells.head(2).fillna("").to_numpy().tolist()
    if top and _has_second_header(header, cells):
        return _survey_monkey(header, top[0]), cells.iloc[1:], []

    def own(row: list[str]) -> set[str]:
        return set(filter(_QUALTRICS.fullmatch, map(header_key, row)))

    described = [n for n, row in enumerate(top) if any("ImportId" in cell[:12] for cell in row)]
    below = own(top[0]) if top else set()
    is_worded = described == [1] or (len(below) > 1 and bool(below & {"startdate", "responseid"}))
    if not (described or is_worded or len(own(header)) >= 4):
        return headings, cells, []
    if is_worded:
        headings = [replace(h, label=label) for h, label in zip(headings, top[0], strict=True)]
    descriptions = top[described[0]] if described else [""] * len(header)
    is_export = bool(described) or is_worded
    headings = [_qualtrics(*pair, is_export) for pair in zip(headings, descriptions, strict=True)]
    cells = cells.iloc[described[0] + 1 if described else int(is_worded) :]
    unreal = pd.Series(False, cells.index)
    for place, heading in enumerate(headings):
        keys = {header_key(heading.name), header_key(heading.label)}
        if heading.aside and keys & {"status", "responsetype", "distributionchannel"}:
            unreal |= cells[place].astype("str").str.fullmatch(_NOT_A_RESPONSE, na=False)
    notes = [f"Set aside {unreal.sum():,} preview, test or spam rows."] if unreal.any() else []
    return headings, cells[~unreal], notes
