"""OpenAI's Responses API, for a client that lets it store nothing."""

import json

from tests.providers.server import KEY, Provider, Refusal, event, halves, require


class Responses(Provider):
    api, model = "responses", "gpt-6.1-sol"

    @property
    def table(self):
        return super().table | {"base_url": f"{self.url}/v1"}

    def check(self, request):
        if request.headers.get("authorization") != f"Bearer {KEY}":
            raise Refusal("Incorrect API key provided", 401)
        if request.path != "/v1/responses":
            raise Refusal("Not found", 404)
        items = request.body["input"]
        for tool in request.body.get("tools", ()):
            require("properties" in tool["parameters"], "object schema missing properties")
        answered = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
        called = {item["call_id"] for item in items if item.get("type") == "function_call"}
        require(called == answered, "No tool output found for function call")
        thought = False
        for item in items:
            if thought := thought or item.get("type") == "reasoning":
                valid = item.get("type") != "reasoning" or item.get("encrypted_content") in self.signed
                require(valid, "Item not found. Items are not persisted when `store` is set to false.")
            if item.get("type") == "function_call" and "thought" in item["call_id"]:
                require(thought, "Item of type 'function_call' was provided without its 'reasoning' item")

    def events(self, turn):
        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": self.model, "output": []}
        yield event("response.created", response=response | {"status": "in_progress"})
        items = list(self._items(turn))
        for index, (item, start, kind, text) in enumerate(items):
            place = {"output_index": index, "item_id": item["id"], "content_index": 0, "summary_index": 0}
            yield event("response.output_item.added", output_index=index, item=item | start)
            if item["type"] == "reasoning":
                yield event(
                    "response.reasoning_summary_part.added",
                    part={"type": "summary_text", "text": ""},
                    **place,
                )
            yield from (event(f"response.{kind}.delta", delta=piece, **place) for piece in halves(text))
            yield event("response.output_item.done", output_index=index, item=item)
        usage = {
            "input_tokens": self.INPUT,
            "output_tokens": self.OUTPUT,
            "total_tokens": self.INPUT + self.OUTPUT,
        }
        usage |= {
            "input_tokens_details": {"cached_tokens": self.CACHED},
            "output_tokens_details": {"reasoning_tokens": 30},
        }
        status = "incomplete" if turn.stop else "completed"
        response |= {"status": status, "usage": usage, "output": [item for item, *_ in items]}
        yield event(
            f"response.{status}",
            response=response | {"incomplete_details": turn.stop and {"reason": turn.stop}},
        )

    def _items(self, turn):
        number = len(self.requests)
        if turn.thinking:
            item = {
                "type": "reasoning",
                "id": f"rs_{number}",
                "summary": [{"type": "summary_text", "text": turn.thinking}],
            }
            if "reasoning.encrypted_content" in self.requests[-1].body.get("include", ()):
                item["encrypted_content"] = self.sign(turn.thinking)
            yield item, {"summary": [], "encrypted_content": None}, "reasoning_summary_text", turn.thinking
        if turn.text:
            item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
            item["content"] = [{"type": "output_text", "text": turn.text, "annotations": []}]
            yield item, {"content": []}, "output_text", turn.text
        for n, (name, arguments) in enumerate(turn.calls):
            call_id = f"call_{'thought' if turn.thinking else 'plain'}{number}_{n}"
            item = {"type": "function_call", "id": f"fc_{number}_{n}", "call_id": call_id, "name": name}
            yield (
                item | {"arguments": json.dumps(arguments)},
                {"arguments": ""},
                "function_call_arguments",
                json.dumps(arguments),
            )

    def error(self, refusal):
        return {"error": {"message": str(refusal), "type": refusal.kind, "code": refusal.kind}}
