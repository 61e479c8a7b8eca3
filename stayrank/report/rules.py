"""The motive rules and the context rules, and what a marketer can do with them."""

import json
from typing import Any

import pandas as pd

from stayrank.lake import Lake
from stayrank.schemas import patterns, surveys

MAX_RULES = 100
MAX_QUESTIONS = 6
MAX_TARGETS = 6
MIN_RESPONDENTS = 5  # of a group that is offered as a target
CHOICES_A_PLACE = 3


def _conditions(rule: dict[str, Any]) -> list[str]:
    """Its phrases. An older lake has them only within the rule's text."""
    if pd.notna(rule["conditions"]):
        return list(json.loads(rule["conditions"]))
    text = rule["rule"].rpartition(" THEN ")[0].removeprefix("IF ")
    return text.split(" AND ") if text else []


def _targets(rules: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each motive, the group in which it is most in excess of its usual share."""

    def excess(rule: dict[str, Any]) -> float:
        lift = rule["lift"] if pd.notna(rule["lift"]) else 2
        return float(rule["coverage"] * rule["accuracy"] * (1 - 1 / lift)) if lift else 0

    usable = [r for r in rules if r["conditions"] and r["respondents"] >= MIN_RESPONDENTS]
    best: dict[str, dict[str, Any]] = {}
    for rule in sorted((rule for rule in usable if excess(rule) > 0), key=excess, reverse=True):
        best.setdefault(rule["motive"], rule)
    return [*best.values()][:MAX_TARGETS]


def motive_section(lake: Lake) -> dict[str, Any] | None:
    """What the template needs of the survey, if it has been analysed."""
    rules = lake.read(surveys.MOTIVE_RULES)
    if rules.empty:
        return None
    notes, errors = lake.read(surveys.MOTIVE_NOTES), lake.read(surveys.MOTIVE_ERRORS)
    means, is_verdict = lake.read(surveys.MOTIVE_SEGMENT_MEANS), notes["topic"] == "verdict"
    listed = [
        rule
        | {
            "conditions": _conditions(rule),
            "scales": rule["scales"].splitlines() if pd.notna(rule["scales"]) else [],
            "means": means[means["number"] == rule["number"]].to_dict("records"),
        }
        for rule in pd.concat([rules[:-1].head(MAX_RULES - 1), rules.tail(1)]).to_dict("records")
    ]
    is_total = errors["method"] == "delivered rules"
    quoted = errors[is_total if is_total.any() else errors["is_delivered"]].to_dict("records")
    guess = errors.loc[errors["method"].str.contains("majority"), "error"].min()
    return {
        "verdicts": notes.loc[is_verdict, "note"].tolist(),
        "notes": notes.loc[~is_verdict, "note"].tolist(),
        "rules": listed,
        "targets": _targets(listed),
        "total": len(rules),
        "error": quoted[0]["error"] if quoted else None,
        "guess_error": guess,
        "is_useless": any(row["error"] + row["standard_error"] >= guess for row in quoted),
        "errors": errors[~is_total].to_dict("records"),
        "questions": lake.read(surveys.MOTIVE_IMPORTANCE).head(MAX_QUESTIONS).to_dict("records"),
    }


def _phrases(items: str) -> list[str]:
    return [
        f"hour: {value}:00" if name == "hour" and str(value).isdigit() else f"{name}: {value}"
        for name, values in json.loads(items).items()
        for value in (values if isinstance(values, list) else [values])
    ]


def _best_by_place(rows: pd.DataFrame, *unset: str) -> dict[str, list[dict[str, Any]]]:
    """Each place's likeliest rows, among those that hold whatever the `unset` columns are."""
    rows = rows[rows[list(unset)].isna().all(axis="columns")].dropna(subset="place")
    best = rows.sort_values("confidence", ascending=False, kind="stable").groupby("place")
    found: dict[str, list[dict[str, Any]]] = {}
    for row in best.head(CHOICES_A_PLACE).to_dict("records"):
        found.setdefault(row["place"], []).append(row)
    return found


def _places(lake: Lake) -> list[dict[str, Any]]:
    """The places with something to offer or somewhere to go next, the busiest first."""
    offers = _best_by_place(lake.read(patterns.PATTERN_OFFERS), "hour", "device", "previous_place")
    moves = _best_by_place(lake.read(patterns.PATTERN_MOVES), "previous_place")
    contexts = lake.read(patterns.PATTERN_CONTEXTS).query("attribute == 'place'")
    visits = dict(zip(contexts["value"], contexts["rows"], strict=True))
    return [
        {"name": place, "offers": offers.get(place, []), "moves": moves.get(place, [])}
        for place in sorted(offers | moves, key=lambda place: (-visits.get(place, 0), place))
    ]


def context_section(lake: Lake) -> dict[str, Any] | None:
    """What the template needs of the context log, if it has been mined."""
    if not lake.footer(patterns.PATTERN_RULES):
        return None
    rules, places = lake.read(patterns.PATTERN_RULES), _places(lake)
    rules = rules[~rules["restates"]]
    rates = lake.read(patterns.PATTERN_HIT_RATES).query("events > 0").fillna({"task": "service"})
    return {
        "places": places[:MAX_RULES],
        "n_places": len(places),
        "has": {kind: any(place[kind] for place in places) for kind in ("offers", "moves")},
        "rules": [
            row | {"when": _phrases(row["antecedent"]), "then": _phrases(row["consequent"])}
            for row in rules.head(MAX_RULES).to_dict("records")
        ],
        "total": len(rules),
        "verdicts": rates["verdict"].dropna().tolist(),
        "hit_rates": {task: r.to_dict("records") for task, r in rates.groupby("task", sort=False)},
    }
