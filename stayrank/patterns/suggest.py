"""Looking up the services to offer in a context. Light to import."""

import pandas as pd

from stayrank.errors import InputError, nearest
from stayrank.lake import Lake
from stayrank.schemas.patterns import PATTERN_CONTEXTS, PATTERN_OFFERS
from stayrank.sources.cells import label_key

CONTEXT = ["place", "hour", "device"]
MEASURES = ["rows", "support", "confidence", "base_rate", "lift"]


def match_offers(offers: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """Each context's services with their most confident rule, best first.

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


def _spelling(known: pd.DataFrame, attribute: str, given: str) -> str:
    values = known.loc[known["attribute"] == attribute, "value"]
    for value in values:
        if label_key(value) == label_key(given):
            return value
    if not len(values):
        raise InputError(f"The context log has no {attribute} column.", "Ask without it.")
    close = f"{given!r}. The nearest: {nearest(given, values)}"
    raise InputError(f"The context log has no such {attribute}.", "Name one it has.", cell=close)


def services_for(
    offers: pd.DataFrame, known: pd.DataFrame, place: str, hour: int | None, device: str | None
) -> pd.DataFrame:
    """As `suggest_services`, from the tables `pattern_offers` and `pattern_contexts`."""
    if hour is not None and hour not in range(24):
        raise InputError(f"Give an hour from 0 to 23, not {hour}.")
    context = {
        "place": _spelling(known, "place", str(place)),
        "hour": None if hour is None else str(int(hour)),
        "device": None if device is None else _spelling(known, "device", device),
    }
    if not len(offers):
        remedy = "Give the context log a `service` column, with services that several users share."
        raise InputError("There is no service to suggest.", remedy)
    best = match_offers(offers, pd.DataFrame([context], dtype="str")).reset_index(drop=True)
    conditions = [
        " and ".join(f"{name} = {value}" for name, value in row.dropna().items()) or "anywhere"
        for _, row in best[CONTEXT].iterrows()
    ]
    rules = [f"{c} → service = {s}" for c, s in zip(conditions, best["service"], strict=True)]
    return best.assign(rule=rules)[["service", "rule", *MEASURES]]


def suggest_services(
    lake: Lake, place: str, hour: int | None = None, device: str | None = None
) -> pd.DataFrame:
    """Return the services to offer, best first, each with its `rule` and measures.

    Args:
        hour: 0 to 23, in the log's time zone.

    Raises:
        InputError: The place or device is not in the log, or no log has been mined.
    """
    known = lake.read(PATTERN_CONTEXTS)
    if not len(known):
        raise InputError("No context log has been mined.", "Set [sources.context_log], and run.")
    return services_for(lake.read(PATTERN_OFFERS), known, place, hour, device)
