"""Bedrock's ConverseStream, in AWS's binary event stream."""

import json
import struct
import zlib

from tests.providers.server import KEY, Provider, Refusal, halves, require


def frame(kind, **data):
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps(data).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


class Bedrock(Provider):
    api, model = "bedrock", "us.anthropic.claude-sonnet-4-6"
    content_type = "application/vnd.amazon.eventstream"

    def check(self, request):
        given = request.headers.get("authorization", "")
        if given != f"Bearer {KEY}" and not given.startswith(f"AWS4-HMAC-SHA256 Credential={KEY}/"):
            raise Refusal("Authentication failed", 403)
        if request.path != f"/model/{self.model}/converse-stream":
            raise Refusal("Not found", 404)
        owed, role = set(), "assistant"
        for message in request.body["messages"]:
            require(message["role"] != role, "A conversation must alternate between user and assistant roles")
            role, blocks = message["role"], message["content"]
            answered = {block["toolResult"]["toolUseId"] for block in blocks if "toolResult" in block}
            require(answered == owed, "Expected toolResult blocks")
            owed = {block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block}
            require(not owed or "toolConfig" in request.body, "The toolConfig field must be defined")
            require(all(block.get("text", "x").strip() for block in blocks), "The text field is blank")
            thoughts = [
                block["reasoningContent"]["reasoningText"] for block in blocks if "reasoningContent" in block
            ]
            require(
                all(self.signed.get(each.get("signature")) == each["text"] for each in thoughts),
                "Invalid signature",
            )
            require(thoughts or not any("thought" in id for id in owed), "Expected `thinking`")

    def events(self, turn):
        yield frame("messageStart", role="assistant")
        for index, (start, deltas) in enumerate(self._blocks(turn)):
            if start:
                yield frame("contentBlockStart", contentBlockIndex=index, start=start)
            yield from (frame("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas)
            yield frame("contentBlockStop", contentBlockIndex=index)
        yield frame("messageStop", stopReason=turn.stop or ("tool_use" if turn.calls else "end_turn"))
        usage = {"inputTokens": self.INPUT - self.CACHED, "cacheReadInputTokens": self.CACHED}
        usage |= {"outputTokens": self.OUTPUT, "totalTokens": self.INPUT + self.OUTPUT}
        yield frame("metadata", usage=usage, metrics={"latencyMs": 1})

    def _blocks(self, turn):
        if turn.thinking:
            pieces = [
                *({"text": piece} for piece in halves(turn.thinking)),
                {"signature": self.sign(turn.thinking)},
            ]
            yield None, [{"reasoningContent": piece} for piece in pieces]
        if turn.text:
            yield None, [{"text": piece} for piece in halves(turn.text)]
        for n, (name, arguments) in enumerate(turn.calls):
            id = f"tooluse_{'thought' if turn.thinking else 'plain'}{len(self.requests)}_{n}"
            pieces = [{"toolUse": {"input": piece}} for piece in halves(json.dumps(arguments))]
            yield {"toolUse": {"toolUseId": id, "name": name}}, pieces

    def error(self, refusal):
        return {"message": str(refusal)}
