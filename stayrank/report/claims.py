"""The page's words for a ranking, within what its evidence and price basis allow."""

from stayrank.model.claims import Claims


def _chart_note(claims: Claims) -> str:
    if claims.price_basis == "assumed":
        return (
            "Hotels above the dashed line rank above the typical hotel. There is no fair price, "
            "since the effect of price is assumed."
        )
    verdict = "are a better buy than" if claims.evidence == "searches" else "rank above"
    return (
        "A fair price is the one at which a hotel would be as popular as its typical rival"
        f"{claims.money_note}. Hotels above the dashed line cost less than that, and {verdict} "
        "the typical hotel."
    )


def page_words(claims: Claims) -> dict[str, object]:
    """Phrases for the templates and the script. `{}` in `lead` stands for an amount."""
    is_searches = claims.evidence == "searches"
    lead = "travellers would pay {} a night more, and still choose it as often as its typical rival"
    if not claims.is_value:
        lead = "it could charge {} a night more and still sell as much as its typical rival"
    height = "Score" if claims.price_basis == "assumed" else "Fair price"
    return {
        "heading": claims.heading,
        "order": claims.order,
        "caveats": claims.caveats,
        "advice": claims.advice,
        "isSearches": is_searches,
        "isSound": is_searches and len(claims.caveats) == 1,
        "basis": claims.price_basis,
        "lead": f"{lead}{claims.money_note}.",
        "beside": {
            "set": "At the elasticity set in the settings",
            "assumed": "With an assumed effect of price",
        }.get(claims.price_basis, ""),
        "chart": f"{height} against price",
        "chartNote": _chart_note(claims),
        "axis": height,
        "rest": f"what its {'clicks and ' * is_searches}bookings show and its features do not "
        "explain.",
        "recent": "estimated from those lately shown" if is_searches else "recently paid",
        "unbooked": "" if is_searches else " With no bookings yet, its appeal is far from certain.",
    }
