"""True surplus, personal rankings and interval coverage, on simulated worlds.

python benchmarks/ranking_quality.py [--seeds 3] [--world NAME]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config import load_settings
from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import build_panel
from stayrank.evaluation.backtest import history_to_evaluate
from stayrank.evaluation.baselines import baseline_scores
from stayrank.evaluation.measures import surplus_share
from stayrank.forecast.cities import best_weighting, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.model.rivals import median_of_others
from stayrank.ranking.personal import Market
from stayrank.simulate.world import DEMO, Scenario, simulate
from stayrank.weeks import week_of

WORLDS = {
    "demo": DEMO,
    "logit": Scenario(),
    "log": Scenario(price_form="log", price_coefficient=-2.4),
    "nested": Scenario(rho=0.5),
    "sparse": Scenario(travellers=4),
    "log-sparse": Scenario(price_form="log", price_coefficient=-2.4, travellers=4),
    "thin": Scenario(travellers=1),
    "log-thin": Scenario(price_form="log", price_coefficient=-2.4, travellers=1),
}
TRAVELLERS = [("business", None), ("leisure", None), (None, 25_000), ("business", 150_000)]


def project(world, folder, kind, hidden=False):
    """The world's files. Location and rating are given, as if their stages had measured them."""
    config = folder / "stayrank.toml"
    text, named = world.write(folder), ["beach", "downtown", "rating"]
    if not hidden:
        named += ["category"] * bool(world.scenario.rho)
        world.hotels.to_csv(folder / "hotels.csv", index=False)
        text = text.replace('"hotels.csv"', f'"hotels.csv"\nattributes = {named}')
    config.write_text(text)
    settings = load_settings(config)
    chosen = ({"category": "category"} if world.scenario.rho else {}) | (
        {"model": kind} if kind else {}
    )
    return settings.model_copy(update={"demand": settings.demand.model_copy(update=chosen)})


def coverage(ranking, utility, sensitivity, form):
    """Whether each hotel's true value and rank lie in their intervals."""
    ranking = ranking.set_index("hotel_id")
    utility = utility[ranking.index]
    lead = (utility - median_of_others(utility.to_numpy())) / sensitivity
    truth = {
        "value": ranking["price"] * np.expm1(lead) if form == "log" else lead,
        "rank": utility.rank(ascending=False),
    }
    for name, true in truth.items():
        is_covered = true.between(ranking[f"{name}_low"], ranking[f"{name}_high"])
        if ranking[name].count():
            yield f"{name} coverage", is_covered.astype(float)


def true_sensitivity(world, purpose, income):
    dearer = replace(world, truth=world.truth.assign(price=world.truth["price"] + 1))
    change = dearer.true_utility(purpose, income) - world.true_utility(purpose, income)
    return -world.scenario.price_coefficient - change.mean()


def measure(scenario, kind, hidden):
    """Rows of (figure, of, amount), one for each city."""
    world = simulate(scenario)
    with tempfile.TemporaryDirectory() as folder:
        settings = project(world, Path(folder), kind, hidden)
        known = history_to_evaluate(settings).known_before(scenario.as_of, 52)
    model = fit_demand(build_panel(known, settings.markets), settings.demand)
    price = f"{model.price_form} price coefficient {model.price_coefficient:.4f}"
    print(f"seed {scenario.seed}: {model.kind}, {price}")
    weeks = [week_of(scenario.as_of + pd.Timedelta(weeks=n)) for n in (0, 2)]
    travellers = [(None, None), *(TRAVELLERS if scenario.purposes else [])]
    keys = pd.MultiIndex.from_frame(world.truth[["week", "city", "hotel_id"]])
    truths = {t: world.true_utility(*t).set_axis(keys).sort_index() for t in travellers}
    sensitivities = {t: true_sensitivity(world, *t) for t in travellers}
    cities = split_cities(known, settings.markets)
    weighting = best_weighting(cities)
    for city in known.cities:
        local = known.of_city(city)
        market, ahead = map(Market, city_models(cities[city], model, weighting, weeks).values())
        ranking, later = market.ranking, ahead.ranking
        general = truths[None, None]
        scores = baseline_scores(market.model, ranking, local)
        for method in scores:
            yield "surplus", method, surplus_share(scores[method], general[weeks[0], city])
        form = scenario.price_form
        for name, hits in coverage(later, general[weeks[1], city], sensitivities[None, None], form):
            yield name, "two weeks on", hits.mean()
        unbooked = ranking["hotel_id"][ranking["bookings"] == 0]
        for traveller in travellers:
            label = " ".join(str(trait) for trait in traveller if trait) or "general"
            theirs, utility = market.rank(*traveller), truths[traveller][weeks[0], city]
            for name, hits in coverage(theirs, utility, sensitivities[traveller], form):
                yield name, label, hits.mean()
                if not any(traveller):
                    yield from ((name, "without bookings", hit) for hit in hits[unbooked])
            if any(traveller):
                order = -theirs.set_index("hotel_id")["rank"]
                yield f"surplus of {label}", "personal", surplus_share(order, utility)
                yield f"surplus of {label}", "general", surplus_share(scores["stayrank"], utility)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=210)
    parser.add_argument("--cities", type=int, default=30, help="of 50 hotels each")
    parser.add_argument("--world", choices=WORLDS, default="demo")
    parser.add_argument("--model", help="instead of the default demand.model")
    parser.add_argument("--hidden", action="store_true", help="withhold location and rating")
    given = parser.parse_args()
    rows = [
        (seed, *row)
        for seed in given.first_seed + np.arange(given.seeds)
        for row in measure(
            replace(WORLDS[given.world], seed=int(seed), cities=given.cities),
            given.model,
            given.hidden,
        )
    ]
    table = pd.DataFrame(rows, columns=["seed", "figure", "of", "amount"])
    by_seed = table.groupby(["figure", "of", "seed"])["amount"].mean()
    print(f"\nSimulated, {given.cities * 50:,} hotels. Mean, lowest and highest over the seeds:")
    print(by_seed.groupby(["figure", "of"]).agg(["mean", "min", "max"]).round(3).to_string())
    count = (table["of"][table["figure"] == "rank coverage"] == "without bookings").sum()
    print(f"{count:,} hotels had no bookings.")
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
