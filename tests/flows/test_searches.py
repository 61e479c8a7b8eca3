"""The nightly flow and the backfill on a simulated search log."""

import json
from datetime import timedelta

import pandas as pd
import pytest
from projects import Project, published
from support import command

import stayrank as library
from stayrank.config import load_settings
from stayrank.errors import StayrankError
from stayrank.flows.backfill import backfill
from stayrank.flows.nightly import nightly
from stayrank.lake import Lake
from stayrank.releases.models import load_model
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.runs import RUNS
from stayrank.simulate.loop import ATTRIBUTES
from stayrank.simulate.searches import search_log, world_searches
from stayrank.simulate.site import Site
from stayrank.tasks.staleness import market_status
from stayrank.weeks import monday_of, week_of

pytestmark = pytest.mark.usefixtures("prefect_server")
SOURCE = '[sources.searches]\npath = "searches.csv"\n'
SITE = Site(cities=2, hotels=20, travellers=50, shown=10, shuffled_share=0.3, demand_pricing=0)


def test_searches_alone_are_ranked_scored_and_backfilled(tmp_path):
    searches = search_log(SITE, days=21)
    big, small = searches["city"].value_counts().index
    few = searches.loc[searches["city"] == small, "search_id"].unique()[:5]
    searches = searches[(searches["city"] == big) | searches["search_id"].isin(few)]
    searches.to_csv(tmp_path / "searches.csv", index=False)
    (config := tmp_path / "stayrank.toml").write_text(f"{SOURCE}attributes = {[*ATTRIBUTES]}")
    settings = load_settings(config)
    lake, (week, *_) = Lake(settings.lake), nightly(str(config))

    ranking = published(lake, big, week)
    assert set(lake.read(RANKINGS)["city"]) == {big}
    assert set(ranking["evidence"]) == {"searches"}
    assert ranking.filter(regex="^value_(price|loc|serv|rev|rest)").sum(
        axis=1
    ).tolist() == pytest.approx(ranking["value"].tolist())
    said = "\n".join(lake.read(RUNS)["notes"])
    for words in ("searches in random order", "own moves", "A star is worth", f"such as {small}"):
        assert words in said
    assert library.explain(settings, ranking["hotel_id"][0]).unit == "value"
    with pytest.raises(StayrankError, match="too few searches"):
        library.rank_hotels(settings, small)

    offers = ranking[["city", "hotel_id", "price"]].assign(search_id="known")[::-1]
    new = searches[searches["search_id"] == few[0]].assign(city="Atlantis")
    unordered = pd.concat([offers, new.drop(columns=["position", "clicked", "booked"])])
    unordered.to_csv(tmp_path / "new.csv", index=False)
    scores = json.loads(command("score", "new.csv", "--format", "json", cwd=tmp_path).stdout)
    assert [*scores[0]] == ["search_id", "hotel_id", "rank", "utility", "value", "fair_price"]
    known, others = pd.DataFrame(scores[: len(ranking)]), scores[len(ranking) :]
    assert known["hotel_id"].tolist() == ranking["hotel_id"].tolist()
    assert known["value"].tolist() == pytest.approx(ranking["value"].tolist())
    assert [row["rank"] for row in others] == [*range(1, len(new) + 1)]

    earlier = week_of(monday_of(week) - timedelta(weeks=1))
    backfill(earlier, earlier, config=str(config))
    then = searches[searches["searched_at"] < pd.Timestamp(monday_of(earlier))]
    alone = library.fit(searches=then, settings=settings).rank(big)
    assert published(lake, big, earlier)["utility"].tolist() == pytest.approx(
        alone["utility"].tolist()
    )
    assert {market.state for market in market_status(settings).markets()} == {"published"}

    searches[pd.factorize(searches["search_id"])[0] % 3 == 0].to_csv(
        tmp_path / "searches.csv", index=False
    )
    with pytest.raises(StayrankError, match="In searches, the count of rows"):
        nightly(str(config))
    assert published(lake, big, week).equals(ranking)


def test_other_sources_add_to_the_searches_and_rank_the_cities_that_have_none(tmp_path):
    project = Project(tmp_path, tail=SOURCE)
    searches = world_searches(project.world, days=14, travellers=100).assign(city="PORT ALDER")
    unshown = searches["hotel_id"].min()
    searches = searches[searches["hotel_id"] != unshown].drop(columns=["stars", "usual_price"])
    searches.to_csv(tmp_path / "searches.csv", index=False)
    nightly(str(project.config), project.as_of)

    rankings = project.lake.read(RANKINGS)
    from_searches = rankings.groupby("city")["evidence"].first() == "searches"
    assert from_searches.sum() == 1 < len(from_searches)
    ranking = project.live()
    assert set(ranking["evidence"]) == {"searches"}
    assert set(ranking["price_source"]) == {"rate"}
    assert ranking["name"].notna().all()
    assert unshown in set(ranking["hotel_id"])
    model = load_model(project.lake, ranking["model_id"][0])
    assert {"stars", "amenities"} <= {term.column for term in model.terms}
    assert model.price.first_stage_f > 0
    command("whatif", "Port Alder", "--hotel", unshown, "--price", "-10%", cwd=tmp_path)
