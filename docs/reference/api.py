"""The page of the service's paths, fields and metrics."""

import re
from typing import Any

from docs.reference.markdown import names, page, table
from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.service.answers import Ranker
from stayrank.service.app import create_app
from stayrank.service.catalogue import Catalogue
from stayrank.service.monitoring import Metrics

OPENING = """
[The ranking service](service.md) has a worked request. A running service shows these fields at
`/docs`, with a form to try them, and at `/openapi.json`. A `?` marks a field that may be left out
of a request, or be null in an answer.
"""
Schema = dict[str, Any]
_BOUNDS = {"minimum": "from", "maximum": "to", "maxItems": "up to", "maxProperties": "up to"}
_UNBOUNDED = 10**6  # a larger bound only keeps arithmetic finite


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        kinds = (_type(option) for option in schema["anyOf"] if option.get("type") != "null")
        return " or ".join(dict.fromkeys(kinds))
    if "enum" in schema:
        return names(schema["enum"])
    kind = f"list of {_type(schema['items'])}" if "items" in schema else schema.get("type", "")
    bounds = [f"{word} {schema[key]:,.0f}" for key, word in _BOUNDS.items() if key in schema]
    if bounds and schema.get("maximum", schema.get("exclusiveMaximum", 0)) < _UNBOUNDED:
        return f"{kind} ({' '.join(bounds)})"
    return schema.get("format", kind)


def _fields(schema: Schema) -> str:
    rows = []
    for name, field in schema["properties"].items():
        is_nullable = {"type": "null"} in field.get("anyOf", ())
        is_optional = is_nullable or name not in schema.get("required", ())
        kind = _type(field) + ("?" if is_optional else "")
        rows.append([f"`{name}`", kind, field.get("description", "")])
    return table(["Field", "Type", "Meaning"], rows)


def _body(message: Schema) -> str:
    content = message.get("content", {})
    return _type(content["application/json"]["schema"]) if "application/json" in content else ""


def _paths(document: Schema) -> str:
    rows = [
        [
            f"`{method.upper()} {path}`",
            _body(route.get("requestBody", {})),
            _body(route["responses"]["200"]),
            route["description"],
        ]
        for path, routes in document["paths"].items()
        for method, route in routes.items()
    ]
    return table(["Path", "Takes", "Gives", "Meaning"], rows)


def _refusals(document: Schema) -> str:
    responses = document["paths"]["/v1/rank"]["post"]["responses"]
    rows = [[status, why["description"]] for status, why in responses.items() if status != "200"]
    return table(["Status", "Cause"], rows)


def _metrics() -> str:
    rows = [
        [f"`{m.name}_total`" if m.type == "counter" else f"`{m.name}`", m.documentation]
        for m in Metrics().registry.collect()
        if m.name.startswith("stayrank_")
    ]
    return table(["Metric", "Meaning"], rows)


def api_page() -> str:
    settings = Settings()
    document = create_app(Catalogue(Lake(settings.lake)), Ranker(settings)).openapi()
    parts = [OPENING, "## Paths", _paths(document), "## Refusals"]
    parts += ["Each has a [Refusal](#refusal) as its body.", _refusals(document)]
    parts += ["## Metrics", _metrics(), "## Bodies"]
    waiting = ["Search", "Ranking", *re.findall(r"\[(\w+)]\(#", "".join(parts))]
    done = set()
    while waiting:  # each body is followed by those that it holds
        if (name := waiting.pop(0)) not in done:
            done.add(name)
            schema = document["components"]["schemas"][name]
            parts += [f"### {name}", schema.get("description", ""), _fields(schema)]
            waiting = re.findall(r"\[(\w+)]\(#", parts[-1]) + waiting
    return page("HTTP API", "stayrank/service/", parts)
