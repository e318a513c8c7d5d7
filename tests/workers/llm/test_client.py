import json
import socket
import threading
from email.utils import formatdate

import pytest

from tickover.testing.model import Answer, HttpError, ScriptedModel, ToolUse
from tickover_schedules.definitions.models import Model
from tickover_workers.llm import client
from tickover_workers.llm.chat.messages import from_chat
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.llm.faults import ModelFault
from tickover_workers.llm.prompt import Prompt
from tickover_workers.llm.trial import try_model

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def server():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def ask(server):
    def ask(script, messages=HELLO, listener=None, **settings):
        server.play(script)
        model = Model(**{"base_url": server.url, "name": "small", **settings})
        return client.complete(Endpoint.of("main", model), Prompt(from_chat(messages)), listener=listener)

    return ask


def fault_of(ask, script, **settings):
    with pytest.raises(ModelFault) as caught:
        ask(script, **settings)
    return caught.value


@pytest.mark.parametrize(
    "fault", [None, "glued_done", "double_done", "noise", "plain_json", "no_ids", "same_ids"]
)
def test_a_quirky_reply_reads_like_a_clean_one(ask, fault):
    calls = [ToolUse("look", {"at": "é\u2028"}), ToolUse("look", {"at": "b"})]
    reply = ask(
        Answer("One [DONE] two\n", calls, reasoning="Let me see", usage=(7, 3), model="other", fault=fault)
    )
    assert (reply.content, reply.reasoning) == ("One [DONE] two\n", "Let me see")
    assert [json.loads(call.arguments) for call in reply.tool_calls] == [call.arguments for call in calls]
    assert (reply.input_tokens, reply.output_tokens, reply.estimated) == (7, 3, False)
    assert (reply.model, reply.answered_by, reply.finish_reason) == ("main", "other", "tool_calls")


def test_missing_usage_is_estimated_and_priced(ask):
    reply = ask(Answer("x" * 400, fault="no_usage"), price={"input": 0, "output": 2})
    assert (reply.estimated, reply.output_tokens, reply.nano_usd) == (True, 100, 200_000)


def test_prices_are_exact_in_billionths_of_a_dollar(ask):
    reply = ask(Answer("a", usage=(1_000_000, 3)), price={"input": 0.15, "output": 0.6})
    assert reply.nano_usd == 150_001_800


@pytest.mark.parametrize("fault", ["empty_body", "error_body", "error_chunk", "no_finish", "disconnect"])
def test_an_unfinished_reply_is_never_an_answer(ask, fault):
    error = fault_of(ask, Answer("half of a", fault=fault))
    assert (error.code, error.lost) == ("model_unavailable", True)


@pytest.mark.parametrize(
    ("error", "code", "advice"),
    [
        (HttpError(401), "model_auth", "models.main.api_key_env"),
        (HttpError(403), "model_auth", "models.main.api_key_env"),
        (HttpError(402), "model_account", "credit"),
        (HttpError(404), "model_not_found", "models.main.base_url"),
        (HttpError(400, "unknown field"), "model_settings", "unknown field"),
        (HttpError(429), "model_throttled", "429"),
        (HttpError(503, "overloaded"), "model_unavailable", "overloaded"),
        (HttpError(400, "prompt is too long: 9 > 8"), "context_overflow", "context_window"),
        (HttpError(500, "Context size has been exceeded."), "context_overflow", "context_window"),
        (HttpError(413), "context_overflow", "context_window"),
    ],
)
def test_a_refusal_is_named_with_its_fix_and_costs_nothing(ask, error, code, advice):
    fault = fault_of(ask, error)
    assert (fault.code, fault.lost) == (code, False)
    assert advice in str(fault)


@pytest.mark.parametrize(
    ("header", "wait"), [(7, 7), ("1.5", 1.5), (None, 5), ("soon", 5), ("nan", 5), (-1, 0.25)]
)
def test_retry_after_is_read_in_seconds(ask, header, wait):
    assert fault_of(ask, HttpError(429, retry_after=header)).wait == wait


def test_retry_after_is_read_as_a_date(ask):
    fault = fault_of(
        ask, lambda request: HttpError(429, retry_after=formatdate(request.time + 3600, usegmt=True))
    )
    assert 3000 < fault.wait <= 3600


def test_silence_ends_at_the_idle_timeout(ask):
    assert "models.main.idle_timeout" in str(fault_of(ask, Answer(gate=threading.Event()), idle_timeout=0.1))


def test_a_server_that_is_not_there_is_an_outage_that_costs_nothing(ask):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        fault = fault_of(ask, "unused", base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
    assert (fault.code, fault.lost) == ("model_unavailable", False)
    assert "base_url" in str(fault)


def test_key_headers_and_params_reach_the_endpoint(ask, server, monkeypatch):
    monkeypatch.setenv("MAIN_KEY", " sk-123456\r\n")
    ask("a", api_key_env="MAIN_KEY", max_tokens=9, headers={"X-Team": "ops"}, params={"top_k": 3})
    request = server.requests[-1]
    assert (request.headers["authorization"], request.headers["x-team"]) == ("Bearer sk-123456", "ops")
    assert (request.body["model"], request.body["max_tokens"], request.body["top_k"]) == ("small", 9, 3)
    assert "tools" not in request.body


@pytest.mark.parametrize("value", ["", "sk-a\nb", "sk-“a”"])
def test_a_missing_or_mangled_key_is_named_but_not_shown(ask, monkeypatch, value):
    monkeypatch.setenv("MAIN_KEY", value)
    fault = fault_of(ask, "a", api_key_env="MAIN_KEY")
    assert fault.code == "model_key"
    assert "MAIN_KEY" in str(fault)
    assert "sk-" not in str(fault)


def test_the_request_adapts_to_a_strict_endpoint(ask):
    def strict(request):
        if "stream_options" in request.body:
            return HttpError(422, "stream_options: extra inputs are not permitted")
        if "max_tokens" in request.body:
            return HttpError(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        if len(request.messages) > 1:
            return HttpError(500, "Conversation roles must alternate")
        return f"{request.body['max_completion_tokens']} {request.prompt}"

    assert ask(strict, HELLO * 2, max_tokens=9).content == "9 Hello\n\nHello"


def test_an_objection_that_adapting_does_not_meet_is_reported(ask):
    assert fault_of(ask, HttpError(400, "stream_options must alternate")).code == "model_unexplained"


def test_pieces_reach_the_listener_with_reasoning_apart(ask):
    heard = []
    ask(Answer("a b", reasoning="hm"), listener=lambda *piece: heard.append(piece))
    assert heard == [("reasoning", "hm"), ("content", "a "), ("content", "b")]


def test_ping_names_the_answering_model_and_hides_an_echoed_key(server, monkeypatch):
    monkeypatch.setenv("MAIN_KEY", "sk-123456")
    model = Model(base_url=server.url, name="auto", api_key_env="MAIN_KEY")
    server.play([Answer("OK", model="chosen"), HttpError(401, "bad key sk-123456")])
    assert try_model("main", model).answered_by == "chosen"
    with pytest.raises(ModelFault, match=r"bad key \[secret:MAIN_KEY\]"):
        try_model("main", model)
