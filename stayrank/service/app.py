"""The HTTP routes."""

import hmac
import logging
import time
import traceback
from collections.abc import Callable
from datetime import date
from importlib import import_module
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from stayrank.errors import InputError
from stayrank.service.answers import answer, choose_week
from stayrank.service.catalogue import Catalogue
from stayrank.service.contract import (
    MAX_BODY_BYTES,
    Health,
    PublishedWeek,
    Ranking,
    Refusal,
    Search,
)
from stayrank.service.monitoring import Metrics, health

MAX_FAULTS = 20
log = logging.getLogger(__name__)
_REFUSALS = {
    401: "The token is missing or wrong.",
    404: "The city is unknown, held or withdrawn.",
    413: "The body is too large.",
    422: "A field is bad.",
    503: "No model is loaded yet.",
}


class Refused(Exception):
    """A request that gets no answer, with each field at fault and its remedy."""

    def __init__(self, status: int, faults: dict[str, str]) -> None:
        self.status, self.faults = status, faults

    def response(self) -> Response:
        errors = [{"field": field, "message": text} for field, text in self.faults.items()]
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else None
        return Response(to_json({"errors": errors}), self.status, headers, "application/json")


def _field(place: tuple[int | str, ...]) -> str:
    """A place in the body, like `offers[3].price`, without the name of a union's member."""
    depth = {"offers": 4 if "characteristics" in place else 3, "traveller": 2}
    steps = place[: depth.get(str(place[0]), 1)] if place else ("body",)
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s[:40]}" for s in steps)[1:]


async def read_search(request: Request) -> Search:
    """Read and check a body, giving up as soon as it is known to be too large."""
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    if size <= MAX_BODY_BYTES:
        async for chunk in request.stream():
            body += chunk
            if (size := len(body)) > MAX_BODY_BYTES:
                break
    if size > MAX_BODY_BYTES:
        raise Refused(413, {"body": f"Send at most {MAX_BODY_BYTES:,} bytes."})
    try:
        return Search.model_validate_json(body)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False)[:MAX_FAULTS]
        faults: dict[str, str] = {}
        for problem in problems:
            faults.setdefault(_field(problem["loc"]), problem["msg"])
        raise Refused(422, faults) from None


def _example(catalogue: Catalogue) -> dict[str, Any]:
    """A request that this service would answer."""
    for one in catalogue.publications()[:1]:
        offers = [{"hotel_id": id, "price": 100.0} for id in [*one.scorer.rows][:3]]
        return {"example": {"city": one.city, "check_in": str(one.as_of), "offers": offers}}
    return {}


def _document_body(app: FastAPI, catalogue: Catalogue, has_token: bool) -> None:
    """Add what FastAPI cannot see: `/v1/rank` reads its own body, to bound it and to parse once."""
    document = app.openapi()
    search = Search.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= search.pop("$defs") | {"Search": search}
    content = {"schema": {"$ref": "#/components/schemas/Search"}}
    body = {"required": True, "content": {"application/json": content}}
    document["paths"]["/v1/rank"]["post"]["requestBody"] = body
    if has_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"], document["paths"]["/healthz"]["get"]["security"] = [{"token": []}], []

    def current() -> dict[str, Any]:
        content.update({} if has_token else _example(catalogue))  # the page needs no token
        return document

    app.openapi = current  # type: ignore[method-assign]


def create_app(
    catalogue: Catalogue,
    today: Callable[[], date] = date.today,
    token: str = "",
    exploration: float = 0.0,
    simulated: bool = False,
) -> FastAPI:
    """Make the service for a catalogue, which someone else keeps fresh.

    Args:
        token: If given, only `/healthz` and the OpenAPI page answer without it.
        exploration: The share of requests that get a random order.
    """
    app = FastAPIOffline(
        title="stayrank",
        summary="Orders the hotels on offer by the value they give a traveller for the money.",
        version=version("stayrank"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    metrics = Metrics()
    import_module("stayrank.ranking.reason_choice")  # or the first request would compile it

    @app.exception_handler(Refused)
    async def refuse(_: Request, refusal: Refused) -> Response:
        return refusal.response()

    def require_token(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
        if token and not (is_right and scheme.lower() == "bearer"):
            raise Refused(401, {"Authorization": "Send the header `Authorization: Bearer TOKEN`."})

    async def ranked(request: Request) -> Response:
        require_token(request)
        search, day = await read_search(request), today()
        if not (weeks := catalogue.weeks_of(str(search.city))):
            if not catalogue.is_ready:
                raise Refused(503, {"city": "No model is loaded yet; see /healthz."})
            raise Refused(404, {"city": "No ranking of it is loaded. /v1/cities lists the cities."})
        try:
            result = answer(search, choose_week(weeks, search.check_in, day), day, exploration)
        except InputError as error:
            raise Refused(422, {error.where: error.summary}) from None
        metrics.count(result)
        return Response(result.as_json(simulated), media_type="application/json")

    refusals: dict[int | str, dict[str, Any]] = {
        status: {"model": Refusal, "description": why} for status, why in _REFUSALS.items()
    }

    @app.post("/v1/rank", response_model=Ranking, responses=refusals)
    async def rank(request: Request) -> Response:
        """Order exactly the hotels offered, for the traveller described."""
        start = time.perf_counter()
        try:
            response = await ranked(request)
        except Refused as refusal:
            response = refusal.response()
        except ClientDisconnect:
            response = Refused(400, {"body": "It ended early."}).response()
        except (
            Exception
        ) as error:  # its message could quote the request, so only its place is logged
            stack = "".join(traceback.format_tb(error.__traceback__))
            log.error("A request failed with %s:\n%s", type(error).__name__, stack)
            response = Refused(500, {"body": "The service failed; see its log."}).response()
        metrics.requests.labels(response.status_code).inc()
        metrics.seconds.observe(time.perf_counter() - start)
        return response

    @app.get("/v1/cities")
    async def cities(request: Request) -> list[PublishedWeek]:
        """List the city-weeks in memory, and what each one's model can use."""
        require_token(request)
        return [
            PublishedWeek(
                city=one.city,
                week=one.week,
                as_of=one.as_of,
                model_id=one.model.model_id,
                purposes=one.model.purposes,
                characteristics=sorted(one.characteristics),
            )
            for one in catalogue.publications()
        ]

    @app.get("/healthz", responses={503: {"model": Health, "description": _REFUSALS[503]}})
    async def healthz(response: Response) -> Health:
        """Answer 200 once a model is loaded, also while the lake cannot be read."""
        now = health(catalogue, today())
        response.status_code = 503 if now.status == "loading" else 200
        return now

    @app.get("/metrics", response_class=Response)
    async def prometheus(request: Request) -> Response:
        """Give the metrics in Prometheus's text format."""
        require_token(request)
        metrics.show(health(catalogue, today()))
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    _document_body(app, catalogue, bool(token))
    return app
