"""The page's words for a ranking, within what its evidence and price basis allow."""

from stayrank.model.claims import Claims


def _chart_note(claims: Claims) -> str:
    height = (
        "Quality is everything but price"
        if claims.is_value
        else ("Draw is how well a hotel sells for its price, which its size and exposure raise too")
    )
    above = "Hotels above the dashed line rank above the typical hotel"
    if claims.price_basis != "estimated":
        return f"{height}. {above}. The line's slope is {claims.price_basis}, not measured."
    if claims.evidence == "searches":
        above = "Hotels above the dashed line are a better buy than the typical hotel"
    return f"{height}. {above}."


def page_words(claims: Claims) -> dict[str, object]:
    """Phrases for the templates and the script. `{}` in `lead` stands for an amount."""
    is_searches = claims.evidence == "searches"
    lead = "travellers would pay {} a night more, and still choose it as often as its typical rival"
    if not claims.is_value:
        lead = "it could charge {} a night more and still sell as much as its typical rival"
    height = "Quality" if claims.is_value else "Draw"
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
        "chart": f"Price against {height.lower()}",
        "chartNote": _chart_note(claims),
        "axis": f"{height}, as a score",
        "rest": f"what its {'clicks and ' * is_searches}bookings show and its features do not "
        "explain.",
        "recent": "as lately shown" if is_searches else "recently paid",
        "unbooked": "" if is_searches else " With no bookings yet, its appeal is far from certain.",
    }
