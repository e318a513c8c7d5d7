"""Standard Webhooks signatures, for what we send and what we receive."""

from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from tickover_store.model.errors import Invalid


def signer(variable: str, secret: str) -> Webhook:
    try:
        return Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        raise Invalid(
            f"{variable} is not base64, as Standard Webhooks requires. "
            "Make one with `echo whsec_$(openssl rand -base64 32)`."
        ) from None
