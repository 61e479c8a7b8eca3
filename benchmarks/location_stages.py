"""The location stages on a simulated world: their cost, and what the demand model makes of them.

    python benchmarks/location_stages.py [--cities 30] [--seeds 3]

The peer of the classified tiles is the same model given the true beach and downtown.
"""

import argparse
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

from stayrank.config import Settings, load_settings
from stayrank.lake import Lake
from stayrank.releases.models import load_model
from stayrank.schemas.location import LOCATION, SEEN_FROM_ABOVE
from stayrank.simulate.location import write_location
from stayrank.simulate.world import DEMO, Scenario, World, simulate
from stayrank.sources.trade import READERS
from stayrank.tasks import location, tiles
from stayrank.tasks.demand import fit_model
from stayrank.tasks.hotels import list_hotels
from stayrank.tasks.markets import write_markets
from stayrank.tasks.sources import SOURCE_STAGES


def set_up(world: World, folder: Path) -> Settings:
    config = folder / "stayrank.toml"
    config.write_text(f"{world.write(folder)}\n{write_location(world, folder)}")
    return load_settings(config)


def night(settings: Settings, world: World) -> dict[str, float]:
    """CPU-seconds of each stage."""
    for name in READERS:
        SOURCE_STAGES[name].fn(settings)
    seconds = {}
    for stage in (
        list_hotels.fn,
        location.locate_hotels.fn,
        location.ingest_votes.fn,
        location.label_hotels.fn,
        tiles.describe_tiles.fn,
        tiles.classify_tiles.fn,
        location.write_location.fn,
    ):
        start = time.process_time()
        outcome = stage(settings)
        seconds[outcome.stage] = time.process_time() - start
    return seconds


def cost(cities: int, folder: Path) -> None:
    world = simulate(Scenario(cities=cities, weeks=2, travellers=3))
    start = time.process_time()
    settings = set_up(world, folder)
    print(f"{len(world.hotels):,} hotels; drawn in {time.process_time() - start:.1f} CPU-s")
    hotels = pd.read_csv(folder / "hotels.csv", dtype=str)
    hotels.assign(latitude=hotels["latitude"].mask(hotels.index % 100 == 0)).to_csv(
        folder / "hotels.csv", index=False
    )
    nights = {"first": night(settings, world), "nothing new": night(settings, world)}
    hotels.to_csv(folder / "hotels.csv", index=False)
    table = pd.DataFrame(nights | {"1% new hotels": night(settings, world)})
    table.loc["all"] = table.sum()
    print(table.round(2).to_string())
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MiB")


def effects(seed: int, folder: Path) -> pd.DataFrame:
    world = simulate(replace(DEMO, seed=seed))
    settings, features = set_up(world, folder), list(SEEN_FROM_ABOVE)
    night(settings, world)
    lake, truth = Lake(settings.lake), world.hotels.set_index("hotel_id")[features]
    found = lake.read(LOCATION).set_index("hotel_id")
    columns = {
        "classified": {f: (found[f"{f}_source"] == "classifier").sum() for f in features},
        "right": ((found[features] > 0.5) == truth).mean(),
        "true effect": world.scenario.weights,
    }
    for name, table in (("from tiles", found), ("from truth", truth)):
        lake.write(LOCATION, table.reset_index())
        write_markets.fn(settings)
        model = load_model(lake, fit_model.fn(settings, world.scenario.as_of).key)
        terms = model.coefficients().set_index("term")
        columns |= {name: terms["estimate"], f"{name}, error": terms["standard_error"]}
    return pd.DataFrame(columns).loc[features]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cities", type=int, default=30, help="of 50 hotels each")
    parser.add_argument("--seeds", type=int, default=3, help="of the demo; 0 is the demo itself")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cost(options.cities, Path(folder, "cost"))
        if seeds := {seed: effects(seed, Path(folder, str(seed))) for seed in range(options.seeds)}:
            print(pd.concat(seeds, names=["seed", "feature"]).round(2).to_string())


if __name__ == "__main__":
    main()
