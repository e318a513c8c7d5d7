"""One try at handing one delivery to one sink."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx

from tickover_schedules.definitions.endpoints import Sink
from tickover_store.common.extras import require
from tickover_store.model.delivery import Delivery
from tickover_store.model.errors import Invalid, TickoverError
from tickover_workers.common import web
from tickover_workers.common.signatures import signer
from tickover_workers.common.web import retry_after
from tickover_workers.projector.delivery import chat

PartArrived = Callable[[str], bool]
"""Records a part's digest, and says whether to go on."""


@dataclass(frozen=True)
class SendFailure:
    """Why one try failed, and when another may be made."""

    reason: str
    """Never holds the sink's address, which may be a secret."""
    retry_after: float = 0
    final: bool = False


def send(sink: Sink, delivery: Delivery, arrived: PartArrived) -> SendFailure | None:
    try:
        return (
            _notify(sink, sink.apprise_env, delivery, arrived) if sink.apprise_env else _post(sink, delivery)
        )
    except TickoverError as error:
        return SendFailure(str(error))
    except Exception as error:  # Only its class is told: a library's message may quote the address.
        return SendFailure(f"Sending failed ({type(error).__name__}). Check the sink's address.")


def _variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise Invalid(f"{name} is not set. Set it where the projector runs.")
    return value


def _post(sink: Sink, delivery: Delivery) -> SendFailure | None:
    url = _variable(sink.webhook_env) if sink.webhook_env else str(sink.webhook)
    timestamp = delivery.created.isoformat().replace("+00:00", "Z")
    body = json.dumps({"type": delivery.type, "timestamp": timestamp, "data": delivery.data})
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": "tickover",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if sink.secret_env:
        headers["webhook-signature"] = signer(sink.secret_env, _variable(sink.secret_env)).sign(
            delivery.id, now, body
        )
    try:
        # Streamed, so that the answer's body is never read: it could be endless.
        with (
            web.client(sink.timeout) as http,
            http.stream("POST", url, content=body, headers=headers) as response,
        ):
            status, wait = response.status_code, retry_after(response.headers)
    except httpx.TimeoutException:
        return SendFailure(f"No answer within {sink.timeout:g} s.")
    except httpx.ConnectError as error:
        return SendFailure(f"Could not connect: {error}.")
    if httpx.codes.is_success(status):
        return None
    advice = " Redirects are not followed: give the final address." if httpx.codes.is_redirect(status) else ""
    return SendFailure(f"HTTP {status}.{advice}", wait, final=status == httpx.codes.GONE)


def _notify(sink: Sink, variable: str, delivery: Delivery, arrived: PartArrived) -> SendFailure | None:
    apprise = require("apprise", "apprise")
    services = apprise.Apprise(asset=apprise.AppriseAsset(interpret_emojis=False, async_mode=False))
    if not services.add(_variable(variable)):
        return SendFailure(f"{variable} does not hold an address that apprise knows.")
    failure = None
    for index, service in enumerate(services):
        service.socket_connect_timeout = service.socket_read_timeout = sink.timeout
        messages = list(chat.messages(service, delivery))
        for number, message in enumerate(messages, 1):
            digest = hashlib.sha256(f"{index} {number} {message.body}".encode()).hexdigest()[:12]
            if digest in delivery.sent.split():
                continue
            if not apprise.Apprise(service, asset=services.asset).notify(
                title=message.title,
                body=message.body,
                body_format=message.format,
                notify_type=apprise.NotifyType.WARNING
                if delivery.kind == "alert"
                else apprise.NotifyType.INFO,
            ):
                what = f"part {number} of {len(messages)}" if messages[1:] else "it"
                failure = SendFailure(
                    f'The service did not take {what}. Try `apprise -vv -b test "${variable}"`.'
                )
                break
            if not arrived(digest):
                return SendFailure("Another try has taken over.")
    return failure
