"""A small simulated project on disk, for tests of operations."""

from datetime import timedelta

import pandas as pd

from stayrank.config import load_settings
from stayrank.lake import Lake
from stayrank.releases.versions import NEW_CITY
from stayrank.schemas.rankings import RANKINGS
from stayrank.simulate.world import Scenario, simulate
from stayrank.sources.trade import READERS
from stayrank.tasks import search_fit, searches
from stayrank.tasks.checks import check_evidence
from stayrank.tasks.demand import fit_model
from stayrank.tasks.drafts import Batch, rank_from_bookings, rank_from_searches, searched_cities
from stayrank.tasks.markets import write_markets
from stayrank.tasks.rankings import collect_rates, release_drafts, weigh_history
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.tasks.staleness import market_status
from stayrank.weeks import week_of


def published(lake, city, week):
    """A city's rows of `rankings`."""
    rows = lake.read(RANKINGS, week)
    return rows[rows["city"] == city].reset_index(drop=True)


def night_of_searches(settings, as_of):
    """A night's stages on a search log, without Prefect. Gives the release's outcome."""
    SOURCE_STAGES["searches"].fn(settings)
    check_evidence.fn(settings)
    searches.list_shown_hotels.fn(settings)
    write_markets.fn(settings)
    collect_rates.fn(settings, as_of)
    model_id = search_fit.fit_choice_model.fn(settings, as_of).key
    ranked, thin = searched_cities(settings, model_id, as_of)
    markets = {city: [week_of(as_of)] for city in sorted({*ranked, *thin, NEW_CITY})}
    draft = rank_from_searches.fn(settings, Batch(markets, as_of, model_id, True))
    return release_drafts.fn(settings, [draft.result], as_of, True)


class Project:
    def __init__(self, folder, head="", tail="", **scenario):
        self.folder, self.config = folder, folder / "stayrank.toml"
        self.world = simulate(Scenario(**{"cities": 2, "hotels": 30, "weeks": 6} | scenario))
        self.as_of = self.world.scenario.as_of
        self.week = week_of(self.as_of)
        self.text = self.world.write(folder) + '\n[demand]\nmodel = "logit"\n'
        self.configure(head, tail)

    def configure(self, head="", tail=""):
        self.config.write_text(f"{head}\n{self.text}\n{tail}")
        self.settings = load_settings(self.config)
        self.lake = Lake(self.settings.lake)

    def weeks_back(self, n):
        return week_of(self.as_of - timedelta(weeks=n))

    def save_bookings(self, *parts):
        pd.concat(parts).to_csv(self.folder / "bookings.csv", index=False)

    def rank(self, as_of, week=None, cities=("Port Alder",), is_live=True):
        """The ranking's stages, without Prefect. Gives the release's outcome."""
        for name in READERS:
            SOURCE_STAGES[name].fn(self.settings)
        check_evidence.fn(self.settings)
        write_markets.fn(self.settings)
        model_id = fit_model.fn(self.settings, as_of).key
        weigh_history.fn(self.settings, as_of)
        markets = {city: [week or week_of(as_of)] for city in cities}
        draft = rank_from_bookings.fn(self.settings, Batch(markets, as_of, model_id, is_live))
        return release_drafts.fn(self.settings, [draft.result], as_of, is_live)

    def live(self, week=None):
        return published(self.lake, "Port Alder", week or self.week)

    def states(self):
        return {(m.city, m.week): m.state for m in market_status(self.settings).markets()}
