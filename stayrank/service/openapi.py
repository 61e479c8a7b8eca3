"""The parts of the API's description that FastAPI cannot see, as the routes read their bodies."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from stayrank.service.catalogue import Catalogue
from stayrank.service.contract import Batch, Search

_SCHEMAS = "#/components/schemas/{model}"


def _example(catalogue: Catalogue, may_name: bool) -> dict[str, Any] | None:
    """Make a request to try. Unless it `may_name` the lake's cities and hotels, it invents them."""
    served = catalogue.served
    if not (served and (version := served.newest)):
        return None
    city, hotel_ids = "Your city", ["1", "2", "3"]
    if may_name and version.hotels:
        city, hotel_ids = version.city, served.release.model(version).ids.known[:3]
    offers = [{"hotel_id": hotel_id, "price": 100.0} for hotel_id in hotel_ids]
    return {"city": city, "check_in": str(version.as_of), "offers": offers}


def describe_bodies(app: FastAPI, catalogue: Catalogue, has_token: bool, prefix: str) -> None:
    """Add the requests' schemas, an example of each, and the token."""
    document = app.openapi()
    kinds = {"/v1/rank": Search, "/v1/rank/batch": Batch}
    wanted: Any = [(kind, "validation") for kind in kinds.values()]
    document["components"]["schemas"] |= models_json_schema(wanted, ref_template=_SCHEMAS)[1][
        "$defs"
    ]
    contents: dict[type, dict[str, Any]] = {}
    for path, kind in kinds.items():
        contents[kind] = {"schema": {"$ref": _SCHEMAS.format(model=kind.__name__)}}
        body = {"required": True, "content": {"application/json": contents[kind]}}
        document["paths"][path]["post"]["requestBody"] = body
    if has_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        document["paths"]["/healthz"]["get"]["security"] = []
    document["servers"] = [{"url": prefix or "/"}]

    def current() -> dict[str, Any]:
        if example := _example(catalogue, may_name=not has_token):  # the page needs no token
            contents[Search]["example"] = example
            contents[Batch]["example"] = {"searches": [example]}
        return document

    app.openapi = current  # type: ignore[method-assign]
