"""The ways in which providers of chat completions differ from each other."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.providers.chat import Chat, DeepSeek, Gemini, Groq, Mistral, OpenRouter
from tests.providers.server import KEY, Refusal, Turn
from tests.workers.llm.asking import CALLING, answered, ask
from tickover_schedules.definitions.models import Model
from tickover_store.model.attachments import Attachment
from tickover_store.model.entries import Message
from tickover_workers.child.agent import prompt
from tickover_workers.child.tools.tool import Tool
from tickover_workers.llm.chat.replies import ReplyBuilder
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.llm.faults import ModelFault
from tickover_workers.llm.tool_text import has_call_as_text
from tickover_workers.llm.trial import try_model

THINKERS = [Gemini, OpenRouter, Groq, DeepSeek]
HURRY = Message(role="user", content="Hurry.")


def fault_of(provider, **settings):
    with provider, pytest.raises(ModelFault) as caught:
        ask(provider, **settings)
    return caught.value


@pytest.mark.parametrize("kind", THINKERS)
def test_what_came_with_a_call_goes_back_as_it_came(kind):
    with kind(CALLING, Turn("Blue.")) as provider:
        assert ask(provider, *answered(ask(provider)), HURRY).content == "Blue."
    assert provider.refusals == []


@pytest.mark.parametrize("kind", THINKERS)
@pytest.mark.parametrize("other", [Chat, Mistral, *THINKERS])
def test_a_fallback_takes_over_a_turn_and_gets_nothing_opaque(kind, other):
    with kind(CALLING) as first, other(Turn("Blue.")) as second:
        reply = ask(first)
        calls = [call.model_copy(update={"id": f"call_{n}"}) for n, call in enumerate(reply.tool_calls)]
        said = answered(reply.model_copy(update={"tool_calls": tuple(calls)}))
        assert ask(second, *said, HURRY).content == "Blue."
    sent = json.dumps([request.body for request in second.requests])
    assert not [secret for secret in (CALLING.thinking, *first.signed) if secret in sent]


def test_a_habit_costs_one_refused_request():
    with Mistral(CALLING, Turn("Blue.")) as provider:
        said = answered(ask(provider))
        assert [ask(provider, *said, HURRY).content for _ in range(3)] == ["Blue."] * 3
    assert len(provider.refusals) == 1


@pytest.mark.parametrize("stop", ["aborted", "insufficient_system_resource", "error", "a_new_word"])
def test_a_reply_that_broke_off_is_a_fault_that_may_pass(stop):
    fault = fault_of(Chat(Turn("The freezer is at -1", stop=stop)))
    assert (fault.code, stop in str(fault)) == ("model_unavailable", True)


@pytest.mark.parametrize(
    ("stop", "ours"),
    [
        ("content_filter", "content_filter"),
        ("SAFETY", "content_filter"),
        ("MALFORMED_FUNCTION_CALL", "malformed_call"),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "malformed_call"),
    ],
)
def test_no_call_of_a_filtered_or_malformed_reply_is_kept(stop, ours):
    with Chat(Turn("The freezer is at -1", CALLING.calls, stop=stop)) as provider:
        reply = ask(provider)
    assert (reply.finish_reason, reply.tool_calls) == (ours, ())


def read(pieces, stop="stop"):
    heard = {"content": "", "reasoning": ""}
    builder = ReplyBuilder(lambda kind, text: heard.update({kind: heard[kind] + text}))
    for piece in pieces:
        builder.take({"choices": [{"delta": {"content": piece}}]})
    builder.take({"choices": [{"delta": {}, "finish_reason": stop}]})
    return builder.build(), heard


WORDS = st.text("ab<>/ think", max_size=20).filter(lambda text: "think>" not in text)


@given(WORDS, WORDS, st.sampled_from(["think", "thinking"]), st.lists(st.integers(0, 70), max_size=12))
def test_thinking_in_tags_is_reasoning_wherever_the_chunks_split_it(thought, answer, tag, cuts):
    text = f"\n<{tag}>Hm{thought}</{tag}>\n\nSo{answer}"
    edges = [0, *sorted(cuts), len(text)]
    reply, heard = read(text[start:end] for start, end in pairwise(edges))
    assert [part.text for part in reply.parts] == [f"Hm{thought}", f"So{answer}"]
    assert heard == {"reasoning": f"Hm{thought}", "content": f"So{answer}"}


def test_an_answer_may_speak_of_the_tags_and_a_template_may_have_opened_them():
    about = "Qwen writes <think>like this</think>."
    assert [part.text for part in read([about])[0].parts] == [about]
    assert [part.text for part in read(["Hm.\n</think>\n\nBlue."])[0].parts] == ["Hm.", "Blue."]
    fenced = "It ends with:\n```\n</think>\n```"
    assert [part.text for part in read([fenced])[0].parts] == [fenced]
    for stop in ("stop", "eos_token"):
        assert fault_of(Chat(Turn("<think>The freezer", stop=stop))).code == "model_unavailable"


@pytest.mark.parametrize(
    ("text", "is_call"),
    [
        ('I will look.\n<tool_call>\n{"name": "look", "arguments": {}}</tool_call>', True),
        ("<function=look><parameter=at>sky</parameter></function>", True),
        ('[TOOL_CALLS]look{"at": "sky"}', True),
        ('{"name": "look", "parameters": {}}', True),
        ('Qwen writes `<tool_call>{"name": "look"}</tool_call>`.', False),
        ('{"name": "Earl Grey", "price": 4}', False),
    ],
)
def test_a_call_written_as_text_is_told_from_an_answer(text, is_call):
    assert has_call_as_text(text) == is_call


def test_loose_schemas_are_mended_and_too_many_tools_are_named():
    loose = {"properties": {"ids": {"type": "array"}, "more": {"type": "array", "items": {"type": "object"}}}}
    with Chat(Turn("Fine.")) as provider:
        ask(provider, tools=[Tool("a", "", loose, print), Tool("b", "", {"type": "object"}, print)])
    assert provider.refusals == []
    fault = fault_of(Chat(Turn()), tools=[Tool(f"t{n}", "", {}, print) for n in range(129)])
    assert (fault.code, "more tools than this provider takes" in str(fault)) == ("model_rejected", True)


@pytest.mark.parametrize(
    ("kind", "refusal", "code"),
    [
        (Chat, Refusal("You exceeded your current quota.", 429, kind="insufficient_quota"), "model_account"),
        (Groq, Refusal("Rate limit reached on tokens per day (TPD)", 429), "model_account"),
        (OpenRouter, Refusal("No endpoints found that support image input", 404), "model_rejected"),
        (Chat, Refusal("Insufficient Balance", 402), "model_account"),
        (Groq, Refusal("Request too large for model: Limit 6000, Requested 9269", 413), "context_overflow"),
        (Chat, Refusal("Request too large for gpt-5.5: Limit 6000, Requested 9269", 429), "context_overflow"),
        (Chat, Refusal("Rate limit reached on tokens per min (TPM)", 429), "model_throttled"),
        (Gemini, Refusal("You exceeded your current quota: requests per minute", 429), "model_throttled"),
        (Chat, Refusal("This model's maximum prompt length is 131072"), "context_overflow"),
        (OpenRouter, Refusal("prompt is too long: 250000 tokens"), "context_overflow"),
        (Chat, Refusal("The prompt triggered the content management policy"), "content_filter"),
        (Groq, Refusal("Failed to call a function", kind="tool_use_failed"), "model_unavailable"),
    ],
)
def test_a_refusal_is_classified_and_keeps_the_providers_words(kind, refusal, code):
    fault = fault_of(kind(refusal))
    assert (fault.code, str(refusal).rstrip(".") in str(fault)) == (code, True)


def test_a_wait_may_be_given_in_milliseconds():
    assert fault_of(Chat(Refusal("Slow down", 429, {"retry-after-ms": "250"}))).wait == 0.25


def test_hidden_reasoning_and_cached_input_are_charged_as_such():
    price = {"input": 1, "output": 10, "cached": 0.1}
    with Gemini(Turn("Blue.")) as thinking, Chat(Turn("Blue.")) as caching:
        hidden, cached = ask(thinking, price=price), ask(caching, price=price)
    assert (hidden.output_tokens, hidden.reasoning_tokens, hidden.nano_usd) == (1010, 1000, 10_200_000)
    assert (cached.input_tokens, cached.cached_tokens, cached.nano_usd) == (1000, 600, 960_000)


def test_an_azure_address_may_be_pasted_whole_and_any_header_may_be_secret(monkeypatch):
    monkeypatch.setenv("TENANT", "tea-shop")
    path = "/openai/deployments/main/chat/completions?api-version=2024-10-21"
    with Chat(Turn("Blue.")) as provider:
        ask(provider, base_url=provider.url + path, headers_env={"X-Tenant": "TENANT"})
    [request] = provider.requests
    assert (request.path, request.headers["api-key"], request.headers["x-tenant"]) == (path, KEY, "tea-shop")


@pytest.mark.parametrize(
    ("turn", "fix"),
    [
        (Refusal("Function tools with reasoning_effort are not supported. Use /v1/responses"), '"responses"'),
        (Turn('<tool_call>{"name": "get_code", "arguments": {}}</tool_call>'), "--jinja"),
    ],
)
def test_a_trial_finds_what_only_a_request_with_tools_shows(turn, fix):
    with Chat(turn) as provider, pytest.raises(ModelFault, match=fix):
        try_model("main", Model.model_validate(provider.table))


@pytest.mark.parametrize(
    ("endings", "reason"),
    [
        ([{"finish_reason": "stop", "native_finish_reason": "RECITATION"}], "RECITATION"),
        ([{"finish_reason": "stop", "native_finish_reason": "end_turn"}], "stop"),
        ([{"finish_reason": "length"}, {"finish_reason": "stop"}], "length"),
        ([{"finish_reason": "stop"}, {"finish_reason": "error"}], "error"),
    ],
)
def test_a_routers_stop_hides_no_worse_reason(endings, reason):
    builder = ReplyBuilder()
    for ending in endings:
        builder.take({"choices": [{"delta": {"content": "Half"}, **ending}]})
    assert builder.build().finish_reason == reason


def test_claude_is_sent_cache_marks_through_openrouter():
    with OpenRouter(Turn("Blue.")) as provider:
        ask(provider, base_url=f"{provider.url}/openrouter/v1")
        ask(provider)
    assert [json.dumps(request.body).count("cache_control") for request in provider.requests] == [3, 0]


def test_writing_to_the_cache_for_an_hour_has_its_own_price():
    endpoint = Endpoint.of("main", Model(api="anthropic", name="claude-sonnet-5-5"))
    assert (
        endpoint.cost(1000, 0, 0, 1000, 1000) == 2 * endpoint.cost(1000, 0) > endpoint.cost(1000, 0, 0, 1000)
    )


def test_the_guessed_size_of_images_does_not_cut_the_instructions():
    opening = [
        Message(role="system", content="Rule. " * 500),
        Message(role="user", content="Read.", attached=True),
    ]
    built = prompt.build(opening, [], 3072, attachments=[Attachment.of(b"GIF89a")] * 2)
    assert built.messages[0].text == opening[0].content
