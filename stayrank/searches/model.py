"""A fitted choice model, as data."""

from stayrank.model.tastes import Attention, Tastes


class ChoiceModel(Tastes, frozen=True):
    """Hotel j draws the clicks and bookings of a search in proportion to exp(u_j + attention).

    Its utility u_j is that of `Tastes`, whose last term is the hotel's price premium.

    Attributes:
        price_levels: By city, the part of its typical usual log price that no term explains.
        star: A star's worth as a share of the price, with its 90% interval.
        page_doubt: A standard error that every hotel's utility has, however often it is chosen.
    """

    attention: Attention
    price_levels: dict[str, float]
    n_searches: int
    star: tuple[float, float, float] | None = None
    page_doubt: float = 0.0
