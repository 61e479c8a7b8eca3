"""Putting the page together."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import orjson
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.model import CityModel, Claims, stored_offers
from stayrank.model.tables import Columns, ranking_columns
from stayrank.progress import counted
from stayrank.releases.live import Release
from stayrank.releases.migration import MIGRATED
from stayrank.releases.versions import Version
from stayrank.report import wording
from stayrank.report.aspects import GuestOpinions
from stayrank.report.claims import page_words
from stayrank.report.contents import Contents
from stayrank.report.evidence import buried_by_city, working_section
from stayrank.report.markets import market_data, top_ten
from stayrank.report.models import model_section
from stayrank.report.profiles import profile_section
from stayrank.report.quality import MAX_LISTED, quality_section, warning_for
from stayrank.report.rules import context_section, motive_section
from stayrank.schemas.rankings import RANKINGS

SCRIPTS = (
    "elements.js",
    "address.js",
    "hotel.js",
    "aspects.js",
    "table.js",
    "plot.js",
    "charts.js",
    "main.js",
)
_FIGURES = [column.name for column in RANKINGS.columns if column.kind in ("number", "integer")]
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
    return Markup(orjson.dumps(value).decode().replace("<", "\\u003c"))


def _facts(cities: dict[str, CityModel]) -> pd.DataFrame:
    """Gather the characteristics of the cities' ranked hotels."""
    models = [*cities.values()]
    names = dict.fromkeys(name for model in models for name in model.hotels.characteristics)
    return pd.DataFrame(
        {
            name: np.concatenate([model.hotels.known(name)[model.for_sale] for model in models])
            for name in names
        }
    )


def _ranking(release: Release, version: Version) -> Columns:
    """Read a version's ranking. One of an earlier format lacks fair prices, and is scored anew."""
    if not version.batch.endswith(MIGRATED):
        return release.archive.ranking(version, ["hotel_id", "name", "price_source", *_FIGURES])
    return ranking_columns(release.model(version), stored_offers(release.model(version)))


@cache  # and with it the compiled templates
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("stayrank.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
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
    models: dict[str, dict[str, CityModel]] = {}
    release, opinions = contents.release, GuestOpinions(lake, settings)
    for version in counted(contents.shown, "rankings"):
        model, city, week = release.model(version), version.city, version.week
        ranking = _ranking(release, version)
        before = contents.previous[city, week]
        previous = (before, release.former_ranks(before, ranking["hotel_id"])) if before else None
        data = market_data(ranking, model, previous, booking_counts=contents.booking_counts)
        data["claims"] = claims.setdefault(model.claims, len(claims))
        data["warning"] = warning_for(version, quality, contents)
        entry = cities.setdefault(city, {"name": city, "weeks": [], "buried": buried.get(city, [])})
        label = wording.week_span(week) + (" (out of date)" if data["warning"] else "")
        entry["weeks"].append({"id": week, "label": label, "block": len(blocks)})
        if week == contents.current[city] or "current" not in entry:
            top = {"rows": top_ten(data), "claims": data["claims"], "warning": data["warning"]}
            entry |= {"current": week, "top": top}
            entry["opinions"] = opinions.of_city(city, ranking["hotel_id"].tolist(), model.as_of)
        blocks.append(_as_json(data))
        models.setdefault(model.model_id, {})[city] = model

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
        models=[model_section(lake, release.fitted(id), _facts(own)) for id, own in models.items()],
        motives=motive_section(lake),
        context=context_section(lake),
        quality=quality,
        profiles=profile_section(lake),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src '{style_hash}'; script-src '{script_hash}'; "
        "base-uri 'none'; form-action 'none'",
    ).encode()
