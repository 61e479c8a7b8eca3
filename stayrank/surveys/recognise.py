"""Deciding what a column is: a number, a scale, a choice, several choices, or no question."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stayrank.config.surveys import CodebookEntry
from stayrank.errors import InputError
from stayrank.surveys.answers import OFF_SCALE, answer_key, is_unanswered, read_numbers
from stayrank.surveys.platforms import Heading
from stayrank.surveys.questions import NO, YES, Question
from stayrank.surveys.scales import order_answers
from stayrank.surveys.ticks import find_options

MAX_ANSWERS = 60
FEW_ANSWERS = 12
_PERSON = "respondent|resp|participant|panell?ist|case|record|row|serial|interview|questionnaire"
_ID = re.compile(
    r"(.*\b)?(id|uuid|guid|e-?mail( address)?|ip( address)?|(first|last|full|user) ?name)"
    rf"|name|(tele)?phone( number)?|(({_PERSON}) ?)?(id|no|nr|num|number|#)|{_PERSON}|index"
    r"|.*(番号|序号|编号)|氏名"
)
_TIME = re.compile(
    r"timestamp|(.* )?date( .*)?|.*\b(created|submitted|updated|started)( at)?"
    r"|タイムスタンプ|.*日時"
)
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATE = (
    r"(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)\b"
    rf"|\d\d?:\d\d:\d\d|(?:\w+, )?(?:\d\d?[- ]{_MONTH}|{_MONTH} \d\d?),?[- ]\d\d).{{0,25}}"
)
_EMAIL = r"[^\s@]@[^\s@]+\.\w"
_CODES_AMONG_WORDS = {"-1", "-9", "-66", "-77", "-88", "-97", "-98", "-99", "-999"}
_CONTACT = r"\S+@\S+\.\S+|https?://\S+|\d{1,3}(?:\.\d{1,3}){3}"
_NINES = {97, 98, 99, 997, 998, 999, 9998, 9999}
_NEGATIVES = {-1, -2, -3, -4, -7, -8, -9, -66, -77, -88, -97, -98, -99, -999, -9999}


@dataclass(frozen=True)
class ColumnReading:
    """A column's questions, or else why it is set aside; and any guessed missing codes."""

    questions: list[Question] = field(default_factory=list)
    aside: str = ""
    guessed: tuple[str, ...] = ()


def missing_codes(values: set[float]) -> tuple[str, ...]:
    """Return the conventional codes that lie well off a short scale of whole numbers."""
    codes = values & (_NEGATIVES | _NINES)
    rest = values - codes
    if len(rest) < 2 or min(rest) < 0 or any(value % 1 for value in rest):
        return ()
    if max(rest) > 20:
        codes = {code for code in codes if code <= -66 or code > 8 * max(rest)}
    elif -1 in values and (0 in values or -min(values) == max(rest)):  # a scale about zero
        codes = {code for code in codes if abs(code) > max(rest) + 1}
    return tuple(f"{code:g}" for code in sorted(codes))


def _is_serial(numbers: pd.Series) -> bool:
    """Distinct whole numbers that count rows, or are as long as a phone number or Unix time."""
    if len(numbers) < 10 or (numbers % 1).any() or numbers.nunique() < 0.98 * len(numbers):
        return False
    dense = numbers.max() - numbers.min() < 1.5 * len(numbers) and len(numbers) >= 30
    return dense or numbers.min() > 1e8 or (numbers.diff().dropna() > 0).mean() > 0.95


def _may_be_ticks(counts: Counter[str], decimal: str | None) -> bool:
    """Tell whether cells such as `1,3` could be lists of small codes."""
    lists = [cell.replace(" ", "").split(",") for cell in counts if re.fullmatch(r"[\d,. ]+", cell)]
    several = [codes for codes in lists if len(codes) > 1]
    is_halves = decimal != "." and all(codes[1:] == ["5"] for codes in several)
    are_codes = all(re.fullmatch(r"[1-9]|[1-3]\d|9[6-9]", c) for codes in lists for c in codes)
    return bool(several) and are_codes and not is_halves and all(len({*c}) == len(c) for c in lists)


def _labelled(question: Question, heading: Heading, present: set[str]) -> Question:
    """A column whose file gives words for its codes, or for some of them."""
    labels = {
        code: label or code
        for code, label in heading.labels.items()
        if answer_key(code) not in question.missing
    }
    known = set(map(answer_key, labels))
    bare = sorted(key for key in present if key not in known)
    is_numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", code) for code in [*labels, *bare])
    off_scale = tuple(answer_key(c) for c in labels if OFF_SCALE.fullmatch(answer_key(labels[c])))
    points = sorted(float(c) for c in {*known, *bare} - {*off_scale}) if is_numeric else []
    worded = {float(code) for code in known - {*off_scale}} if is_numeric else set()
    ends_only = len(points) > 2 and worded == {points[0], points[-1]}
    is_scale = ends_only or (heading.kind != "nominal" and len(bare) >= max(len(worded), 1))
    if (
        is_numeric
        and bare
        and len(points) > FEW_ANSWERS
        and (ends_only or heading.kind != "nominal")
    ):
        return replace(question, kind="number", missing=question.missing + off_scale)
    labels |= {key: key for key in bare}
    if is_numeric:
        labels = dict(sorted(labels.items(), key=lambda pair: float(pair[0])))
    answers = tuple(dict.fromkeys(labels.values()))
    codes = {answer_key(code): label for code, label in labels.items() if code != label}
    scale = order_answers(answers)
    if not scale and (heading.kind == "ordered" or (is_numeric and is_scale)):
        scale = tuple(a for a in answers if not OFF_SCALE.fullmatch(answer_key(a)))
    return _with_answers(replace(question, codes=codes), answers, scale)


def _with_answers(
    question: Question, answers: tuple[str, ...], scale: tuple[str, ...] | None
) -> Question:
    """Nominal, or ordered with whatever is off the scale counted as no answer."""
    if not scale:
        return replace(question, kind="nominal", answers=answers)
    codes = {code: answer for code, answer in question.codes.items() if answer in scale}
    missing = (*question.missing, *sorted(question.codes.keys() - codes))
    return replace(question, kind="ordered", answers=scale, codes=codes, missing=missing)


def _spellings(cells: pd.Series, missing: tuple[str, ...]) -> Counter[str]:
    """The count of each answer given, under its commonest spelling."""
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for text, count in sorted(cells.value_counts().items(), key=lambda p: (-p[1], p[0])):
        if (key := answer_key(text)) not in missing and not is_unanswered(key):
            counts[spelling.setdefault(key, text)] += count
    return counts


def _by_codebook(
    question: Question, entry: CodebookEntry, cells: pd.Series, fewest: int
) -> Question:
    answers = tuple(entry.answers or dict.fromkeys(entry.codes.values()))
    kind = "ordered" if entry.kind == "ordered" or (entry.answers and not entry.kind) else "nominal"
    scale = answers if kind == "ordered" else None if entry.kind else order_answers(answers)
    codes = {answer_key(code): answer for code, answer in entry.codes.items()}
    question = _with_answers(replace(question, codes=question.codes | codes), answers, scale)
    if unknown := question.read(cells)[1]:
        problem = f"{question.column} has answers that its codebook lacks."
        counts = cells[cells.isin(unknown)].value_counts()
        named = [repr(text[:40]) for text in counts.index[counts >= fewest][:8]]
        rare = cells.index[cells.isin(counts.index[counts < fewest])]
        shown = ", ".join([*named, *(f"row {row}" for row in rare[:5])])
        raise InputError(problem, "Add them to its `answers`, `codes` or `missing`.", cell=shown)
    return question


def _unasked(heading: Heading, given: pd.Series) -> str:
    """Why a column is no question, where its header or the form of its cells shows that."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", heading.name).casefold().strip()
    if heading.aside:
        return heading.aside
    if _ID.fullmatch(words) and given.nunique() > min(0.3 * len(given) + 2, 2 * FEW_ANSWERS):
        return "ids"
    if _TIME.fullmatch(words) and given.nunique() > FEW_ANSWERS:
        return "timestamps"
    forms = (("timestamps", _DATE), ("ids", _CONTACT))
    return next((why for why, form in forms if given.str.fullmatch(form).mean() > 0.8), "")


def _number(
    question: Question, heading: Heading, numbers: pd.Series, entry: CodebookEntry, keep: bool
) -> ColumnReading:
    """Read a column of numbers, which a file may declare to be the codes of categories."""
    if not keep and heading.kind != "number" and _is_serial(numbers):
        return ColumnReading(aside="ids")
    values = set(np.unique(numbers).tolist())
    guessed = () if heading.kind == "number" or entry.kind else missing_codes(values)
    question = replace(question, missing=question.missing + guessed)
    values -= set(map(float, guessed))
    is_coded = heading.kind == "nominal" and not entry.kind and not any(v % 1 for v in values)
    if is_coded and len(values) > MAX_ANSWERS:
        problem = f"{heading.name} is declared nominal, but has {len(values):,} different numbers."
        raise _two_ways(problem, heading.name, "number", "nominal")
    if is_coded or (values == {0, 1} and heading.kind != "number"):
        answers = tuple(f"{value:.0f}" for value in sorted(values))
        question = replace(question, kind="nominal", answers=answers)
    return ColumnReading([question], guessed=guessed)


def _two_ways(problem: str, column: str, kind: str, other: str) -> InputError:
    remedy = (
        f'Under [sources.surveys.codebook] set "{column}" = {{ kind = "{kind}" }} or "{other}"; '
        f'or pass --kind "{column}={kind}".'
    )
    return InputError(problem, remedy)


def _choice(question: Question, counts: Counter[str], fewest: int, keep: bool) -> ColumnReading:
    """Read a single choice, unless most respondents wrote something of their own."""
    common = sum(count for count in counts.values() if count >= fewest)
    is_open = len(counts) > max(2 * FEW_ANSWERS, 0.3 * counts.total())
    if not keep and (is_open or common < counts.total() / 3):
        spaced = any(" " in answer or not answer.isascii() for answer in counts)
        is_id = len(counts) == counts.total() > 2 and not spaced
        return ColumnReading(aside="ids" if is_id else "free text")
    answers = (a for a, _ in counts.most_common(MAX_ANSWERS) if not re.search(_EMAIL, a))
    return ColumnReading([replace(question, kind="nominal", answers=tuple(sorted(answers)))])


def recognise(
    heading: Heading,
    cells: pd.Series,
    entry: CodebookEntry,
    decimal: str | None,
    fewest: int,
    keep: bool = False,
) -> ColumnReading:
    """Decide a column's questions. The codebook outranks the file, and the file any guess.

    Args:
        fewest: The respondents that an option of a multi-select question needs.
        keep: Use the column even if it looks like ids, times or free text.

    Raises:
        InputError: The column can be read in two ways, or does not fit its codebook.
    """
    refusals = [code for code, label in heading.labels.items() if is_unanswered(answer_key(label))]
    missing = (*heading.missing, *map(answer_key, [*entry.missing, *refusals]))
    if entry.kind == "ignore":
        return ColumnReading(aside="ignored in the settings")
    counts = _spellings(cells, missing)
    codes = [answer for answer in counts if re.fullmatch(r"-?[\d.,]+", answer)]
    guessed = tuple(codes) if len(codes) < len(counts) and {*codes} <= _CODES_AMONG_WORDS else ()
    counts, missing = _spellings(cells, missing + guessed) if guessed else counts, missing + guessed
    question = Question(heading.name, "number", column=heading.name, missing=missing)
    if not counts:
        return ColumnReading(aside="empty")
    if entry.kind in (None, "ordered", "nominal") and (entry.answers or entry.codes):
        listed = {answer_key(answer): answer for answer in entry.answers}
        words = {answer_key(c): listed.get(answer_key(w)) for c, w in heading.labels.items()}
        question = replace(question, codes={code: word for code, word in words.items() if word})
        return ColumnReading([_by_codebook(question, entry, cells, fewest)])
    keep = keep or entry.kind is not None
    keys = {answer_key(answer) for answer in counts}
    given = cells[cells.isin([t for t in cells.dropna().unique() if answer_key(t) in keys])]
    if not keep and (why := _unasked(heading, given)):
        return ColumnReading(aside=why)

    yes_no = replace(question, kind="nominal", answers=(NO, YES))
    common = [answer for answer, count in counts.items() if count >= fewest]
    ticked = [answer for answer in common if answer != "0"]
    is_named = any((heading.label or heading.name).endswith(f" - {answer}") for answer in ticked)
    is_box = (len(counts) == 1 and len(heading.labels) < 2) or is_named or heading.kind == "tick"
    if is_box and len(ticked) == 1 and heading.kind not in ("typed", "number") and not entry.kind:
        option, mark = heading.labels.get(ticked[0], ticked[0]), answer_key(ticked[0])
        return ColumnReading([replace(yes_no, option=option, codes={mark: YES})])
    if heading.labels and entry.kind not in ("number", "multiple"):
        question = _labelled(question, replace(heading, kind=entry.kind or heading.kind), keys)
        kind = "nominal" if entry.kind == "nominal" else question.kind
        return ColumnReading([replace(question, kind=kind)])

    is_multiple = entry.kind == "multiple"
    if not entry.kind and _may_be_ticks(counts, decimal):
        is_multiple = heading.kind == "choice" or any(re.search(",.*,|, ", c) for c in counts)
        if not is_multiple:
            problem = f"{heading.name} may hold ticked codes, or numbers with a decimal comma."
            raise _two_ways(problem, heading.name, "multiple", "number")
    if not is_multiple and entry.kind != "nominal":
        numbers = read_numbers(given, decimal)
        stray = sum(not OFF_SCALE.fullmatch(answer_key(text)) for text in given[numbers.isna()])
        is_worded = stray or entry.kind == "ordered"
        scale = order_answers([*counts]) or order_answers(common) if is_worded else None
        is_long = numbers.nunique() > FEW_ANSWERS
        is_number = numbers.count() and (is_long or not scale) and stray <= 0.1 * len(given)
        if is_number or entry.kind == "number":
            return _number(question, heading, numbers.dropna(), entry, keep)
        if scale:
            return ColumnReading([_with_answers(question, scale, scale)], guessed=guessed)
        if entry.kind == "ordered":
            remedy = "List its `answers` in the codebook, lowest first."
            raise InputError(f"{heading.name} has no known order.", remedy)
    if heading.kind == "typed" and not keep:
        return ColumnReading(aside="free text")
    separator, options = find_options(counts, fewest, is_multiple)
    if (options or is_multiple) and entry.kind != "nominal":
        options = entry.answers or [option for option in options if not re.search(_EMAIL, option)]
        whole = tuple(option for option in options if separator in option)
        yes_no = replace(yes_no, separator=separator, whole=whole)
        return ColumnReading([replace(yes_no, option=option) for option in options], "", guessed)
    return replace(_choice(question, counts, fewest, keep), guessed=guessed)
