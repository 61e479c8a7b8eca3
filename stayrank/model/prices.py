"""How price enters utility, and what its effect rests on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

PriceForm = Literal["linear", "log", "scaled"]
SCALED_BAND = 2.0  # a `scaled` price is linear from the typical price over this to it times this
_LARGEST_EXPONENT = 300  # keeps a price finite


def scale_prices(ratios: np.ndarray, band: float) -> tuple[np.ndarray, np.ndarray]:
    """Compute f = c + c·log(r / c) and its slope ∂f/∂log r = c = clip(r, 1 / band, band).

    r is price over the city's typical price. f is r in the band and logarithmic beyond it, so no
    hotel's elasticity is over `band` times the typical one. It is not centred, as those who book
    nothing pay nothing: that is why guests mind price less than all travellers do.
    A band of 1 gives log r, which has no such zero and is centred.
    """
    slopes = np.minimum(np.maximum(ratios, 1 / band), band)
    return slopes - (band == 1) + slopes * np.log(ratios / slopes), slopes


def _exp(exponents: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(exponents, _LARGEST_EXPONENT))


@dataclass(frozen=True)
class PriceScale:
    """The way from one city's prices to what the price coefficient multiplies, and back.

    Attributes:
        typical: The city's median price. Only the `scaled` form needs it.
    """

    form: PriceForm
    typical: float = np.nan

    def priced(self, prices: np.ndarray) -> np.ndarray:
        """Give what the price coefficient multiplies."""
        if self.form == "scaled":
            return scale_prices(prices / self.typical, SCALED_BAND)[0]
        return np.log(prices) if self.form == "log" else prices

    def price_at(self, priced: np.ndarray) -> np.ndarray:
        """Invert `priced`."""
        if self.form == "scaled":
            slopes = np.minimum(np.maximum(priced, 1 / SCALED_BAND), SCALED_BAND)
            return self.typical * slopes * _exp(priced / slopes - 1)
        return _exp(priced) if self.form == "log" else priced


class PriceEvidence(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """What the price coefficient rests on.

    Attributes:
        is_identified: Whether money may be given: true unless the basis is `assumed`.
        basis: `estimated` from the data, `set` by the user, or `assumed` by stayrank.
        caveat: What every output with money must say of it, if anything.
        interval: The 95% Anderson–Rubin interval for a logit's price coefficient.
    """

    is_identified: bool
    verdict: str
    basis: Literal["estimated", "set", "assumed"] = "estimated"
    caveat: str = ""
    instruments: list[str] = []
    first_stage_f: float | None = None
    interval: tuple[float, float] | None = None
