"""What every request passes before it is parsed: who may ask, and how much they may send."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tickover.api.errors import failure
from tickover.api.listening import from_another_site
from tickover_store.model import limits

_SIGNED = re.compile(r"/v1/agents/[^/]+/webhook")


class Gate:
    """Middleware that checks the token and the size of the body."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        signed = bool(_SIGNED.fullmatch(scope["path"]))
        limit = limits.WEBHOOK_BYTES if signed else limits.FILE_BYTES
        headers = Headers(scope=scope)
        try:
            if not signed and scope["path"] != "/healthz":
                self._admit(headers)
            _check_length(int(headers.get("content-length", 0)), limit)
        except HTTPException as refusal:
            return await failure(refusal)(scope, receive, send)

        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_length(received, limit)
            return message

        if not signed:  # every other body is JSON, so `curl -d` need not say so
            others = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]
        return await self._app(scope, counted, send)

    def _admit(self, headers: Headers) -> None:
        if not self._token:
            if from_another_site(headers):
                raise HTTPException(
                    403, "Without TICKOVER_TOKEN, only programs on this machine may ask. Set it."
                )
            return
        scheme, _, given = headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode("latin-1"), self._token.encode())
        if scheme.lower() != "bearer" or not matches:
            raise HTTPException(
                401,
                "Send the header `Authorization: Bearer $TICKOVER_TOKEN`.",
                {"WWW-Authenticate": "Bearer"},
            )


def _check_length(length: int, limit: int) -> None:
    if length > limit:
        raise HTTPException(413, f"The body is over the limit of {limit:,} bytes. Send less, or a reference.")
