"""The HTTP routes."""

import asyncio
import hmac
import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from stayrank.service.answers import Ranker
from stayrank.service.catalogue import Catalogue, Served
from stayrank.service.contract import (
    Batch,
    Health,
    PublishedWeek,
    Ranking,
    Rankings,
    Refusal,
    Search,
)
from stayrank.service.monitoring import Metrics, health
from stayrank.service.openapi import describe_bodies
from stayrank.service.refusals import Refused, check_body, read_body

log = logging.getLogger(__name__)
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": why}
    for status, why in {
        401: "The token is missing or wrong.",
        404: "The city is withdrawn, or no model can answer for it.",
        408: "The body took too long to arrive.",
        413: "The body is too large.",
        422: "A field is bad, or the rules cannot all hold.",
        503: "No model is loaded yet.",
    }.items()
}
_CLOSE = {"Connection": "close"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: _CLOSE}


def json_response(body: object, status: int = 200) -> Response:
    """Encode an answer or a refusal. NaN becomes null."""
    return Response(orjson.dumps(body), status, _HEADERS.get(status), "application/json")


def _now() -> datetime:
    return datetime.now(UTC)


def _require_token(request: Request, token: str) -> None:
    if not token:
        return
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    is_right = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    if not (is_right and scheme.lower() == "bearer"):
        raise Refused(401, {"Authorization": "Send the header `Authorization: Bearer TOKEN`."})


def _log_failure(error: Exception) -> None:
    """Log only where it happened, since its message could quote the request."""
    stack = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s:\n%s", type(error).__name__, stack)


def _under_prefix(app: ASGIApp, prefix: str) -> ASGIApp:
    """Serve under a path prefix, whether or not the proxy takes it off."""

    async def prefixed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            path = (
                scope["path"] if scope["path"].startswith(f"{prefix}/") else prefix + scope["path"]
            )
            scope = {**scope, "path": path, "root_path": prefix}
        await app(scope, receive, send)

    return prefixed


def _published_weeks(served: Served) -> list[PublishedWeek]:
    versions = served.release.current()
    one_of_each_fit = {version.model_id: version for version in versions}
    models = {fit: served.release.model(version) for fit, version in one_of_each_fit.items()}
    return [
        PublishedWeek(
            city=version.city,
            week=version.week,
            as_of=version.as_of,
            model_id=version.model_id,
            purposes=models[version.model_id].tastes.purposes,
            characteristics=sorted({"usual_price", *models[version.model_id].terms_by_column}),
        )
        for version in versions
    ]


def create_app(
    catalogue: Catalogue,
    ranker: Ranker,
    *,
    token: str = "",
    prefix: str = "",
    clock: Callable[[], datetime] = _now,
) -> FastAPI:
    """Make the service for a catalogue, which someone else keeps fresh.

    The server sets the app's `state.is_draining` once it is told to stop.

    Args:
        token: If given, only `/healthz` and the OpenAPI page answer without it.
        prefix: The path under which a proxy shows it. Each route answers with or without it.
    """
    app = FastAPIOffline(
        title="stayrank",
        summary="Orders the hotels on offer by the value they give a traveller for the money.",
        version=version("stayrank"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.is_draining, metrics = False, Metrics()
    if prefix:
        app.add_middleware(_under_prefix, prefix)

    @app.exception_handler(Refused)
    async def refuse(_: Request, refusal: Refused) -> Response:
        return json_response(refusal.body, refusal.status)

    def answer_search(served: Served, body: bytes | bytearray) -> dict[str, Any]:
        answer = ranker.answer(served, check_body(Search, body), clock())
        metrics.count(answer)
        return answer

    async def answer_one(served: Served, body: bytearray) -> dict[str, Any]:
        return answer_search(served, body)

    async def answer_batch(served: Served, body: bytearray) -> dict[str, Any]:
        answers = []
        for search in check_body(Batch, body).searches:
            try:
                answers.append(answer_search(served, to_json(search)))
            except Refused as refusal:
                answers.append({"status": refusal.status} | refusal.body)
            await asyncio.sleep(0)  # lets other requests through
        return {"answers": answers}

    async def respond(
        request: Request, answer: Callable[[Served, bytearray], Awaitable[object]]
    ) -> Response:
        start = time.perf_counter()
        try:
            _require_token(request, token)
            body = await read_body(request)
            if not (served := catalogue.served):
                raise Refused(503, {"city": "No model is loaded yet; see /healthz."})
            response = json_response(await answer(served, body))
        except Refused as refusal:
            response = json_response(refusal.body, refusal.status)
        except Exception as error:
            _log_failure(error)
            failure = Refused(500, {"body": "The service failed; see its log."})
            response = json_response(failure.body, failure.status)
        if app.state.is_draining:
            response.headers.update(_CLOSE)
        metrics.requests.labels(response.status_code).inc()
        metrics.seconds.observe(time.perf_counter() - start)
        return response

    def health_now() -> Health:
        return health(catalogue, ranker.day_of(clock()), app.state.is_draining)

    @app.post("/v1/rank", response_model=Ranking, responses=_REFUSALS)
    async def rank(request: Request) -> Response:
        """Order exactly the offers sent, for the traveller described."""
        return await respond(request, answer_one)

    @app.post("/v1/rank/batch", response_model=Rankings, responses=_REFUSALS)
    async def rank_batch(request: Request) -> Response:
        """Answer several searches from one release."""
        return await respond(request, answer_batch)

    @app.get("/v1/cities")
    def cities(request: Request) -> list[PublishedWeek]:
        """List the city-weeks in memory, and what each one's model can use."""
        _require_token(request, token)
        return _published_weeks(catalogue.served) if catalogue.served else []

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz", responses={503: {"model": Health, "description": "Loading or draining."}})
    async def healthz(response: Response) -> Health:
        """Answer 200 from the first model until told to stop, also while the lake is lost."""
        now = health_now()
        response.status_code = 200 if now.status in ("ok", "stale") else 503
        return now

    @app.get("/metrics", response_class=Response)
    async def prometheus(request: Request) -> Response:
        """Give the metrics in Prometheus's text format."""
        _require_token(request, token)
        metrics.show(health_now())
        metrics.unlogged.set(ranker.log.lost if ranker.log else 0)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    describe_bodies(app, catalogue, bool(token), prefix)
    return app
