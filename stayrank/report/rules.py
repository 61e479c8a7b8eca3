"""The motive rules and the context rules."""

import json
from typing import Any

from stayrank.lake import Lake
from stayrank.schemas.patterns import PATTERN_HIT_RATES, PATTERN_RULES
from stayrank.schemas.surveys import MOTIVE_ERRORS, MOTIVE_IMPORTANCE, MOTIVE_NOTES, MOTIVE_RULES

MAX_RULES = 100
MAX_QUESTIONS = 6


def motive_section(lake: Lake) -> dict[str, Any] | None:
    rules = lake.read(MOTIVE_RULES)
    if rules.empty:
        return None
    notes = lake.read(MOTIVE_NOTES)
    is_verdict = notes["topic"] == "verdict"
    listed = rules[(rules.index < MAX_RULES - 1) | (rules.index == len(rules) - 1)]
    conditions = [
        rule.rpartition(" THEN ")[0].removeprefix("IF ").split(" AND ") for rule in listed["rule"]
    ]
    return {
        "verdicts": notes.loc[is_verdict, "note"].tolist(),
        "notes": notes.loc[~is_verdict, "note"].tolist(),
        "rules": listed.assign(conditions=conditions).to_dict("records"),
        "total": len(rules),
        "errors": lake.read(MOTIVE_ERRORS).to_dict("records"),
        "questions": lake.read(MOTIVE_IMPORTANCE).head(MAX_QUESTIONS).to_dict("records"),
    }


def _phrases(items: str) -> list[str]:
    return [
        f"hour: {value}:00" if name == "hour" and str(value).isdigit() else f"{name}: {value}"
        for name, value in json.loads(items).items()
    ]


def context_section(lake: Lake) -> dict[str, Any] | None:
    if not lake.footer(PATTERN_RULES):
        return None
    rules = lake.read(PATTERN_RULES)
    rules = rules[~rules["restates"]]
    return {
        "rules": [
            row | {"when": _phrases(row["antecedent"]), "then": _phrases(row["consequent"])}
            for row in rules.head(MAX_RULES).to_dict("records")
        ],
        "total": len(rules),
        "hit_rates": lake.read(PATTERN_HIT_RATES).query("events > 0").to_dict("records"),
    }
