"""What the checks found, and how it is said."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from statistics import median_low
from typing import NamedTuple

from stayrank.checks.measures import MEASURES
from stayrank.checks.sources import EVIDENCE, UNDATED

PAST, READING, OTHER_CITIES, LIMIT = "its past", "its last reading", "other cities", "the limit"
EVERY_CITY = ""
_WORDS = {name: measure.words for name, measure in MEASURES.items()} | {
    "lost": "the count of {}",
    "left": "the count of rows that now give another {}",
    "came": "the share of hotels that used to give another {}",
    "backdated": "the count of searches or bookings with an old {}",
    "age": "the age in days of the newest {}",
    "spread": "the standard deviation of {}",
    "moves": "the standard deviation of each hotel's own {}",
    "response": "the weight of {} in a click",
}


class Finding(NamedTuple):
    """Days on which a figure was not what it should be. The table `findings` has its fields."""

    source: str
    city: str
    measure: str
    column: str
    first_day: date
    last_day: date
    before: float
    after: float
    against: str = PAST
    is_open: bool = False
    is_minor: bool = False

    @property
    def figure(self) -> str:
        return f"{self.measure}:{self.column}"

    @property
    def days(self) -> int:
        return (self.last_day - self.first_day).days + 1

    def lasts_until(self, night: date) -> bool:
        """Tell whether it has not ended by a night. Rows that are dated after it end nothing."""
        return self.is_open or self.last_day >= night

    def overlaps(self, other: "Finding") -> bool:
        """Tell whether another finding is of the same source and city, on any of the same days."""
        is_alike = (self.source, self.city) == (other.source, other.city)
        return is_alike and self.first_day <= other.last_day and other.first_day <= self.last_day

    def lies_within(self, other: "Finding") -> bool:
        return other.first_day <= self.first_day and self.last_day <= other.last_day


def figure_text(value: float) -> str:
    """Write a figure with three digits, or as a whole number if it has more."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def what_changed(finding: Finding) -> str:
    """Name a finding's figure, such as `the median price`."""
    column = finding.column
    if finding.measure == "single" and column != "rows":
        column = f"searches, each under its own {column},"
    if finding.measure == "events":
        column = f"rows, as {finding.source if finding.source in EVIDENCE else 'hotels'},"
    return _WORDS[finding.measure].format(column)


def cities_text(finding: Finding, others: int) -> str:
    """Name a finding's city, with a count of others."""
    more = f" and {others:,} more {'city' if others == 1 else 'cities'}" if others else ""
    return (finding.city or "every city") + more


def describe(finding: Finding, others: int = 0) -> str:
    """Say in one sentence where a finding is, since when, and its figure before and after.

    Args:
        others: How many more cities have the like.
    """
    where = cities_text(finding, others)
    before, after = figure_text(finding.before), figure_text(finding.after)
    when = f" from {finding.first_day} on"
    if finding.first_day == UNDATED:
        when = ""
    elif finding.days == 1 and finding.measure != "age":
        when = f" on {finding.first_day}"
    elif not finding.is_open or finding.against == READING:
        when = f" from {finding.first_day} to {finding.last_day}"
    change = f"is {after}{when}, against {before} for {finding.against}"
    if finding.against == LIMIT:
        change = f"is {after}, against a limit of {before}, with none{when}"
    if finding.against == PAST:
        change = f"went from {before} to {after}{when}"
    if finding.against == READING:
        change = f"went from {before} to {after} since the last run"
        change += when and f", for the rows{when.replace(' on ', ' of ')}"
    return f"In {finding.source}, {what_changed(finding)} in {where} {change}."


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Put open findings first and minor ones last. Ties keep their order, which is by cause."""
    return sorted(findings, key=lambda one: (one.is_minor, not one.is_open))


def _usual_start_first(fault: list[Finding]) -> list[Finding]:
    """In a small city, chance can make a fault seem to start a day early or late."""
    starts = Counter(finding.first_day for finding in fault)
    middle = median_low(starts.elements())
    return sorted(fault, key=lambda one: (-starts[one.first_day], abs(one.first_day - middle)))


def by_fault(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the findings that are one figure of one source, `worst_first` and a city once."""
    faults: dict[tuple, dict[str, Finding]] = {}
    for finding in worst_first(findings):
        fault = finding.source, finding.figure, finding.against, finding.is_minor
        when = None if finding.is_open else finding.first_day
        faults.setdefault((*fault, when), {}).setdefault(finding.city, finding)
    return [_usual_start_first([*cities.values()]) for cities in faults.values()]
