"""The motive rules and the context rules, and what a marketer can do with them."""

import json
import re
from typing import Any

import pandas as pd

from stayrank.lake import Lake
from stayrank.patterns.suggest import Suggester
from stayrank.schemas import patterns, surveys
from stayrank.twice_learning.trust import MAJORITY, better_than_guessing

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


def _motive_name(rule: dict[str, Any]) -> str:
    """Name a motive, with its question where the answer alone says nothing."""
    is_bare = re.fullmatch(r"[\d.-]+|yes|no|true|false", rule["motive"], re.IGNORECASE)
    has_target = pd.notna(rule["target"])
    return f"{rule['target']} = {rule['motive']}" if is_bare and has_target else str(rule["motive"])


def _targets(rules: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each motive, the group in which it is most in excess of its usual share.

    A group is everyone who meets a rule, since a campaign cannot leave out earlier rules' people.
    """

    def excess(rule: dict[str, Any]) -> float:
        return float(rule["matched_share"] * (rule["matched_accuracy"] - rule["base_rate"]))

    usable = [r for r in rules if r["conditions"] and r["matched"] >= MIN_RESPONDENTS]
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
            "motive": _motive_name(rule),
            "conditions": _conditions(rule),
            "scales": rule["scales"].splitlines() if pd.notna(rule["scales"]) else [],
            "means": means[means["number"] == rule["number"]].to_dict("records"),
        }
        for rule in pd.concat([rules[:-1].head(MAX_RULES - 1), rules.tail(1)]).to_dict("records")
    ]
    is_total = errors["method"] == "delivered rules"
    quoted = errors[is_total if is_total.any() else errors["is_delivered"]].to_dict("records")
    guess = errors.loc[errors["method"] == MAJORITY, "error"].min()
    trusted = better_than_guessing(lake.read(surveys.MOTIVE_P_VALUES))
    return {
        "verdicts": notes.loc[is_verdict, "note"].tolist(),
        "notes": notes.loc[~is_verdict, "note"].tolist(),
        "rules": listed,
        "targets": _targets(listed),
        "total": len(rules),
        "error": quoted[0]["error"] if quoted else None,
        "guess_error": guess,
        "is_useless": trusted.isdisjoint(errors["method"][errors["is_delivered"]]),
        "errors": errors[~is_total].to_dict("records"),
        "questions": lake.read(surveys.MOTIVE_IMPORTANCE).head(MAX_QUESTIONS).to_dict("records"),
    }


def _phrases(items: str) -> list[str]:
    return [
        f"hour: {value}:00" if name == "hour" and str(value).isdigit() else f"{name}: {value}"
        for name, values in json.loads(items).items()
        for value in (values if isinstance(values, list) else [values])
    ]


def _choices(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.head(CHOICES_A_PLACE).to_dict("records")


def _places(lake: Lake) -> tuple[list[dict[str, Any]], int]:
    """Give what `stayrank patterns --place` suggests at the busiest places, and count them all."""
    contexts = lake.read(patterns.PATTERN_CONTEXTS).query("attribute == 'place'")
    if contexts.empty:
        return [], 0
    suggester = Suggester.load(lake)
    busiest = contexts.sort_values(["rows", "value"], ascending=[False, True])["value"]
    known = {*suggester.offers["place"].dropna(), *suggester.moves["place"].dropna()}
    names = busiest[busiest.isin(known)]
    places = [
        {
            "name": name,
            "offers": _choices(suggester.services(name)) if len(suggester.offers) else [],
            "moves": _choices(suggester.places(name)) if len(suggester.moves) else [],
        }
        for name in names.head(MAX_RULES)
    ]
    return places, len(names)


def context_section(lake: Lake) -> dict[str, Any] | None:
    """What the template needs of the context log, if it has been mined."""
    if not lake.footer(patterns.PATTERN_RULES):
        return None
    rules, (places, n_places) = lake.read(patterns.PATTERN_RULES), _places(lake)
    rules = rules[~rules["restates"]]
    rates = lake.read(patterns.PATTERN_HIT_RATES).query("events > 0").fillna({"task": "service"})
    return {
        "places": places,
        "n_places": n_places,
        "has": {kind: any(place[kind] for place in places) for kind in ("offers", "moves")},
        "rules": [
            row | {"when": _phrases(row["antecedent"]), "then": _phrases(row["consequent"])}
            for row in rules.head(MAX_RULES).to_dict("records")
        ],
        "total": len(rules),
        "verdicts": rates["verdict"].dropna().tolist(),
        "hit_rates": {task: r.to_dict("records") for task, r in rates.groupby("task", sort=False)},
    }
