"""Nights, backfills, bad exports and operators' commands in any order, against a plain model."""

import random
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count

import pandas as pd
import pytest
from projects import Project

from stayrank.config.operations import CheckSettings
from stayrank.errors import StayrankError
from stayrank.lake import Lake, fingerprint
from stayrank.releases import overrides
from stayrank.releases.evidence import Evidence
from stayrank.releases.publish import Candidate, Publisher
from stayrank.schemas.rankings import RANKINGS
from stayrank.weeks import monday_of, week_of

CITY, DAY = "Port Alder", timedelta(days=1)
PRICE_LEVELS = {"good": 1, "cut short": 1, "in cents": 100}  # by export


@dataclass(eq=False)
class Ranking:
    week: str
    as_of: date
    export: str
    is_night: bool
    made: int
    verdict: str


class Model:
    """What the manual says should happen, with no lake."""

    def __init__(self):
        self.rankings, self.clock, self.is_withdrawn = [], count(), False

    def newest(self, week=None, until=date.max, verdicts=("good",)):
        found = [r for r in self.rankings if week in (None, r.week) and r.as_of <= until]
        found = [r for r in found if r.verdict in verdicts]
        return max(found, key=lambda r: (r.as_of, r.made), default=None)

    @property
    def weeks(self):
        return sorted({r.week for r in self.rankings})

    @property
    def live(self):
        return [] if self.is_withdrawn else [r for w in self.weeks if (r := self.newest(w))]

    def run(self, as_of, weeks, export, is_night):
        """Gives whether the run is held."""

        def is_due(week):
            standing = self.newest(week, as_of, ("good", "held"))
            same = [
                r for r in self.rankings if (r.week, r.as_of, r.export) == (week, as_of, export)
            ]
            return not any(
                r.verdict == "overruled" or r is standing is self.newest(week, as_of) for r in same
            )

        def is_published(week):
            return (last := self.newest(week)) and (last.as_of, last.export) == (as_of, export)

        def is_bad(week):
            last = self.newest(week, as_of) or self.newest(None, as_of) or self.newest()
            is_mispriced = last and PRICE_LEVELS[last.export] != PRICE_LEVELS[export]
            return export == "cut short" or is_mispriced

        due = [week for week in weeks if is_due(week)]
        is_held = any(map(is_bad, due))
        verdicts = {w: "held" if is_held and not is_published(w) else "good" for w in due}
        self.rankings = [
            r for r in self.rankings if r.week not in due or (r.as_of, r.export) != (as_of, export)
        ]
        for week, verdict in verdicts.items():
            self.rankings.append(Ranking(week, as_of, export, is_night, next(self.clock), verdict))
        return "held" in verdicts.values()

    def accept(self):
        latest = [self.newest(w, verdicts=("good", "held", "overruled")) for w in self.weeks]
        others = [*latest, *filter(None, [self.newest()])]

        def is_of_last_run(held):
            since = [r for r in others if r.made > held.made]
            is_night_since = any(r.is_night and r.as_of != held.as_of for r in since)
            is_export_since = any(r.export != held.export for r in since)
            return not is_night_since and (held.is_night or not is_export_since)

        holds = [r for r in latest if r.verdict == "held" and is_of_last_run(r)]
        for ranking in [] if self.is_withdrawn else holds:
            ranking.verdict = "good"
        return bool(holds) and not self.is_withdrawn

    def roll_back(self, week):
        if self.is_withdrawn or not (last := self.newest(week)):
            return False
        run = [r for r in self.live if (r.as_of, r.export) == (last.as_of, last.export)]
        run = [r for r in run if week in (None, r.week)]
        if not any(r.verdict == "good" and r not in run for r in self.rankings):
            return False
        for ranking in run:
            ranking.verdict = "overruled"
        return True


class Machine:
    def __init__(self, folder, template, seed):
        self.lake, self.template, self.random = Lake(folder), template, random.Random(seed)
        self.model, self.today, self.export = Model(), date(2025, 3, 4), "good"

    def _run(self, as_of, weeks, is_night):
        export, level = self.export, PRICE_LEVELS[self.export]
        dates = pd.date_range(end=as_of - DAY * (10 if export == "cut short" else 1), periods=100)
        publisher, candidates = Publisher(self.lake, CITY, weeks, as_of, export), {}
        for week in weeks:
            if not publisher.is_done(week, fingerprint=(made := fingerprint(as_of, week, export))):
                rows = self.template.assign(week=week, as_of=pd.Timestamp(as_of), model_id=export)
                candidates[week] = Candidate(rows.assign(price=rows["price"] * level), made)
        evidence = Evidence(pd.Series(dates.repeat(2)))
        outcome = publisher.publish(candidates, evidence, CheckSettings(), is_live=is_night)
        assert (outcome.status == "held") == self.model.run(as_of, weeks, export, is_night)

    def _command(self, is_expected_to_work, command, *arguments):
        if is_expected_to_work:
            command(self.lake, CITY, *arguments)
        else:
            with pytest.raises(StayrankError):
                command(self.lake, CITY, *arguments)

    def night(self):
        self.today += DAY * self.random.choice([0, 1, 2, 6])
        self.today += DAY * (self.today.weekday() == 0)  # Mondays are left to backfills
        self._run(self.today, [week_of(self.today + DAY * n) for n in (0, 7)], True)

    def backfill(self):
        week = week_of(self.today - DAY * self.random.choice([0, 7, 14, 28]))
        self._run(monday_of(week), [week], False)

    def change_export(self):
        self.export = self.random.choice(["good", *PRICE_LEVELS])

    def accept(self):
        self._command(self.model.accept(), overrides.accept)

    def roll_back(self):
        week = self.random.choice([None, None, *self.model.weeks[-3:]])
        self._command(self.model.roll_back(week), overrides.roll_back, week)

    def withdraw_or_undo(self):
        self.model.is_withdrawn = not self.model.is_withdrawn
        (overrides.withdraw if self.model.is_withdrawn else overrides.reinstate)(self.lake, CITY)

    def step(self):
        weights = {self.night: 5, self.backfill: 2, self.change_export: 3, self.accept: 2}
        weights |= {self.roll_back: 2, self.withdraw_or_undo: 3 if self.model.is_withdrawn else 1}
        self.random.choices([*weights], [*weights.values()])[0]()
        rows = self.lake.read(RANKINGS, columns=["week", "as_of", "model_id"]).drop_duplicates()
        published = [(r.week, r.as_of.date(), r.model_id) for r in rows.itertuples()]
        assert published == [(r.week, r.as_of, r.export) for r in self.model.live]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"), cities=1)
    project.rank(project.as_of)
    return project.live()


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 20))]
)
def test_the_newest_good_ranking_that_no_operator_has_overruled_is_published(
    tmp_path, template, seed
):
    machine = Machine(tmp_path, template, seed)
    for _ in range(50):
        machine.step()
