"""Anthropic's Messages API."""

import json
import re

from tests.providers.server import KEY, Provider, Refusal, event, halves, require


class Anthropic(Provider):
    api, model = "anthropic", "claude-sonnet-5-5"

    def check(self, request):
        if (
            request.headers.get("x-api-key") != KEY
            and request.headers.get("authorization") != f"Bearer {KEY}"
        ):
            raise Refusal("invalid x-api-key", 401, kind="authentication_error")
        if request.path.partition("?")[0] != "/v1/messages":
            raise Refusal("Not found", 404, kind="not_found_error")
        body, owed = request.body, []
        require("max_tokens" in body, "max_tokens: Field required")
        require(json.dumps(body).count('"cache_control"') <= 4, "At most 4 blocks may have cache_control")
        for tool in body.get("tools", ()):
            require(tool["input_schema"].get("type") == "object", "input_schema.type: should be 'object'")
        for message in body["messages"]:
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            require(blocks, "all messages must have non-empty content")
            first = [block.get("tool_use_id") for block in blocks[: len(owed)]]
            require(
                sorted(map(str, first)) == sorted(owed), "tool_use ids were found without tool_result blocks"
            )
            owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
            self._check_blocks(blocks, owed)
        require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message")

    def _check_blocks(self, blocks, ids):
        require(all(re.fullmatch(r"[\w-]+", id) for id in ids), "tool_use.id: String should match pattern")
        for block in blocks:
            require(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
            if block["type"] == "thinking":
                require(self.signed.get(block.get("signature")) == block["thinking"], "Invalid `signature`")
        if any(id.startswith("toolu_thought") for id in ids):
            require(blocks[0]["type"] == "thinking", "Expected `thinking`, but found `tool_use`")

    def events(self, turn):
        usage = {"input_tokens": self.INPUT - self.CACHED - 100, "cache_read_input_tokens": self.CACHED}
        usage |= {"cache_creation_input_tokens": 100, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model, "content": []}
        yield event("message_start", message=message | {"usage": usage})
        for index, (block, deltas) in enumerate(self._blocks(turn)):
            yield event("content_block_start", index=index, content_block=block)
            yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield event("content_block_stop", index=index)
        stop = turn.stop or ("tool_use" if turn.calls else "end_turn")
        yield event("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": self.OUTPUT})
        yield event("message_stop")

    def _blocks(self, turn):
        if turn.thinking:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(turn.thinking)]
            deltas.append({"type": "signature_delta", "signature": self.sign(turn.thinking)})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if turn.text:
            yield (
                {"type": "text", "text": ""},
                [{"type": "text_delta", "text": piece} for piece in halves(turn.text)],
            )
        for n, (name, arguments) in enumerate(turn.calls):
            id = f"toolu_{'thought' if turn.thinking else 'plain'}{len(self.requests)}_{n}"
            pieces = [
                {"type": "input_json_delta", "partial_json": each} for each in halves(json.dumps(arguments))
            ]
            yield {"type": "tool_use", "id": id, "name": name, "input": {}}, pieces

    def error(self, refusal):
        return {"type": "error", "error": {"type": refusal.kind, "message": str(refusal)}}
