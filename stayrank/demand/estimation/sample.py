"""A panel made ready for estimation: terms, instruments, shrunken shares and evidence on price."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.config.demand import DemandSettings
from stayrank.demand.estimation.evidence import anderson_rubin, first_stage, judge_price
from stayrank.demand.estimation.instruments import build_instruments
from stayrank.demand.estimation.shares import pad_shares, shrink_shares
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import Panel
from stayrank.demand.regression.linear import absorb, group_means, group_sums
from stayrank.model.prices import PriceEvidence, scale_prices
from stayrank.model.terms import matrix

MAX_SHIFT = np.log(10)  # by which instruments may move a log price that nobody saw


@dataclass(frozen=True)
class Sample:
    """Arrays with a row for each of the panel's.

    Attributes:
        x, z: Characteristics and instruments.
        prices, priced: In currency, and in the model's form, relative to the city's typical price.
        shift: The part of `priced`, within the fixed effects, that the instruments explain.
        utility: A plain logit's mean utility.
        slope: Its price coefficient by two-stage least squares; None without instruments.
        hidden_noise: What shrinking took out of `utility`.
        inflation: Standard errors grow by this much, for the noise that shrinking hid.
    """

    panel: Panel
    hotel: np.ndarray
    market: np.ndarray
    effects: list[np.ndarray]
    x: np.ndarray
    z: np.ndarray
    prices: np.ndarray
    priced: np.ndarray
    shift: np.ndarray
    shares: np.ndarray
    utility: np.ndarray
    slope: float | None
    hidden_noise: np.ndarray
    inflation: float
    evidence: PriceEvidence
    by_revenue: bool

    def shares_given(self, z: np.ndarray) -> np.ndarray:
        """The shares, shrunk toward a prior that knows these instruments."""
        predictors = np.column_stack([self.priced, z])
        return self._in_units(shrink_shares(self.panel, self.x, predictors).shares)

    def padded_shares(self) -> np.ndarray:
        return self._in_units(pad_shares(self.panel))

    def _in_units(self, shares: np.ndarray) -> np.ndarray:
        return _of_revenue(shares, self.prices, self.market) if self.by_revenue else shares

    def usual(self, values: np.ndarray) -> np.ndarray:
        """For each row, its hotel's mean."""
        return group_means(values, self.hotel)

    def relative(self, values: np.ndarray) -> np.ndarray:
        """Each row less its market's mean."""
        return values - group_means(values, self.market)


def choose_category(hotels: pd.DataFrame, named: str | None) -> str:
    """Name the column whose values are the nests."""
    reviewers = hotels.get("travel_category", pd.Series())
    is_usable = reviewers.nunique() > 1 and reviewers.count() >= len(hotels) / 2
    return named or ("travel_category" if is_usable else "stars")


def _of_revenue(shares: np.ndarray, prices: np.ndarray, market: np.ndarray) -> np.ndarray:
    spent = shares * prices
    return spent * (group_sums(shares, market) / group_sums(spent, market))[market]


def prepare(
    panel: Panel, model: DemandModel, settings: DemandSettings, by_revenue: bool = False
) -> Sample:
    """Shrink the shares, and judge price in the logit log(s / s₀) = α·priced + effects + ξ."""
    markets = panel.markets
    hotel, market = panel.codes("hotel"), panel.codes("market")
    effects = [panel.codes(effect) for effect in settings.fixed_effects]
    x = matrix(model.terms, panel.hotels)
    instruments = build_instruments(panel, settings)
    z = instruments.to_numpy(float)

    given = markets["price"].to_numpy()
    typical = markets["city"].map(model.typical_prices).fillna(1).to_numpy(float)
    priced, by_log = scale_prices(given / typical, model.band)
    seen = (markets["price_source"] != "estimated").to_numpy()
    stage = first_stage(priced[seen], z[seen], [codes[seen] for codes in effects], hotel[seen])
    shift = absorb(z, effects) @ stage.slopes if stage else np.zeros(len(given))
    # A price that nobody saw must still move with the instruments, as those that were seen do.
    prices = given * np.exp(np.where(seen, 0, shift / by_log).clip(-MAX_SHIFT, MAX_SHIFT))
    priced = scale_prices(prices / typical, model.band)[0]

    shrunken = shrink_shares(panel, x, np.column_stack([priced, z]))
    shares = _of_revenue(shrunken.shares, prices, market) if by_revenue else shrunken.shares
    utility = np.log(shares) - np.log1p(-group_sums(shares, market))[market]
    interval, slope, inflation = None, None, 1.0
    if stage:
        within = absorb(np.column_stack([utility, priced, shrunken.hidden_noise, z]), effects)
        y, price, noise = within[:, :3].T
        interval = anderson_rubin(y + noise, price, within[:, 3:], hotel)
        slope = float(shift @ y / (shift @ price))
        residual = y - slope * price
        spreads = [group_sums(shift * r, hotel).std() for r in (residual + noise, residual)]
        inflation = max(spreads[0] / (spreads[1] + 1e-300), 1)
    evidence = judge_price(list(instruments), stage.f if stage else None, interval)
    return Sample(
        panel, hotel, market, effects, x, z, prices, priced, shift, shares, utility, slope,
        shrunken.hidden_noise, inflation, evidence, by_revenue,
    )  # fmt: skip
