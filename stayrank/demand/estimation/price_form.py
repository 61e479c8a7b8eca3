"""Whether travellers weigh price in proportion, or as an amount on their city's scale."""

import numpy as np

from stayrank.demand.estimation.sample import Sample
from stayrank.demand.regression.linear import absorb, group_sums
from stayrank.model.prices import SCALED_BAND, scale_prices


def favours_scaled_price(sample: Sample, was_scaled: bool) -> bool:
    """Test a sample in log price against the `scaled` form, in which dear hotels are more elastic.

    In the logit u = a·log r + b·(scaled r − log r) + effects + ξ, log price has b = 0 and scaled
    price has b = a. The instruments are the shift in price, alone and times the hotel's usual
    price level. The form changes only if b is two standard errors from its present value, and
    nearer to the other. The way back to log price takes one error more. So fair prices do not
    swing from night to night where the data is unsure, or where the truth lies between the forms.
    """
    scaled = scale_prices(np.exp(sample.priced), SCALED_BAND)[0]
    level = scale_prices(np.exp(sample.usual(sample.priced)), SCALED_BAND)[1]
    columns = [sample.utility + sample.hidden_noise, sample.priced, scaled - sample.priced]
    columns += [sample.shift, sample.shift * level]
    within = absorb(np.column_stack(columns), sample.effects)
    y, x, z = within[:, 0], within[:, 1:3], within[:, 3:]
    influence = z @ np.linalg.pinv(x.T @ z)
    a, b = y @ influence
    error = np.linalg.norm(group_sums(influence[:, 1] * (y - x @ [a, b]), sample.hotel))
    if was_scaled:
        return bool(b < max(a + 2 * error, a / 2 + error))
    return bool(b < min(-2 * error, a / 2))
