"""A published ranking, ranked again for travellers of one trip purpose and income."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.demand.tastes import purpose_name
from stayrank.demand.terms import matrix
from stayrank.errors import ModelError
from stayrank.ranking.filters import Filters, characteristics
from stayrank.ranking.scores import Departure, Offers, score_offers


def describe_traveller(purpose: str | None, income: float | None) -> str:
    """The traveller in words. Empty if nothing is stated."""
    traits = [] if purpose is None else [f"purpose {purpose}"]
    return " and ".join(traits + ([] if income is None else [f"income {income:,.0f}"]))


class Market:
    """One market's whole ranking and its model, loaded once to answer many travellers."""

    def __init__(self, ranking: pd.DataFrame, model: DemandModel) -> None:
        self.ranking, self.model = ranking.reset_index(drop=True), model
        self._facts = characteristics(self.ranking)
        self._offers = Offers.of(self.ranking, matrix(model.terms, self._facts))
        self._affinities = [json.loads(text) for text in self.ranking["affinities"].fillna("{}")]
        self._columns = {name: self.ranking[name].array for name in ranking}

    def _departure(self, purpose: str | None, income: float | None) -> Departure:
        model = self.model
        tastes = model.tastes(purpose, income)
        theirs = np.r_[tastes.price_coefficient, tastes.weights]
        differences = theirs - np.r_[model.price_coefficient, model.weights]
        if not differences[[True, *(term.group != "size" for term in model.terms)]].any():
            raise ModelError(
                f"The model sees nothing different in {describe_traveller(purpose, income)}.",
                "Ask for the general ranking.",
            )
        return Departure(differences, np.array(tastes.covariance))

    def _offers_for(self, purpose: str | None) -> Offers:
        offers, name = self._offers, purpose_name(purpose or "")
        extra, error = np.array([hotel.get(name, (0, 0)) for hotel in self._affinities]).T
        error = np.hypot(offers.quality_error, error)
        return replace(offers, utility=offers.utility + extra, quality_error=error)

    def rank(
        self,
        purpose: str | None = None,
        income: float | None = None,
        filters: Filters | None = None,
    ) -> pd.DataFrame:
        """Rows like those of `rankings`. A personal ranking also has each hotel's `general_rank`.

        Raises:
            ModelError: The model cannot tell these travellers from the others.
        """
        passed = (filters or Filters()).passes(self.ranking, self._facts)
        if not describe_traveller(purpose, income):
            return self.ranking[passed].reset_index(drop=True)
        scores = score_offers(
            self._offers_for(purpose), self.model, self._departure(purpose, income)
        )
        order = np.argsort(scores["rank"])
        order = order[passed[order]]
        columns = self._columns | scores | {"general_rank": self._columns["rank"]}
        return pd.DataFrame({name: column[order] for name, column in columns.items()}, copy=False)


def purpose_of_motive(motive: str, mapping: dict[str, str], model: DemandModel) -> str:
    """The trip purpose that `ranking.purposes` gives a survey's motive."""
    mapped = {name.casefold(): purpose for name, purpose in mapping.items()}
    purpose = mapped.get(motive.casefold(), motive)
    if model.purposes and purpose_name(purpose) not in model.purposes:
        raise ModelError(
            f"The answers give the motive {motive!r}.",
            f"Under [ranking.purposes], set the motive to one of: {', '.join(model.purposes)}.",
        )
    return purpose
