"""One `[models.*]` table, with its key."""

import math
import os
from decimal import Decimal

from pydantic import Field, JsonValue

from tickover_schedules.definitions.endpoints import Model
from tickover_store.model.task import NANO, Value
from tickover_workers.llm.faults import ModelFault

_USUAL_REPLY = 1024
_LONG_REPLY = 4096


class Endpoint(Value):
    """A model that is ready to be called: its settings, its key, and its prices."""

    name: str
    model: Model
    key: str | None = Field(default=None, repr=False)

    @classmethod
    def of(cls, name: str, model: Model, params: dict[str, JsonValue] | None = None) -> "Endpoint":
        """Reads the key from this process's environment."""
        key = os.environ.get(model.api_key_env, "").strip() if model.api_key_env else None
        if params:
            model = model.model_copy(update={"params": {**model.params, **params}})
        return cls(name=name, model=model, key=key)

    @property
    def url(self) -> str:
        root, mark, query = self.model.base_url.partition("?")
        return f"{root.rstrip('/')}/chat/completions{mark}{query}"

    @property
    def secrets(self) -> dict[str, str]:
        return {self.model.api_key_env: self.key} if self.model.api_key_env and self.key else {}

    @property
    def reply_tokens(self) -> int:
        """How many tokens a call reserves for its reply."""
        return self._max_tokens or _USUAL_REPLY

    @property
    def prompt_tokens(self) -> int | None:
        """How much of the window a prompt may fill."""
        window = self.model.context_window
        return window and window - (self._max_tokens or min(_LONG_REPLY, window // 4))

    @property
    def _max_tokens(self) -> int | None:
        for name in ("max_completion_tokens", "max_tokens"):
            if isinstance(limit := self.model.params.get(name), int) and limit > 0:
                return limit
        return self.model.max_tokens

    def cost(self, input_tokens: int, output_tokens: int) -> int:
        """In billionths of a dollar, rounded up."""
        price = self.model.price
        if price is None:
            return 0
        per_million = Decimal(str(price.input)) * input_tokens + Decimal(str(price.output)) * output_tokens
        return math.ceil(per_million * NANO / 1_000_000)

    def check_key(self) -> None:
        variable = self.model.api_key_env
        if variable and not self.key:
            raise ModelFault(
                "model_key",
                f"{variable} is not set, and models.{self.name}.api_key_env names it. "
                "Put it in .env or the worker's environment, then restart the worker.",
            )
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise ModelFault(
                "model_key",
                f"{variable} holds a line break or a character that no key has. Copy the key again.",
            )
