"""Helpers that tests share."""

import os
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

from stayrank.cli import add_commands
from stayrank.cli.common import app
from stayrank.markets import History
from stayrank.schemas.sources import BOOKINGS, COSTS, HOTELS, RATES

ROOT = Path(__file__).resolve().parent.parent
REAL_DATA = ROOT.parent / "shared" / "data"


def real(name):
    """The path of a real data file. Skips the test where the data is absent."""
    if not (REAL_DATA / name).exists():
        pytest.skip(f"the real data is not at {REAL_DATA}")
    return REAL_DATA / name


def needs(found, what):
    """Skip without a program, except in CI, which installs them all."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def stayrank(*arguments, cwd, check=True, env=None):
    """Run the command line in its own process."""
    done = subprocess.run(
        [sys.executable, "-m", "stayrank", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def command(*arguments, cwd):
    """Run a command in this process, which is quicker. Its errors are raised, and not printed."""
    add_commands()
    with chdir(cwd):
        done = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


def history_of(world, attributes=()):
    """A simulated world as its files would read, with any of its hidden hotel attributes."""
    hidden = {"beach", "downtown", "rating", "category"} - set(attributes)
    offers = world.truth.rename(columns={"monday": "date"})
    return History(
        BOOKINGS.conform(world.bookings.assign(rooms=1)),
        HOTELS.conform(world.hotels.drop(columns=list(hidden))),
        RATES.conform(offers),
        COSTS.conform(offers[COSTS.names]),
    )


def fitted_market(model, panel, city="Port Alder"):
    """The city's last week, as a demand model was fitted on it."""
    from stayrank.config.demand import DemandSettings
    from stayrank.demand.analysis.substitution import FittedMarket
    from stayrank.demand.estimation.sample import prepare

    own = panel.markets[panel.markets["city"] == city]
    rows = panel.markets.index.get_indexer(own.index[own["week"] == own["week"].max()])
    return FittedMarket.of(model, prepare(panel, model, DemandSettings()), rows)


def price_cut(model, panel, hotel):
    """A hotel's elasticity, and the percent by which a tenth off its price moves its share."""
    market = fitted_market(model, panel)
    is_it = (market.hotels["hotel_id"] == hotel).to_numpy()
    cut = market.shares_if(market.hotels.assign(price=market.hotels["price"] * (1 - is_it / 10)))
    (row,) = is_it.nonzero()[0]
    share = market.shares[row]
    return market.responses[row, row] / share, 100 * (cut[row] / share - 1)
