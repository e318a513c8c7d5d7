import json
import socket

import pytest

from tests.providers.anthropic import Anthropic
from tests.providers.bedrock import Bedrock
from tests.providers.google import Google
from tests.providers.responses import Responses
from tests.providers.server import KEY, Refusal, Turn, event
from tests.workers.llm.asking import CALLING, answered, ask
from tickover_schedules.definitions.models import Model
from tickover_store.model.attachments import Attachment
from tickover_store.model.entries import Message, Reply, ToolCall
from tickover_workers.llm import aws
from tickover_workers.llm.faults import ModelFault
from tickover_workers.llm.trial import try_model


@pytest.fixture(params=[Anthropic, Responses, Google, Bedrock])
def kind(request):
    return request.param


def test_thinking_and_its_signature_go_back_with_the_results(kind):
    heard = {"content": "", "reasoning": ""}
    with kind(CALLING, Turn("Blue.")) as provider:
        first = ask(provider, listener=lambda part, text: heard.update({part: heard[part] + text}))
        last = ask(provider, *answered(first), Message(role="user", content="Hurry."))
    assert heard == {"content": first.content, "reasoning": first.reasoning}
    assert (first.content, first.reasoning) == ("Let me see.", "It may be blue.")
    assert [json.loads(call.arguments) for call in first.tool_calls] == [{"at": "sky"}, {}]
    assert (last.content, last.finish_reason, provider.refusals) == ("Blue.", "stop", [])
    [signature] = provider.signed
    assert signature in json.dumps(provider.requests[1].body)


def test_the_provider_refuses_a_reply_that_has_lost_its_signature(kind):
    with kind(CALLING) as provider, pytest.raises(ModelFault, match="answered 400"):
        ask(provider, *answered(ask(provider).model_copy(update={"parts": ()})))


@pytest.mark.parametrize("other", [Anthropic, Responses, Google, Bedrock])
def test_another_provider_gets_what_was_said_and_nothing_opaque(kind, other):
    with (
        kind(Turn("Let me see.", CALLING.calls, "A private thought.")) as first,
        other(Turn("Blue.")) as second,
    ):
        reply = ask(first)
        # The test servers know their own calls by these ids.
        calls = [
            call.model_copy(update={"id": f"functions.look:{n}"}) for n, call in enumerate(reply.tool_calls)
        ]
        assert (
            ask(second, *answered(reply.model_copy(update={"tool_calls": tuple(calls)}))).content == "Blue."
        )
    sent = json.dumps(second.requests[0].body)
    assert "Let me see." in sent
    assert not [secret for secret in ("private thought", *first.signed) if secret in sent]


def test_a_turn_of_the_first_release_goes_to_any_provider(kind):
    old = Reply(
        model="main", reasoning="Old thought.", tool_calls=(ToolCall(id="a1", name="look", arguments=""),)
    )
    with kind(Turn("Blue.")) as provider:
        assert ask(provider, *answered(old)).content == "Blue."
    assert "Old thought" not in json.dumps(provider.requests[0].body)


def test_cached_and_reasoning_tokens_are_counted_and_priced(kind):
    with kind(Turn("Blue.")) as provider:
        reply = ask(provider, price={"input": 10, "output": 100, "cached": 1, "cache_write": 20})
        known = ask(provider)
    assert (reply.input_tokens, reply.cached_tokens, reply.output_tokens) == (1000, 600, 50)
    assert reply.cache_write_tokens == (100 if kind is Anthropic else 0)
    assert reply.nano_usd == (400 * 10 + 600 + 50 * 100 + reply.cache_write_tokens * 10) * 1000
    assert 0 < known.nano_usd != reply.nano_usd


@pytest.mark.parametrize(("kind", "mark"), [(Anthropic, "cache_control"), (Bedrock, "cachePoint")])
def test_the_instructions_and_the_slow_context_are_marked_for_caching(kind, mark):
    with kind(Turn("Blue.")) as provider:
        ask(provider)
    body = provider.requests[0].body
    assert mark in json.dumps(body["system"])
    assert mark in json.dumps(body["messages"]).partition("Look.")[0]


def test_a_stream_that_is_cut_anywhere_never_passes_for_whole(kind):
    with kind(CALLING) as provider:
        whole = ask(provider)
        count = len(list(provider.events(CALLING)))
        refused = 0
        for keep in range(count):
            provider.turns = [Turn(CALLING.text, CALLING.calls, CALLING.thinking, keep=keep)]
            try:
                reply = ask(provider)
            except ModelFault as fault:
                refused += fault.code == "model_unavailable"
            else:  # only what follows the reason for stopping was lost
                assert (reply.content, len(reply.tool_calls)) == (whole.content, 2)
    assert refused >= count - 1


@pytest.mark.parametrize(
    ("kind", "stop", "ours"),
    [
        (Anthropic, "max_tokens", "length"),
        (Anthropic, "refusal", "content_filter"),
        (Responses, "max_output_tokens", "length"),
        (Responses, "content_filter", "content_filter"),
        (Google, "MAX_TOKENS", "length"),
        (Google, "SAFETY", "content_filter"),
        (Google, "MALFORMED_FUNCTION_CALL", "malformed_call"),
        (Bedrock, "max_tokens", "length"),
        (Bedrock, "guardrail_intervened", "content_filter"),
        (Bedrock, "malformed_tool_use", "malformed_call"),
    ],
)
def test_each_providers_reason_for_stopping_becomes_ours(kind, stop, ours):
    with kind(Turn("The freezer is at -1", stop=stop)) as provider:
        assert ask(provider).finish_reason == ours


@pytest.mark.parametrize(
    ("refusal", "code"),
    [
        (Refusal("Slow down", 429), "model_throttled"),
        (Refusal("Overloaded", 529), "model_unavailable"),
        (Refusal("Your credit balance is too low"), "model_account"),
        (Refusal("prompt is too long: 300000 tokens > 200000 maximum"), "context_overflow"),
    ],
)
def test_a_refusal_is_classified_and_not_retried(kind, refusal, code):
    with kind(refusal) as provider, pytest.raises(ModelFault, match=str(refusal)[:9]) as caught:
        ask(provider)
    assert (caught.value.code, len(provider.requests)) == (code, 1)


@pytest.mark.parametrize("kind", [Anthropic, Responses, Bedrock])
def test_the_wait_that_a_provider_asks_for_is_kept(kind):
    with (
        kind(Refusal("Slow down", 429, {"retry-after": "17"})) as provider,
        pytest.raises(ModelFault) as caught,
    ):
        ask(provider)
    assert caught.value.wait == 17


def test_a_wrong_key_names_its_variable(kind, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "another-key")
    with kind(Turn("Blue.")) as provider, pytest.raises(ModelFault, match="PROVIDER_KEY") as caught:
        ask(provider)
    assert caught.value.code == "model_auth"


def test_a_server_that_is_away_or_silent_is_unavailable(kind):
    with kind() as provider, socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ModelFault, match="idle_timeout"):
            ask(provider, base_url=address, idle_timeout=0.2)
    with pytest.raises(ModelFault, match="cannot be reached"):
        ask(provider)


def test_this_machine_is_reached_without_the_proxy(kind, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:9")
    with kind(Turn("Blue.")) as provider:
        assert ask(provider).content == "Blue."


def test_images_and_documents_reach_the_provider(kind):
    files = [Attachment.of(b"\x89PNG\r\n\x1a\nan image"), Attachment.of(b"%PDF-1.4 a document")]
    with kind(Turn("Blue.")) as provider:
        ask(provider, attachments=files)
    assert all(file.data in json.dumps(provider.requests[0].body) for file in files)


def test_settings_params_and_headers_reach_the_provider(kind, monkeypatch):
    monkeypatch.setenv("TEAM", "team-token")
    with kind(Turn("Blue.")) as provider:
        ask(provider)
        ask(
            provider,
            thinking="low",
            max_tokens=7777,
            params={"own_field": "own value"},
            headers_env={"X-Team": "TEAM"},
        )
    plain, tuned = (json.dumps(request.body).lower() for request in provider.requests)
    assert "7777" in tuned
    assert "own value" in tuned
    assert [word for word in ("budget_tokens", '"low"') if word in tuned and word not in plain]
    assert provider.requests[1].headers["x-team"] == "team-token"


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/messages"])
def test_anthropics_address_may_end_in_any_usual_way_and_its_key_has_the_usual_name(ending, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with Anthropic(Turn("Blue.")) as provider:
        assert ask(provider, base_url=provider.url + ending, api_key_env=None).content == "Blue."


def test_bedrock_signs_with_the_workers_aws_credentials(monkeypatch):
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK", raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret-for-tests-only")
    aws.session.cache_clear()
    with Bedrock(Turn("Blue.")) as provider:
        assert ask(provider, api_key_env=None, region="eu-west-1").content == "Blue."
    aws.session.cache_clear()
    assert "/eu-west-1/bedrock/" in provider.requests[0].headers["authorization"]


def test_a_trial_makes_a_tool_round_trip(kind):
    with kind(Turn(calls=[("get_code", {})], thinking="Easy."), Turn("4711")) as provider:
        assert try_model("main", Model.model_validate(provider.table)).called_tool
    assert "4711" in json.dumps(provider.requests[1].body)


def test_calls_that_come_without_item_ids_keep_their_arguments():
    class LlamaCpp(Responses):
        def events(self, turn):
            for n, (name, arguments) in enumerate(turn.calls):
                item = {"type": "function_call", "call_id": f"fc_{n}", "name": name}
                yield event("response.output_item.added", item=item | {"arguments": ""})
                yield event(
                    "response.function_call_arguments.delta", item_id=f"fc_{n}", delta=json.dumps(arguments)
                )
                yield event("response.output_item.done", item=item | {"arguments": json.dumps(arguments)})
            yield event("response.completed", response={"id": "r", "status": "completed", "output": []})

        def respond(self, request):
            return event("response.created", response={"id": "r", "status": "in_progress"}) + super().respond(
                request
            )

    with LlamaCpp(Turn(calls=[("look", {"at": "sky"}), ("look", {"at": "sea"})])) as provider:
        assert [json.loads(call.arguments)["at"] for call in ask(provider).tool_calls] == ["sky", "sea"]
