"""Gemini's streamGenerateContent."""

import json

from tests.providers.server import KEY, Provider, Refusal, halves, require

STAND_INS = ("skip_thought_signature_validator", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=")


class Google(Provider):
    api, model = "google", "gemini-3-flash-preview"

    def check(self, request):
        require(
            request.headers.get("x-goog-api-key") == KEY, "API key not valid. Please pass a valid API key."
        )
        if request.path != f"/v1beta/models/{self.model}:streamGenerateContent?alt=sse":
            raise Refusal("Not found", 404)
        owed = 0
        for content in request.body["contents"]:
            parts = content["parts"]
            require(parts, "contents.parts must not be empty")
            answers = sum("functionResponse" in part for part in parts)
            require(answers == owed, "The number of function response parts must equal that of call parts")
            calls = [part for part in parts if "functionCall" in part]
            owed = len(calls)
            for first in calls[:1]:
                ours = str(first["functionCall"].get("id")).startswith("gemini")
                known = self.signed if ours else STAND_INS
                require(
                    first.get("thoughtSignature") in known, "Function call is missing a thought_signature"
                )

    def events(self, turn):
        parts = [{"text": piece, "thought": True} for piece in halves(turn.thinking) if piece]
        parts += [{"text": piece} for piece in halves(turn.text) if piece]
        for n, (name, arguments) in enumerate(turn.calls):
            call = {
                "functionCall": {"id": f"gemini{len(self.requests)}_{n}", "name": name, "args": arguments}
            }
            parts.append(call if n else call | {"thoughtSignature": self.sign(turn.thinking)})
        for part in parts:
            yield self._chunk({"content": {"role": "model", "parts": [part]}})
        usage = {"promptTokenCount": self.INPUT, "cachedContentTokenCount": self.CACHED}
        usage |= {"candidatesTokenCount": self.OUTPUT - 30, "thoughtsTokenCount": 30}
        last = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": turn.stop or "STOP"}
        yield self._chunk(last, usageMetadata=usage)

    def _chunk(self, candidate, **more):
        return (
            f"data: {json.dumps({'candidates': [candidate], 'modelVersion': self.model, **more})}\r\n\r\n"
        ).encode()

    def error(self, refusal):
        return {"error": {"code": refusal.status, "message": str(refusal), "status": "INVALID_ARGUMENT"}}
