import httpx
import openai
import pytest

from tickover.testing import Answer, ScriptedModel, ToolUse

HELLO = [{"role": "user", "content": "Hello"}]


def post(model, messages=HELLO, **headers):
    body = {"model": "m", "messages": messages}
    return httpx.post(f"{model.url}/chat/completions", json=body, headers=headers, trust_env=False)


def said(model, text):
    return post(model, [{"role": "user", "content": text}]).json()["choices"][0]["message"]["content"]


def test_the_official_client_reads_its_stream():
    with (
        ScriptedModel(Answer("Let me look.", [ToolUse("look", {"at": "tea"})], usage=(3, 4))) as model,
        openai.OpenAI(
            base_url=model.url, api_key="-", http_client=openai.DefaultHttpxClient(trust_env=False)
        ) as client,
        client.chat.completions.stream(model="m", messages=HELLO) as stream,
    ):
        whole = stream.get_final_completion()
    message = whole.choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Let me look.", '{"at": "tea"}')
    assert whole.usage.total_tokens == 7


def test_a_list_plays_in_order_and_a_marker_picks_its_own_script():
    with ScriptedModel(["one", "two"]) as model:
        model.play(lambda request: request.prompt.upper(), when="tea")
        assert [said(model, text) for text in ("a", "tea", "b", "c")] == ["one", "TEA", "two", "two"]
        assert [request.prompt for request in model.wait(1, "tea")] == ["tea"]
        with pytest.raises(TimeoutError, match="1 of 2"):
            model.wait(2, "tea", timeout=0)


def test_it_refuses_what_a_strict_provider_would():
    def calling(arguments):
        return {
            "role": "assistant",
            "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": arguments}}],
        }

    result = {"role": "tool", "tool_call_id": "a", "content": "x"}
    long = {"role": "user", "content": "x" * 100}
    conversations = [[calling("{}"), result], [calling("{"), result], [calling("{}")], [result], [long]]
    with ScriptedModel(api_key="key", context_window=10) as model:
        assert post(model).status_code == 401
        statuses = [
            post(model, messages, authorization="Bearer key").status_code for messages in conversations
        ]
    assert statuses == [200, 500, 400, 400, 400]


def test_an_error_in_the_script_fails_the_test_that_wrote_it():
    model = ScriptedModel(lambda request: request.results[0])
    assert post(model).status_code == 500
    with pytest.raises(IndexError):
        model.close()
