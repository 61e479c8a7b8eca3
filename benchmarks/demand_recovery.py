"""Bias and coverage of the pipeline's price coefficient, over seeds of simulated data.

python benchmarks/demand_recovery.py hybrid|sparse|logit|invalid [--seeds N]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.hybrid_world import TRAITS, HybridScenario, simulate_hybrid
from stayrank.config.demand import DemandSettings
from stayrank.config.sources import MarketSettings
from stayrank.demand.estimation.estimate import Estimator
from stayrank.demand.estimation.sample import prepare
from stayrank.demand.fit import fit_demand
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import Panel, build_panel
from stayrank.errors import ModelError
from stayrank.markets import History
from stayrank.schemas.sources import BOOKINGS, COSTS, HOTELS, RATES
from stayrank.simulate.world import Scenario, simulate

TRUTH = -2.4
LOG_WORLD = partial(Scenario, price_form="log", price_coefficient=TRUTH)
Row = dict[str, object]


def hybrid_panel(scenario: HybridScenario) -> Panel:
    rows = simulate_hybrid(scenario)
    markets = rows.assign(
        room_nights=rows["bookings"],
        share=rows["bookings"] / rows["market_size"],
        price_source="rate",
    )
    hotels = rows[["city", "week", "hotel_id", "travel_category", "stars", *TRAITS]]
    return Panel(markets, hotels, rows[["cost"]])


def world_panel(scenario: Scenario, has_rates: bool = True) -> Panel:
    world = simulate(scenario)
    offers = world.truth.rename(columns={"monday": "date"})
    history = History(
        BOOKINGS.conform(world.bookings.assign(rooms=1)),
        HOTELS.conform(world.hotels.drop(columns="category")),
        RATES.conform(offers) if has_rates else RATES.empty(),
        COSTS.conform(offers[COSTS.names]),
    )
    return build_panel(history.known_before(scenario.as_of, 52), MarketSettings())


def fitted(case: str, panel: Panel, settings: DemandSettings) -> tuple[Row, DemandModel | None]:
    row: Row = {"case": case, "zero": (panel.markets["room_nights"] == 0).mean()}
    try:
        model = fit_demand(panel, settings)
    except ModelError:
        return row, None
    estimate, error = model.price_coefficient, model.covariance[0][0] ** 0.5
    return row | {"kind": model.kind, "estimate": estimate, "error": error}, model


def with_zeros_dropped(
    case: str, panel: Panel, model: DemandModel | None, settings: DemandSettings
) -> Row:
    """The same estimator on the raw shares of the hotel-weeks that sold something."""
    sold = panel.take(np.flatnonzero(panel.markets["room_nights"]))
    if model is None:
        return {"case": case}
    sample = prepare(sold, model, settings)
    try:
        estimator = Estimator(sample, model, model.kind, settings)
        estimator.shares, estimator.inflation = sold.markets["share"].to_numpy(), 1.0
        fit = estimator.fit()
    except ModelError:
        return {"case": case}
    estimate, error = fit.model.price_coefficient, fit.covariance[0, 0] ** 0.5
    return {"case": case, "kind": model.kind, "estimate": estimate, "error": error}


def hybrid(seed: int) -> Iterator[Row]:
    panel = hybrid_panel(HybridScenario(seed))
    yield fitted("auto", panel, DemandSettings(random=list(TRAITS)))[0]


def sparse(seed: int) -> Iterator[Row]:
    settings = DemandSettings(model="hybrid", random=list(TRAITS))
    for travellers in (10_000, 1_000, 300):
        panel = hybrid_panel(HybridScenario(seed, travellers=travellers))
        yield fitted(f"hybrid, {travellers} travellers", panel, settings)[0]


def invalid(seed: int) -> Iterator[Row]:
    """No cost moves prices, so nothing can identify them."""
    for persistence in (0.0, 0.5, 0.9):
        world = LOG_WORLD(seed, cost_effect=0, persistence=persistence)
        panel, thin = world_panel(world), world_panel(replace(world, travellers=4), has_rates=False)
        cases = {
            "no costs": replace(panel, costs=panel.costs[[]]),
            "idle costs": panel,
            "sparse, no rates": replace(thin, costs=thin.costs[[]]),
        }
        for name, case in cases.items():
            row, model = fitted(f"{name}, {persistence}", case, DemandSettings(model="logit"))
            yield row | {"kind": model and model.price.basis}


def logit(seed: int) -> Iterator[Row]:
    settings = DemandSettings(model="logit")
    yield fitted("busy", world_panel(LOG_WORLD(seed)), settings)[0]
    panel = world_panel(LOG_WORLD(seed, travellers=4))
    row, model = fitted("sparse, shrunken", panel, settings)
    yield row
    yield with_zeros_dropped("sparse, zeros dropped", panel, model, settings)


def summarise(rows: pd.DataFrame) -> pd.Series:
    miss = rows["estimate"] - TRUTH
    return pd.Series(
        {
            "fitted": f"{miss.count()} of {len(rows)}",
            "zero-sale": f"{rows['zero'].mean():.0%}".replace("nan%", ""),
            "bias": f"{miss.mean() / TRUTH:+.1%} ± {miss.sem() / -TRUTH:.1%}",
            "spread": f"{miss.std() / -TRUTH:.1%}",
            "mean error": f"{rows['error'].mean() / -TRUTH:.1%}",
            "95% covers": f"{(miss.abs() <= 1.96 * rows['error']).sum() / miss.count():.0%}",
            "kinds": rows["kind"].value_counts().to_dict(),
        }
    )


def main() -> None:
    studies = {"hybrid": hybrid, "sparse": sparse, "logit": logit, "invalid": invalid}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first", type=int, default=1000, help="The first seed.")
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.seeds)
    rows = pd.DataFrame(row for seed in seeds for row in studies[given.study](seed))
    print(rows.groupby("case", sort=False).apply(summarise).to_string())
    print(f"{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    main()
