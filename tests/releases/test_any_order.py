"""Nights, backfills, bad exports and operators' commands in any order, against a plain model.

After each step the table `rankings`, the service and `score` must all answer from the model that
the manual says is live: for a published city, a thin one and a new one.
"""

import json
import random
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import count

import numpy as np
import pandas as pd
import pytest

import stayrank
from benchmarks import checks_breaks as breaks
from stayrank.config import Settings
from stayrank.errors import StayrankError
from stayrank.lake import Lake, fingerprint
from stayrank.model import CityModel, match_offers, score
from stayrank.ranking.scoring import score_searches
from stayrank.releases import overrides
from stayrank.releases.checks import Evidence
from stayrank.releases.drafts import Draft, Drafter, Origin
from stayrank.releases.findings import Alarm, accept_findings
from stayrank.releases.live import NotReleased, open_release
from stayrank.releases.models import save_model
from stayrank.releases.publish import publish
from stayrank.releases.versions import NEW_CITY, SEARCH
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.searches import SEARCHES
from stayrank.service.answers import Ranker
from stayrank.service.catalogue import Catalogue
from stayrank.service.contract import Search
from stayrank.service.refusals import Refused
from stayrank.simulate.searches import search_log
from stayrank.simulate.site import Site
from stayrank.tasks.checks import check_evidence, raise_findings
from stayrank.weeks import monday_of, week_of

CITY, THIN, UNSEEN, DAY = "Port Alder", "Thinby", "Atlantis", timedelta(days=1)
# By export. Only the model's price weight shows one fault. Profiles show the others, and a new
# level of prices may be real.
BROKEN = {
    "new ids": breaks.prefixed(),
    "no outcomes": breaks.lost_flags(1, "clicked", "booked"),
    "shifted prices": breaks.shifted("price"),
    "cut": breaks.kept(0.3, "search_id"),
}
PRICE_LEVELS = dict.fromkeys(["good", "spoiled", *BROKEN], 1) | {"in cents": 100}
PRICE_WEIGHTS = dict.fromkeys(PRICE_LEVELS, 1) | {"spoiled": 0.3}
ENOUGH = 50  # searches


@dataclass(eq=False)
class Ranking:
    week: str
    as_of: date
    export: str
    is_night: bool
    made: int
    own_verdict: str
    city: "City"

    @property
    def verdict(self):
        """A thin or new city's follows that of the city that leads it, until an operator acts."""
        if self.own_verdict == "good":
            for leader in self.city.leaders:
                if same := leader.of_run(self.week, self.as_of, self.export):
                    return same[0].verdict
        return self.own_verdict.replace("accepted", "good")


class City:
    """What the manual says should happen to one city, with no lake."""

    def __init__(self, clock, *leaders):
        self.rankings, self.clock, self.leaders, self.is_withdrawn = [], clock, leaders, False
        self.accepted_at = -1

    def of_run(self, *run):
        return [r for r in self.rankings if (r.week, r.as_of, r.export) == run]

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

    def serving(self, check_in):
        """The live ranking nearest to a stay, from the week of the newest run on."""
        current = [r for r in self.live if r.week >= week_of(self.newest().as_of)]
        return min(current, key=lambda r: abs(monday_of(r.week) + 3 * DAY - check_in), default=None)

    def due(self, as_of, weeks, export):
        def is_done(ranking):
            standing = self.newest(ranking.week, as_of, ("good", "held"))
            return ranking.verdict == "overruled" or (
                ranking is standing and ranking.verdict == "good"
            )

        return [week for week in weeks if not any(map(is_done, self.of_run(week, as_of, export)))]

    def judge(self, as_of, weeks, export):
        """Give the verdict of each week that is due."""

        def is_bad(week):
            last = self.newest(week, as_of) or self.newest(None, as_of) or self.newest()
            if not last or last.made < self.accepted_at or len(self.leaders) == 2:
                return False
            return PRICE_WEIGHTS[last.export] != PRICE_WEIGHTS[export]

        due = self.due(as_of, weeks, export)
        verdicts = dict.fromkeys(due, "held" if any(map(is_bad, due)) else "good")
        for week in due:
            if (last := self.newest(week)) and (last.as_of, last.export) == (as_of, export):
                verdicts[week] = last.own_verdict
        return verdicts

    def store(self, as_of, verdicts, export, is_night):
        made = next(self.clock)
        for week, verdict in verdicts.items():
            self.rankings = [r for r in self.rankings if r not in self.of_run(week, as_of, export)]
            self.rankings.append(Ranking(week, as_of, export, is_night, made, verdict, self))

    def open_holds(self):
        latest = [self.newest(w, verdicts=("good", "held", "overruled")) for w in self.weeks]
        others = [*latest, *filter(None, [self.newest()])]

        def is_of_last_run(held):
            since = [r for r in others if r.made > held.made]
            is_night_since = any(r.is_night and r.as_of != held.as_of for r in since)
            is_export_since = any(r.export != held.export for r in since)
            return not is_night_since and (held.is_night or not is_export_since)

        holds = [r for r in latest if r.verdict == "held" and is_of_last_run(r)]
        return [] if self.is_withdrawn else holds

    def roll_back(self, week):
        if self.is_withdrawn or not (last := self.newest(week)):
            return False
        run = [r for r in self.live if (r.as_of, r.export) == (last.as_of, last.export)]
        run = [r for r in run if week in (None, r.week)]
        if not any(r.verdict == "good" and r not in run for r in self.rankings):
            return False
        for ranking in run:
            ranking.own_verdict = "overruled"
        return True


class Machine:
    def __init__(self, folder, template, log, seed):
        self.lake, self.template, self.random = Lake(folder), template, random.Random(seed)
        self.settings = Settings(lake=str(folder), checks={"max_input_age_days": 10_000})
        self.catalogue, self.log = Catalogue(self.lake), log
        self.stored = self.normal_level = self.level_to_accept = None
        clock = count()
        ranked = City(clock)
        thin = City(clock, ranked)
        self.cities = {CITY: ranked, THIN: thin, NEW_CITY: City(clock, ranked, thin)}
        self.today, self.export, self.fits = date(2025, 3, 4), "good", {}

    def _model(self, city, week, as_of, export):
        """Each run has a price weight of its own, which shows in every utility."""
        if (as_of, export) not in self.fits:
            tastes = self.template.tastes
            slope = (tastes.price_coefficient - len(self.fits) / 100) * PRICE_WEIGHTS[export]
            own = {"model_id": fingerprint(as_of, export)[:12], "price_coefficient": slope}
            self.fits[as_of, export] = tastes.model_copy(update=own)
            save_model(self.lake, self.fits[as_of, export], as_of, "")
        tastes, hotels = self.fits[as_of, export], self.template.hotels
        if city == NEW_CITY:
            return CityModel.of_new_city(tastes, city, as_of)
        hotels = replace(hotels, price=hotels.price * PRICE_LEVELS[export])
        return replace(
            self.template, tastes=tastes, city=city, week=week, as_of=as_of, hotels=hotels
        )

    def _check_evidence(self, as_of, is_night):
        level, fault = PRICE_LEVELS[self.export], BROKEN.get(self.export)
        if (level, fault) != self.stored:
            log = self.log.assign(price=self.log["price"] * level)
            self.lake.write(SEARCHES, fault.change(log) if fault else log)
        self.stored, self.normal_level = (level, fault), self.normal_level or level
        check_evidence.fn(self.settings)
        alarm = raise_findings.fn(self.settings, as_of, is_night).result or Alarm()
        is_wrong = bool(fault) or level != self.normal_level
        assert bool(alarm) == (is_wrong and not self.cities[CITY].is_withdrawn)
        self.level_to_accept = level if alarm and not fault else None
        return alarm

    def _run(self, names, as_of, weeks, is_night):
        export, names = self.export, [name for name in names if not self.cities[name].is_withdrawn]
        if alarm := self._check_evidence(as_of, is_night):
            release, markets = open_release(self.lake), {CITY: weeks}
            held = alarm.withhold(release, markets, weeks if is_night else ())
            assert alarm.stops_all(release, markets, held)
            publish(self.lake, [Draft(held)], as_of, is_nightly=is_night)
            return
        origin = Origin(as_of, self._model(CITY, "", as_of, export).model_id, export, is_night)
        drafter = Drafter(open_release(self.lake), origin, self.settings.checks)

        def add_city(city, weeks):
            made = {w: fingerprint(city, w, export) for w in weeks if not drafter.is_done(city, w)}
            if city == NEW_CITY:
                drafter.add_new_cities(made)
            else:
                models = {made[week]: self._model(city, week, as_of, export) for week in made}
                drafter.add(models, Evidence(100 if city == CITY else 5, SEARCH, ENOUGH))

        draft = drafter.draft(dict.fromkeys(names, weeks), add_city)
        publish(self.lake, [draft], as_of, is_nightly=is_night)
        verdicts = {name: self.cities[name].judge(as_of, weeks, export) for name in names}
        for name in names:
            self.cities[name].store(as_of, verdicts[name], export, is_night)
        for result in draft.results:
            assert result.state != "failed", result.note
            assert (result.state == "held") == ("held" in verdicts[result.city].values())

    def _command(self, is_expected_to_work, command, *arguments):
        if is_expected_to_work:
            command(self.lake, *arguments)
        else:
            with pytest.raises(StayrankError):
                command(self.lake, *arguments)

    def _some_city(self):
        return self.random.choice([CITY, CITY, THIN])

    def night(self):
        self.today += DAY * self.random.choice([0, 1, 2, 6])
        self.today += DAY * (self.today.weekday() == 0)  # Mondays are left to backfills
        self._run(self.cities, self.today, [week_of(self.today + DAY * n) for n in (0, 7)], True)

    def backfill(self):
        week = week_of(self.today - DAY * self.random.choice([0, 7, 14, 28]))
        self._run([CITY], monday_of(week), [week], False)

    def change_export(self):
        broken = [self.random.choice([*BROKEN])] if self.stored else []  # it needs a past
        self.export = self.random.choice(["good", "good", "in cents", "spoiled", *broken])

    def accept(self):
        if name := self.random.choice([None, CITY, THIN]):
            holds = self.cities[name].open_holds()
        else:
            holds = [*self.cities[CITY].open_holds(), *self.cities[THIN].open_holds()]
            holds = [ranking for ranking in holds if ranking.own_verdict == "held"]
        for ranking in holds:
            ranking.own_verdict = "accepted"
        self._command(holds, overrides.accept, name)

    def accept_change(self):
        if self.level_to_accept:
            assert accept_findings(self.lake, self.random.choice([None, CITY.lower()]))
            self.normal_level, self.level_to_accept = self.level_to_accept, None
            self.cities[CITY].accepted_at = next(self.cities[CITY].clock)

    def roll_back(self):
        city = self.cities[name := self._some_city()]
        week = self.random.choice([None, None, *city.weeks[-3:]])
        self._command(city.roll_back(week), overrides.roll_back, name, week)

    def withdraw_or_undo(self):
        gone = [name for name, city in self.cities.items() if city.is_withdrawn]
        name = gone[0] if gone else self._some_city()
        self.cities[name].is_withdrawn = not gone
        (overrides.reinstate if gone else overrides.withdraw)(self.lake, name)

    def _expected(self, name, check_in):
        city = self.cities.get(name)
        if city and city.is_withdrawn:
            return None
        for answering in (name, NEW_CITY):
            if answering in self.cities and (r := self.cities[answering].serving(check_in)):
                return self._model(answering, r.week, r.as_of, r.export)
        return None

    def _ask(self, name):
        check_in = self.today + DAY * self.random.choice([1, 8])
        offers = pd.DataFrame(
            {"hotel_id": self.template.hotels.hotel_id[:3], "price": [90, 140, 200]}
        )
        body = {
            "city": name.upper(),
            "check_in": str(check_in),
            "offers": offers.to_dict("records"),
        }
        search = Search.model_validate_json(json.dumps(body))
        rows = offers.assign(search_id="1", city=name.lower(), check_in=pd.Timestamp(check_in))
        rows["searched_at"] = pd.Timestamp(self.today, tz=UTC)
        served, ranker = self.catalogue.served, Ranker(self.settings)
        now = datetime.combine(self.today, datetime.min.time(), UTC)
        if (model := self._expected(name, check_in)) is None:
            with pytest.raises(NotReleased):
                score_searches(self.settings, rows)
            if served:
                with pytest.raises(Refused):
                    ranker.answer(served, search, now)
            return
        answer = ranker.answer(served, search, now)
        assert (answer["model_id"], answer["is_new_city"]) == (model.model_id, model.is_new)
        expected = score(model, match_offers(model, offers["hotel_id"], offers["price"])).utility
        scored = score_searches(self.settings, rows)[0].set_index("hotel_id")["utility"]
        assert scored[offers["hotel_id"]].tolist() == pytest.approx(expected)

    def step(self):
        weights = {self.night: 5, self.backfill: 2, self.change_export: 3, self.accept: 3}
        is_one_gone = any(city.is_withdrawn for city in self.cities.values())
        weights |= {self.accept_change: 4 if self.level_to_accept else 0}
        weights |= {self.roll_back: 3, self.withdraw_or_undo: 3 if is_one_gone else 1}
        self.random.choices([*weights], [*weights.values()])[0]()

        rows = self.lake.read(RANKINGS, columns=["city", "week", "model_id"]).drop_duplicates()
        live = [
            (CITY, r.week, self.fits[r.as_of, r.export].model_id) for r in self.cities[CITY].live
        ]
        assert [*rows.itertuples(index=False, name=None)] == live
        self.catalogue.refresh()
        assert not self.catalogue.problem
        for name in (CITY, THIN, UNSEEN):
            self._ask(name)


@pytest.fixture(scope="module")
def log():
    site = Site(hotels=12, travellers=130, shown=8, start=date(2024, 1, 1), demand_pricing=0)
    return search_log(site, days=3)


@pytest.fixture(scope="module")
def template(log):
    model = stayrank.fit(searches=log).market(CITY).model
    sure = {
        "covariance": (np.array(model.tastes.covariance) / 100).tolist(),
        "price": model.tastes.price.model_copy(update={"basis": "estimated"}),
    }
    return replace(model, tastes=model.tastes.model_copy(update={"trips": [], **sure}))


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 20))]
)
def test_every_door_answers_from_the_newest_good_model_that_no_operator_has_overruled(
    tmp_path, template, log, seed
):
    log = log.assign(searched_at=log["searched_at"].dt.tz_localize("UTC"))
    machine = Machine(tmp_path, template, log, seed)
    for _ in range(50):
        machine.step()
