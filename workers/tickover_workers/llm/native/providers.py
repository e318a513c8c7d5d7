"""pydantic-ai's model and settings for each API. A call is never retried here, and nothing is traced."""

# ruff: noqa: PLC0415
# Each provider's SDK is an extra of its own.
import os
import re
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from tickover_workers.common import web
from tickover_workers.llm import aws
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.llm.native import item_ids
from tickover_workers.llm.prompt import Prompt

_NO_KEY = "none"
"""For a server that needs no key. The SDKs refuse to go without one."""
_OWN_SETTINGS = ("anthropic_", "openai_", "google_", "bedrock_")


def http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    idle = endpoint.model.idle_timeout
    return httpx2.AsyncClient(
        verify=web.certificates(),
        mounts=dict.fromkeys(web.LOOPBACK),
        limits=httpx2.Limits(keepalive_expiry=web.KEEP_SECONDS),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),  # one task's must not reach the next
        timeout=httpx2.Timeout(idle, connect=min(idle, web.CONNECT_SECONDS)),
    )


def model_for(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    makers = {"responses": _openai, "anthropic": _anthropic, "google": _google, "bedrock": _bedrock}
    return makers[endpoint.model.api](endpoint, http)


def settings_for(endpoint: Endpoint, prompt: Prompt) -> ModelSettings:
    model = endpoint.model
    settings: dict[str, Any] = {"cache": True, "extra_headers": dict(endpoint.headers)}
    if model.api == "responses":
        # The journal is the record. Reasoning then comes back encrypted, for us to return.
        settings["openai_store"] = False
    if model.max_tokens:
        settings["max_tokens"] = model.max_tokens
    elif model.context_window and model.api in ("anthropic", "bedrock"):  # or it asks for the most there is
        settings["max_tokens"] = max(model.context_window - 2 * prompt.tokens, endpoint.reply_tokens)
    if model.thinking:
        settings["thinking"] = False if model.thinking == "off" else model.thinking
    if prompt.tool_choice:
        settings["tool_choice"] = "required" if prompt.tool_choice == "required" else [prompt.tool_choice]
    settings |= {name: value for name, value in model.params.items() if _is_setting(name, value)}
    if (fields := _body_fields(endpoint)) and model.api != "google":
        settings["bedrock_additional_model_requests_fields" if model.api == "bedrock" else "extra_body"] = (
            fields
        )
    return cast(ModelSettings, settings)


def _is_setting(name: str, value: object) -> bool:
    """A table, such as Anthropic's own `thinking`, is a field of the request whatever its name."""
    return name.startswith(_OWN_SETTINGS) or (
        name in ModelSettings.__annotations__ and not isinstance(value, dict)
    )


def _body_fields(endpoint: Endpoint) -> dict[str, Any]:
    return {name: value for name, value in endpoint.model.params.items() if not _is_setting(name, value)}


def _openai(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    http.event_hooks["response"].append(item_ids.add_missing)
    root, _, query = (endpoint.model.base_url or "https://api.openai.com/v1").partition("?")
    client = AsyncOpenAI(
        api_key=endpoint.key or _NO_KEY,
        base_url=root,
        default_query=dict(parse_qsl(query)),
        default_headers={"api-key": endpoint.key} if endpoint.key and web.is_azure(root) else None,
        http_client=http,
        timeout=http.timeout,
        max_retries=0,
    )
    return OpenAIResponsesModel(endpoint.model.name, provider=OpenAIProvider(openai_client=client))


def _anthropic(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(
        api_key=endpoint.key or _NO_KEY,
        base_url=(endpoint.model.base_url or "https://api.anthropic.com").removesuffix("/v1"),
        http_client=http,
        timeout=http.timeout,
        max_retries=0,
    )
    return AnthropicModel(endpoint.model.name, provider=AnthropicProvider(anthropic_client=client))


def _google(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    url = endpoint.model.base_url or "https://generativelanguage.googleapis.com"
    version = re.search(r"/(v1(?:beta|alpha)?)$", url)
    options = HttpOptions(
        base_url=url[: version.start()] if version else url,
        api_version=version[1] if version else "v1beta",
        httpx_async_client=cast(Any, http),
        client_args={"verify": web.certificates()},
        async_client_args={"verify": web.certificates(), "ssl": web.certificates()},
        timeout=round(endpoint.model.idle_timeout * 1000),
        extra_body=_body_fields(endpoint) or None,
    )
    client = Client(vertexai=False, api_key=endpoint.key or _NO_KEY, http_options=options)
    return GoogleModel(endpoint.model.name, provider=GoogleProvider(client=client))


def _bedrock(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from botocore import UNSIGNED
    from botocore.config import Config
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    model, secrets = endpoint.model, endpoint.secrets
    local = f"all://{urlsplit(model.base_url or '').netloc.rsplit(':', 1)[0]}" in web.LOOPBACK
    config = Config(
        read_timeout=model.idle_timeout,
        connect_timeout=http.timeout.connect,
        retries={"total_max_attempts": 1},
        signature_version=UNSIGNED if endpoint.key else "v4",
        proxies={} if local else None,
    )
    client = aws.session().create_client(
        "bedrock-runtime",
        region_name=model.region,
        endpoint_url=model.base_url,
        aws_access_key_id=secrets.get(aws.ACCESS_KEY, _NO_KEY),
        aws_secret_access_key=secrets.get(aws.SECRET_KEY, _NO_KEY),
        aws_session_token=secrets.get(aws.SESSION_TOKEN),
        verify=os.environ.get("SSL_CERT_FILE") or None,
        config=config,
    )
    if endpoint.key:
        bearer = {"Authorization": f"Bearer {endpoint.key}"}
        client.meta.events.register("before-send", lambda request, **_: request.headers.update(bearer))
    return BedrockConverseModel(model.name, provider=BedrockProvider(bedrock_client=client))
