"""Looking up the services to offer and the places to suggest in a context. Light to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from stayrank.errors import InputError, nearest
from stayrank.identity import name_key
from stayrank.patterns.next_place import PRIOR_MOVES, NextPlaceModel, Visitors
from stayrank.schemas import Table
from stayrank.schemas import patterns as schema

CONTEXT = ["place", "hour", "device", "previous_place"]
HABITS = ["service used before", "service not used before"]
MOST_PLACES = 10
MEASURES = ["rows", "support", "confidence", "base_rate", "lift"]


class Tables(Protocol):
    """Whatever holds the mined tables, such as a `Lake`."""

    def read(self, table: Table, /) -> pd.DataFrame: ...


def match_offers(offers: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """Return each context's services with their most confident rule, best first.

    The result has the columns of `offers`, and the context's index as `context`. A place is
    offered only what is used there; one with no rule of its own gets what is popular overall.
    """
    contexts = contexts[CONTEXT].rename_axis("context").reset_index()
    offers = offers.sort_values(["confidence", "rows", "service"], ascending=[False, False, True])
    offers = offers.reset_index(drop=True)
    numbered = offers.assign(offer=offers.index, code=offers["service"].factorize()[0])
    found = {}
    for needs, group in numbered.groupby([offers[name].notna() for name in CONTEXT]):
        keys = [name for name, needed in zip(CONTEXT, needs, strict=True) if needed]
        found[tuple(keys)] = group[[*keys, "offer", "code"]]
    nothing = numbered.iloc[:0]
    here = contexts.merge(found.pop(("place",), nothing[["place", "offer", "code"]]), on="place")
    unseen = contexts[~contexts["context"].isin(here["context"])]
    overall = unseen.merge(found.pop((), nothing[["offer", "code"]]), how="cross")
    usual = pd.concat([here, overall])[["context", "code", "offer"]]
    matches = [usual]
    for shape, group in found.items():
        matched = contexts.merge(group, on=list(shape))[usual.columns]
        matches.append(matched if "place" in shape else matched.merge(usual[["context", "code"]]))
    best = pd.concat(matches).sort_values(["context", "offer"]).drop_duplicates(["context", "code"])
    return offers.iloc[best["offer"]].assign(context=best["context"].to_numpy())


def rank_offers(matched: pd.DataFrame, history: pd.DataFrame, shifts: pd.Series) -> pd.DataFrame:
    """Order each context's services by `chance`, given the services in its `history`.

    chance = (rows + 5 × base rate) / (rows / confidence + 5), with its log odds then shifted by
    whether a user who has a history has used the service.
    """
    rows = matched.merge(history.assign(habit=HABITS[0]), how="left", on=["context", "service"])
    is_new = rows["habit"].isna() & rows["context"].isin(history["context"])
    rows["habit"] = rows["habit"].mask(is_new, HABITS[1])
    chance = rows["rows"] + PRIOR_MOVES * rows["base_rate"]
    chance /= rows["rows"] / rows["confidence"] + PRIOR_MOVES
    raised = chance * np.exp(rows["habit"].map(shifts).astype(float).fillna(0))
    rows["chance"] = (raised / (raised + 1 - chance)).clip(1e-9, 1 - 1e-9)
    return rows.sort_values(["context", "chance"], ascending=[True, False], ignore_index=True)


@dataclass(frozen=True)
class Suggester:
    """The tables `pattern_<name>` that suggestions are looked up in."""

    contexts: pd.DataFrame
    offers: pd.DataFrame
    moves: pd.DataFrame
    place_pairs: pd.DataFrame
    weights: pd.DataFrame

    @classmethod
    def load(cls, lake: Tables) -> "Suggester":
        """Read the tables once, to answer many visitors."""
        if not len(contexts := lake.read(schema.PATTERN_CONTEXTS)):
            remedy = "Set [sources.context_log], and run."
            raise InputError("No context log has been mined.", remedy)
        tables = (schema.PATTERN_OFFERS, schema.PATTERN_MOVES, schema.PATTERN_PLACE_PAIRS)
        return cls(contexts, *map(lake.read, (*tables, schema.PATTERN_WEIGHTS)))

    @cached_property
    def _spellings(self) -> dict[tuple[str, str], str]:
        known = self.contexts[["attribute", "value"]].to_numpy()
        return {(attribute, name_key(value)): value for attribute, value in known}

    @cached_property
    def _model(self) -> NextPlaceModel:
        names = pd.Index(self.contexts.loc[self.contexts["attribute"] == "place", "value"])
        weights = self.weights.set_index("term")["weight"]
        return NextPlaceModel.from_tables(names, self.moves, self.place_pairs, weights)

    def _spelled(self, attribute: str, given: object) -> str | None:
        if given is None or (attribute, name_key(str(given))) in self._spellings:
            return None if given is None else self._spellings[attribute, name_key(str(given))]
        values = self.contexts.loc[self.contexts["attribute"] == attribute, "value"]
        if not len(values):
            raise InputError(f"The context log has no {attribute} column.", "Ask without it.")
        close = f"{given!r}. The nearest: {nearest(str(given), values)}"
        raise InputError(
            f"The context log has no such {attribute}.", "Name one it has.", cell=close
        )

    def services(
        self,
        place: str,
        hour: int | None = None,
        device: str | None = None,
        previous_place: str | None = None,
        used: Sequence[str] = (),
    ) -> pd.DataFrame:
        """Answer as `suggest_services` does."""
        if hour is not None and hour not in range(24):
            raise InputError(f"{hour} is no hour.", "Give an hour from 0 to 23.")
        context = {
            "place": self._spelled("place", place),
            "hour": None if hour is None else str(int(hour)),
            "device": self._spelled("device", device),
            "previous_place": self._spelled("place", previous_place),
        }
        if not len(self.offers):
            remedy = "Give the context log a `service` column, with services that users share."
            raise InputError("There is no service to suggest.", remedy)
        spelling = {name_key(service): service for service in self.offers["service"]}
        names = {spelling.get(name_key(name), name) for name in _listed(used)}
        history = pd.DataFrame({"context": 0, "service": pd.array(sorted(names), "str")})
        matched = match_offers(self.offers, pd.DataFrame([context], dtype="str"))
        best = rank_offers(matched, history, self.weights.set_index("term")["weight"])
        conditions = [
            " and ".join(f"{name} = {value}" for name, value in row.dropna().items()) or "anywhere"
            for _, row in best[CONTEXT].iterrows()
        ]
        rules = [f"{c} → service = {s}" for c, s in zip(conditions, best["service"], strict=True)]
        return best.assign(rule=rules)[["service", "rule", *MEASURES, "chance"]]

    def places(
        self,
        place: str,
        previous_place: str | None = None,
        history: Sequence[str] = (),
        earlier: Sequence[str] = (),
    ) -> pd.DataFrame:
        """Answer as `suggest_places` does."""

        def codes(names: Sequence[str | None]) -> np.ndarray:
            return model.names.get_indexer([self._spelled("place", name) for name in names])

        model, here = self._model, self._spelled("place", place)
        seen = [codes(_listed(history))], [codes(_listed(earlier))]
        visitor = Visitors(codes([place]), codes([previous_place]), *seen)
        chances = model.chances(visitor)[0] if len(model.places) else np.empty(0)
        table = pd.DataFrame({"next_place": model.names[model.places], "chance": chances})
        table = table[table["next_place"] != here].nlargest(MOST_PLACES, "chance")
        direct = self.moves[(self.moves["place"] == here) & self.moves["previous_place"].isna()]
        return table.merge(direct[["next_place", "rows", "confidence", "lift"]], how="left").astype(
            {"rows": "Int64"}
        )


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def suggest_services(
    lake: Tables,
    place: str,
    hour: int | None = None,
    device: str | None = None,
    previous_place: str | None = None,
    used: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the services to offer, best first, each with its `rule`, measures and `chance`.

    Args:
        hour: 0 to 23, in the log's time zone.
        previous_place: Where the visitor was within the last six hours.
        used: The services that they have used before.

    Raises:
        InputError: A place or the device is not in the log, or no log has been mined.
    """
    return Suggester.load(lake).services(place, hour, device, previous_place, used)


def suggest_places(
    lake: Tables,
    place: str,
    previous_place: str | None = None,
    history: Sequence[str] = (),
    earlier: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the ten likeliest next places with their `chance`; none if the log has no moves.

    `rows`, `confidence` and `lift` are those of all moves from the place, where enough users share.

    Args:
        previous_place: Where the visitor was within the last six hours.
        history: The other places that they have seen on this outing.
        earlier: The places of their earlier outings, once for each visit.

    Raises:
        InputError: A place is not in the log, or no log has been mined.
    """
    return Suggester.load(lake).places(place, previous_place, history, earlier)
