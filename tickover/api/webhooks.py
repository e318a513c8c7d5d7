"""Check that a webhook comes from someone who holds an agent's secret."""

import hashlib
import hmac
import os
from collections.abc import Mapping

from standardwebhooks.webhooks import WebhookVerificationError
from starlette.exceptions import HTTPException

from tickover_store.model.errors import Invalid
from tickover_workers.common.signatures import signer

_VARIABLE = "TICKOVER_WEBHOOK_SECRET"


def verify(agent: str, body: bytes, headers: Mapping[str, str]) -> str:
    """Return a key that is the same when the sender, or anyone who overheard it, repeats the request."""
    own = f"{_VARIABLE}_{agent.upper().replace('-', '_')}"
    variable = own if os.environ.get(own) else _VARIABLE
    if not (secret := os.environ.get(variable, "").strip()):
        raise HTTPException(403, f"Webhooks are off. Set {_VARIABLE} where `tickover serve` runs.")

    if given := headers.get("x-hub-signature-256"):
        expected = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        if not hmac.compare_digest(given.encode(), f"sha256={expected}".encode()):
            raise HTTPException(401, "The webhook's signature does not match.")
        # GitHub signs neither its delivery id nor a time, so only the body can tell a repeat.
        return f"webhook:{hashlib.sha256(body).hexdigest()}"

    # Svix uses the same scheme under its own header names.
    named = {name.replace("svix-", "webhook-"): value for name, value in headers.items()}
    try:
        signer(variable, secret).verify(body, named, json_parse=False)
    except (WebhookVerificationError, ValueError, Invalid) as error:
        raise HTTPException(401, f"The webhook's signature was refused: {str(error).rstrip('.')}.") from None
    return f"webhook:{named['webhook-id']}"
