"""What one answer rests on."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from stayrank.demand.model import DemandModel
from stayrank.model.claims import Claims
from stayrank.ranking.live import Scorer


@dataclass(frozen=True)
class Publication:
    """One city-week and the one model that ranks it."""

    city: str
    week: str
    as_of: date
    claims: Claims
    currency: str | None
    model: DemandModel
    make_scorer: Callable[[], Scorer]

    @cached_property
    def scorer(self) -> Scorer:
        """The city's scorer, made from memory on first use."""
        return self.make_scorer()

    @cached_property
    def characteristics(self) -> set[str]:
        """Those that a request may send."""
        terms = (term for term in self.model.terms if term.is_valued and term.group != "appeal")
        return {"usual_price", *(term.column for term in terms)}
