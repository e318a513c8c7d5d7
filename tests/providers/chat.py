"""Chat completions, as OpenAI and the providers that imitate it differ over them."""

import json
import re
from itertools import pairwise

from tests.providers.server import KEY, Provider, Refusal, halves, require


class Chat(Provider):
    """OpenAI's own. A subclass has another provider's way of thinking aloud, and what it demands back."""

    api, model = "chat", "gpt-5.5"
    MESSAGE_FIELDS = frozenset({"role", "content", "tool_calls", "tool_call_id"})
    CALL_FIELDS = frozenset({"id", "type", "function"})

    def check(self, request):
        if KEY not in (request.headers.get("api-key"), request.headers.get("authorization", "")[7:]):
            raise Refusal("Incorrect API key provided", 401)
        tools, owed = request.body.get("tools", ()), []
        require(len(tools) <= 128, "Invalid 'tools': array too long. Expected a maximum length of 128.")
        for tool in tools:
            _check_schema(tool["function"]["parameters"])
        for message in request.body["messages"]:
            require(message.keys() <= self.MESSAGE_FIELDS, f"a property of {list(message)} is unsupported")
            if message["role"] == "tool":
                require(message["tool_call_id"] in owed, "a tool message must answer a preceding call")
                owed.remove(message["tool_call_id"])
                continue
            require(not owed, "tool_calls must be followed by tool messages")
            if calls := message.get("tool_calls"):
                require(all(call.keys() <= self.CALL_FIELDS for call in calls), "Extra inputs in tool_calls")
                owed = [call["id"] for call in calls]
                self.check_calling(message)
        require(not owed, "tool_calls must be followed by tool messages")

    def check_calling(self, message):
        """What it demands of an earlier reply that made calls."""

    def thought(self, text):
        """The deltas that carry its thinking, and the fields that it adds to its first call."""
        return [], {}

    def call_id(self, number):
        return f"call_{type(self).__name__}{len(self.requests)}_{number}"

    def events(self, turn):
        deltas, signed = self.thought(turn.thinking) if turn.thinking else ([], {})
        deltas += [{"content": piece} for piece in halves(turn.text) if piece]
        for n, (name, arguments) in enumerate(turn.calls):
            call = {"index": n, "id": self.call_id(n), "type": "function", "function": {"name": name}}
            deltas.append({"tool_calls": [call | ({} if n else signed)]})
            pieces = halves(json.dumps(arguments))
            deltas += [{"tool_calls": [{"index": n, "function": {"arguments": each}}]} for each in pieces]
        yield from (self._chunk(choices=[{"index": 0, "delta": delta}]) for delta in deltas)
        stop = turn.stop or ("tool_calls" if turn.calls else "stop")
        yield self._chunk(choices=[{"index": 0, "delta": {}, "finish_reason": stop}])
        yield self._chunk(choices=[], usage=self.usage())
        yield b"data: [DONE]\n\n"

    def usage(self):
        counts = {"prompt_tokens": self.INPUT, "completion_tokens": self.OUTPUT}
        return counts | {"prompt_tokens_details": {"cached_tokens": self.CACHED}}

    def _chunk(self, **fields):
        return f"data: {json.dumps({'model': self.model, **fields})}\n\n".encode()

    def error(self, refusal):
        return {"error": {"message": str(refusal), "type": refusal.kind, "code": refusal.kind}}


def _check_schema(schema):
    require(schema.get("type") != "object" or "properties" in schema, "object schema missing properties")
    require(schema.get("type") != "array" or "items" in schema, "array schema missing items")
    for inner in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        _check_schema(inner)


class Gemini(Chat):
    model = "gemini-3.5-flash"
    CALL_FIELDS = Chat.CALL_FIELDS | {"extra_content"}

    def thought(self, text):
        return [], {"extra_content": {"google": {"thought_signature": self.sign(text)}}}

    def check_calling(self, message):
        signature = (
            message["tool_calls"][0].get("extra_content", {}).get("google", {}).get("thought_signature")
        )
        require(signature, "Function call is missing a thought_signature in functionCall parts.")
        require(
            signature in (*self.signed, "skip_thought_signature_validator"), "Corrupted thought signature"
        )

    def usage(self):
        """Its thinking shows only in the total."""
        return {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1110}


class OpenRouter(Chat):
    model = "anthropic/claude-sonnet-5.5"
    MESSAGE_FIELDS = Chat.MESSAGE_FIELDS | {"reasoning", "reasoning_details"}

    def thought(self, text):
        detail = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
        deltas = [
            {"reasoning": each, "reasoning_details": [detail | {"text": each}]} for each in halves(text)
        ]
        return [*deltas, {"reasoning_details": [detail | {"signature": self.sign(text)}]}], {}

    def check_calling(self, message):
        if "OpenRouter" in message["tool_calls"][0]["id"]:
            details = message.get("reasoning_details", ())
            require(len(details) == 1, "Expected `thinking`, but found `tool_use`")
            require(self.signed.get(details[0].get("signature")) == details[0]["text"], "Invalid `signature`")

    def error(self, refusal):
        raw = json.dumps({"error": {"message": str(refusal)}})
        return {
            "error": {"message": "Provider returned error", "code": refusal.status, "metadata": {"raw": raw}}
        }


class Groq(Chat):
    model = "openai/gpt-oss-120b"
    MESSAGE_FIELDS = Chat.MESSAGE_FIELDS | {"reasoning"}

    def thought(self, text):
        return [{"reasoning": piece} for piece in halves(text)], {}

    def check_calling(self, message):
        require(
            "Groq" not in message["tool_calls"][0]["id"] or message.get("reasoning"), "reasoning was lost"
        )


class DeepSeek(Chat):
    model = "deepseek-reasoner"
    MESSAGE_FIELDS = Chat.MESSAGE_FIELDS | {"reasoning_content"}

    def thought(self, text):
        return [{"reasoning_content": piece} for piece in halves(text)], {}

    def check_calling(self, message):
        require(
            message.get("reasoning_content"), "Missing `reasoning_content` field in the assistant message"
        )


class Mistral(Chat):
    model = "mistral-large-latest"

    def check(self, request):
        super().check(request)
        roles = [message["role"] for message in request.body["messages"]]
        require(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'")

    def check_calling(self, message):
        for id in (call["id"] for call in message["tool_calls"]):
            demand = f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
            require(re.fullmatch(r"[a-zA-Z0-9]{9}", id), demand)

    def call_id(self, number):
        return f"M{len(self.requests):04}{number:04}"
