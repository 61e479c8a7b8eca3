"""Reading a request's body within limits, and refusing it with each field at fault."""

import asyncio
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request

from stayrank.service.contract import MAX_BODY_BYTES

UPLOAD_SECONDS = 10.0
MAX_FAULTS = 20
MAX_MESSAGE = 300
TOO_MANY_FAULTS = 1_000  # listing each would cost far more than an answer
Body = TypeVar("Body", bound=BaseModel)


class Refused(Exception):
    """A request that gets no answer, with each field at fault and its remedy."""

    def __init__(self, status: int, faults: dict[str, str]) -> None:
        self.status, self.faults = status, faults

    @property
    def body(self) -> dict[str, Any]:
        """Its `contract.Refusal`."""
        return {"errors": [{"field": name, "message": text} for name, text in self.faults.items()]}


async def read_body(request: Request) -> bytearray:
    """Read a body, giving up as soon as it is known to be too large or too slow."""
    too_large = Refused(413, {"body": f"Send at most {MAX_BODY_BYTES:,} bytes."})
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError:
        raise Refused(408, {"body": f"Send all of it within {UPLOAD_SECONDS:g} s."}) from None
    except ClientDisconnect:
        raise Refused(400, {"body": "It ended early. Send it again."}) from None
    return body


def _field(place: tuple[int | str, ...]) -> str:
    """Write a place in the body like `offers[3].price`, without the name of a union's member."""
    if not place:
        return "body"
    is_deep = "characteristics" in place or "history" in place
    depth = 4 if is_deep else {"offers": 3, "rules": 3, "traveller": 2}.get(str(place[0]), 1)
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:40]}" for step in place[:depth])
    return "".join(steps).removeprefix(".")


def check_body(kind: type[Body], body: bytes | bytearray) -> Body:
    """Parse JSON as that part of the contract."""
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        if error.error_count() > TOO_MANY_FAULTS:
            remedy = f"It has {error.error_count():,} faults. /docs describes each field."
            raise Refused(422, {"body": remedy}) from None
        faults: dict[str, str] = {}
        for problem in error.errors(include_url=False, include_input=False)[:MAX_FAULTS]:
            message = problem["msg"].removeprefix("Value error, ")
            faults.setdefault(_field(problem["loc"]), message[:MAX_MESSAGE])
        raise Refused(422, faults) from None
