"""The `[models.*]` tables."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from tickover_schedules.definitions.budgets import Dollars
from tickover_schedules.definitions.endpoints import Headers, Url, Variable, check_headers
from tickover_schedules.definitions.fields import CASELESS, Count, Duration, Name, Section, added, refusal


def _api_root(url: str) -> str:
    """People paste the address of the call itself, which for Azure also has a query."""
    root, mark, query = url.partition("?")
    return re.sub(r"/(chat/completions|responses|messages)$", "", root.rstrip("/")) + mark + query


Api = Literal["chat", "responses", "anthropic", "google", "bedrock"]


EXTRAS: dict[Api, tuple[str, str]] = {
    "responses": ("openai", "openai"),
    "anthropic": ("anthropic", "anthropic"),
    "google": ("google", "google.genai"),
    "bedrock": ("bedrock", "boto3"),
}
"""The extra that each native API needs, and the provider's package in it."""


_USUAL_KEYS: dict[Api, tuple[str, ...]] = {
    "chat": (),
    "responses": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
}


class Price(Section):
    """What a model charges, in US dollars per million tokens."""

    input: Dollars
    """For the prompt."""
    output: Dollars
    """For the reply, reasoning included."""
    cached: Dollars | None = added(None)
    """For the part of a prompt that is read from the provider's cache. The default is `input`."""
    cache_write: Dollars | None = added(None)
    """For the part that is written to that cache. The default is `input`."""
    cache_write_1h: Dollars | None = added(None)
    """For what is written to stay an hour, if `params` ask for that. The default is `cache_write`."""


class Model(Section):
    """A model, and where to reach it."""

    api: Annotated[Api, CASELESS] = added("chat")
    """Which API it speaks. "chat" is OpenAI's chat completions, which routers and local servers offer."""
    base_url: Annotated[Url, AfterValidator(_api_root)] | None = None
    """The API's address. "chat" needs it, and for the others the default is the provider's own."""
    name: Annotated[str, Field(min_length=1)]
    """The model's name at that endpoint."""
    api_key_env: Variable | None = None
    """The environment variable that holds its key. It is read where the worker runs.

    Except for "chat", the default is the provider's usual variable.
    """
    region: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] | None = added(None)
    """For "bedrock". The default is the one that AWS is set up with where the worker runs."""
    thinking: Annotated[Literal["off", "low", "medium", "high"], CASELESS] | None = added(None)
    """How much it reasons before it answers. The default is the model's own."""
    fallback: Name | None = None
    """The model to use while this one is down."""
    requests_per_minute: Count | None = None
    """A rate limit, shared by all machines."""
    context_window: Count | None = None
    """How many tokens it can hold. Prompts are cut to fit."""
    max_tokens: Count | None = None
    """The longest reply to ask for."""
    idle_timeout: Duration = 120.0
    """How long it may stay silent before the call counts as failed."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request, sent as they are."""
    headers: Headers = Field(default_factory=dict)
    """More HTTP headers for each request. They are stored, so keep secrets out."""
    headers_env: Annotated[dict[str, Variable], AfterValidator(check_headers)] = added({})
    """More HTTP headers, each with the environment variable that holds its value."""
    price: Price | None = None
    """What it charges. The default is its known price, if it has one."""

    @property
    def key_variables(self) -> tuple[str, ...]:
        """Where its key may be. The first that is set counts."""
        return (self.api_key_env,) if self.api_key_env else _USUAL_KEYS[self.api]

    @property
    def needs_key(self) -> bool:
        """A server of one's own may need none, and AWS has other ways to sign in."""
        return bool(self.api_key_env) or not (self.base_url or self.api == "bedrock")

    @model_validator(mode="after")
    def _fits_its_api(self) -> Self:
        if self.api == "chat" and not self.base_url:
            fix = 'Give the address, or set `api` to "responses", "anthropic", "google" or "bedrock".'
            raise refusal([(("base_url",), f"This key is required for a chat endpoint. {fix}")])
        if self.region and self.api != "bedrock":
            raise refusal([(("region",), 'Only api = "bedrock" has a region. Remove this key.')])
        return self

    @model_validator(mode="after")
    def _leaves_room_for_a_prompt(self) -> Self:
        if self.max_tokens and self.context_window and self.max_tokens >= self.context_window:
            raise refusal([(("max_tokens",), "It must be below context_window, to leave room for a prompt.")])
        return self
