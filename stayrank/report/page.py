"""Putting the page together."""

import base64
import hashlib
import json
from importlib.resources import files
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd
import pyarrow as pa
from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup

from stayrank.config import Settings
from stayrank.demand.model import DemandModel
from stayrank.lake import Lake, code_digest
from stayrank.model.claims import Claims, with_evidence
from stayrank.releases.models import load_model
from stayrank.releases.published import former_ranks
from stayrank.report import wording
from stayrank.report.claims import page_words
from stayrank.report.contents import Contents
from stayrank.report.evidence import buried_by_city, working_section
from stayrank.report.markets import Columns, Described, describe, market_data, top_ten
from stayrank.report.models import model_section
from stayrank.report.quality import MAX_LISTED, quality_section, warning_for
from stayrank.report.rules import context_section, motive_section
from stayrank.schemas.demand import MODELS
from stayrank.schemas.rankings import RANKINGS

SCRIPTS = ("elements.js", "address.js", "hotel.js", "table.js", "plot.js", "charts.js", "main.js")
_FILTERS = ("figure", "signed", "percent", "change", "counted", "clipped", "day", "sentence_case")


def _asset(*names: str) -> tuple[Markup, str]:
    """Our own files as one text, and the hash by which the page's policy allows it."""
    folder = files("stayrank.report") / "assets"
    text = "\n".join((folder / name).read_text("utf-8") for name in names)
    return Markup(
        text
    ), f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"


def _as_json(value: object) -> Markup:
    """JSON that cannot end the script element that holds it."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c"))


def _markets(lake: Lake, contents: Contents) -> list[tuple[Columns, Described | None]]:
    """Each ranking to show, described by its model if that is still stored."""
    read = [lake.read_arrow(RANKINGS, c, w) for c, weeks in contents.weeks.items() for w in weeks]
    if not (read := [*filter(len, read)]):  # an empty one was withdrawn meanwhile
        return []
    rows = RANKINGS.from_arrow(pa.concat_tables(read, promote_options="default"))
    columns = {name: column.to_numpy() for name, column in rows.items()}
    ends = pairwise(accumulate(map(len, read), initial=0))
    rankings = [{name: some[a:b] for name, some in columns.items()} for a, b in ends]
    model_ids = [ranking["model_id"][0] for ranking in rankings]
    described: dict[int, Described] = {}
    for model_id in {*model_ids}:
        if lake.footer(MODELS, model_id):
            own = [k for k, other in enumerate(model_ids) if other == model_id]
            found = describe(load_model(lake, model_id), [rankings[k] for k in own])
            described.update(zip(own, found, strict=True))
    return [(ranking, described.get(k)) for k, ranking in enumerate(rankings)]


def _claims(ranking: Columns, model: DemandModel | None) -> Claims:
    if pd.isna(evidence := ranking["evidence"][0]):  # as in a lake of format 1
        return Claims.of(with_evidence(pd.DataFrame(ranking), model))
    return Claims(evidence, ranking["price_basis"][0])


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("stayrank.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        bytecode_cache=FileSystemBytecodeCache(pattern=f"stayrank-{code_digest(__name__)[:16]}-%s"),
    )
    for name in _FILTERS:
        environment.filters[name] = getattr(wording, name)
    environment.filters |= {"as_json": _as_json}
    environment.globals |= {"wording": wording, "max_listed": MAX_LISTED}
    environment.tests["known"] = pd.notna
    return environment


def render_report(lake: Lake, settings: Settings, contents: Contents) -> bytes:
    """The whole page."""
    quality, buried = quality_section(lake, settings, contents), buried_by_city(lake)
    claims: dict[Claims, int] = {}
    blocks: list[Markup] = []
    cities: dict[str, dict[str, Any]] = {}
    models: dict[str, tuple[DemandModel, dict[str, pd.DataFrame]]] = {}
    for ranking, described in _markets(lake, contents):
        model = described.model if described else None
        city, week = ranking["city"][0], ranking["week"][0]
        before = contents.previous[city, week]
        previous = (before, former_ranks(lake, before, ranking["hotel_id"])) if before else None
        data = market_data(ranking, described, previous)
        data["claims"] = claims.setdefault(_claims(ranking, model), len(claims))
        as_of = ranking["as_of"][0].item().date()
        data["warning"] = warning_for(city, week, as_of, quality, contents)
        entry = cities.setdefault(city, {"name": city, "weeks": [], "buried": buried.get(city, [])})
        label = wording.week_span(week) + " (out of date)" * bool(data["warning"])
        entry["weeks"].append({"id": week, "label": label, "block": len(blocks)})
        if week == contents.current[city] or "current" not in entry:
            top = {"rows": top_ten(data), "claims": data["claims"], "warning": data["warning"]}
            entry |= {"current": week, "top": top}
        blocks.append(_as_json(data))
        if model and described:
            models.setdefault(model.model_id, (model, {}))[1][city] = described.facts

    (style, style_hash), (script, script_hash) = _asset("report.css"), _asset(*SCRIPTS)
    words = [page_words(one) for one in claims]
    page = _environment().get_template("page.html")
    return page.render(
        settings=settings,
        contents=contents,
        cities=list(cities.values()),
        index={
            "cities": [{k: v for k, v in city.items() if k != "top"} for city in cities.values()],
            "opening": [*cities].index(contents.opening) if contents.opening in cities else 0,
            "claims": words,
            "parts": wording.PARTS,
        },
        claims=words,
        working=working_section(lake, claims),
        blocks=blocks,
        models=[model_section(lake, m, pd.concat(facts.values())) for m, facts in models.values()],
        motives=motive_section(lake),
        context=context_section(lake),
        quality=quality,
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src '{style_hash}'; script-src '{script_hash}'; "
        "base-uri 'none'; form-action 'none'",
    ).encode()
