from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest
from projects import Project

from stayrank.checks.rhythm import Rhythm
from stayrank.config.operations import ScheduleSettings
from stayrank.releases.as_of import choose_as_of

END = date(2024, 3, 31)


def evidence(*others, every=1, each_day=20):
    days = [END - timedelta(days=n) for n in range(0, 40 * every, every)] * each_day
    return Rhythm(Counter(sorted([*days, *(END + timedelta(n) for n in others)])))


@pytest.mark.parametrize("strays", [[], [365], [20], [9, 365, 7000], [365] * 60])
def test_stray_dates_do_not_end_the_data(strays):
    assert evidence(*strays).newest(7) == (END, len(strays))


def test_bookings_that_resume_are_no_strays():
    assert evidence(*[30, 31] * 20).newest(7) == (END + timedelta(31), 0)


def test_only_a_steady_rhythm_raises_the_freshness_limit():
    assert evidence(-220).usual_silence(7) == 7
    assert evidence(-100, -150, -220, -300, -400).usual_silence(7) == 7
    assert evidence(every=7).usual_silence(7) == 14


def test_a_feed_that_stalls_does_not_become_historical(tmp_path, monkeypatch):
    today = datetime.now(UTC).date()
    project = Project(tmp_path, cities=1, start=today - timedelta(today.weekday(), weeks=6))
    project.rank(project.as_of)
    later = today + timedelta(days=90)
    monkeypatch.setattr(ScheduleSettings, "today", lambda _: later)
    assert choose_as_of(project.settings)[0] == later


def test_a_schedule_replays_simulated_history_but_never_real_history(tmp_path):
    project, tonight = Project(tmp_path, cities=1), date(2040, 1, 1)
    project.rank(project.as_of)
    assert choose_as_of(project.settings, tonight)[0] == project.as_of
    real = project.settings.model_copy(update={"simulated": False})
    assert choose_as_of(real, tonight)[0] == tonight
