"""The date that a nightly run is for, when it is given none."""

from datetime import date, timedelta

from stayrank.checks.rhythm import Rhythm
from stayrank.checks.sources import EVIDENCE
from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.releases.live import open_release
from stayrank.releases.profiles import daily_events

HISTORICAL = timedelta(days=30)


def _event(settings: Settings) -> str:
    named = {"booking": settings.sources.bookings, "search": settings.sources.searches}
    return " or ".join(event for event, source in named.items() if source)


def choose_as_of(settings: Settings, scheduled: date | None = None) -> tuple[date, str]:
    """Give a run's date, and a sentence on why.

    It is the scheduled date or today, unless the data is historical. A file that has been cut short
    or has stopped growing looks historical too, so what is published has the last word.
    """
    lake, today = Lake(settings.lake), scheduled or settings.schedule.today()
    now = today, f"As of {today}, the scheduled date." if scheduled else f"As of today, {today}."
    if scheduled and not settings.simulated:
        return now
    if not (daily := daily_events(lake, *EVIDENCE)):
        return now
    newest, strays = Rhythm(daily).newest(settings.checks.max_input_age_days)
    if today - newest <= HISTORICAL:
        return now
    last = open_release(lake).newest()
    if last and last.computed_at.date() - last.as_of <= HISTORICAL:
        return now
    if last and last.as_of > newest + timedelta(days=1):
        return last.as_of, (
            f"As of {last.as_of}, the date of the published rankings, though the newest "
            f"{_event(settings)} is of {newest}. To go back on purpose, pass --as-of."
        )
    as_of = newest + timedelta(days=1)
    why = (
        f"As of {as_of}, the day after the newest {_event(settings)}, since the data is historical."
    )
    if strays:
        why += f" Check the dates of {strays:,} more, up to {max(daily)}: they stand"
        why += " far apart from the rest, and are left out."
    return as_of, why
