"""The request that a site would have sent for a search in its log."""

import pandas as pd

_OF_OFFER = ("hotel_id", "price", "offer_id", "commission", "usual_price")
_OF_TRAVELLER = ("adults", "children", "rooms", "device", "country")


def _known(row, names):
    return {name: row[name] for name in names if pd.notna(row.get(name))}


def request_of(rows, attributes, earlier=None, check_in=None):
    offers = rows.to_dict("records")
    first = offers[0]
    traveller = _known(first, _OF_TRAVELLER)
    if not traveller.get("adults"):
        traveller.pop("adults", None)
    if pd.notna(first.get("visitor_id")):
        traveller["id"] = first["visitor_id"]
    if earlier is not None and len(earlier):
        traveller["history"] = earlier[["hotel_id", "price", "clicked"]].to_dict("records")
    return _known(first, ("city", "nights", "lead_days")) | {
        "request_id": first["search_id"],
        "check_in": str(check_in or first["check_in"].date()),
        "traveller": traveller,
        "offers": [
            _known(offer, _OF_OFFER)
            | {"characteristics": _known(offer, ("stars", "review_rating", *attributes))}
            for offer in offers
        ],
    }
