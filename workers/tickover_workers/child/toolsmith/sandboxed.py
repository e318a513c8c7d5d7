"""Running written source in the sandbox. Whatever comes back from there is checked like any input."""

from collections.abc import Callable, Mapping

from pydantic import BaseModel, JsonValue, ValidationError

from tickover_store.common.files import parse_json
from tickover_store.model.errors import Invalid
from tickover_store.model.text import encode
from tickover_workers.child.tools.tool import ToolError
from tickover_workers.common.masks import Mask
from tickover_workers.process.sandbox import launch
from tickover_workers.process.sandbox.policy import Policy

RUNTIME = [
    f"{__package__}.inside.{name}"
    for name in ("declaring", "core", "parameters", "harness", "loading", "runtime")
]
_PRINTED_CHARS = 2000
_MESSAGE_CHARS = 4000

Nested = Callable[[str, dict[str, JsonValue]], JsonValue]


class WrittenToolError(ToolError):
    """A written tool did not return."""

    def __init__(self, text: str, kind: str, *, base: str = "", message: str | None = None) -> None:
        super().__init__(text)
        self.kind = kind
        self.base = base
        """The built-in class that it comes from, as which it is raised in a tool that called this one."""
        self.message = text if message is None else message


class _SandboxMessage(BaseModel):
    """A line from the sandbox: a nested call, an error, or else the result."""

    call: str | None = None
    arguments: dict[str, JsonValue] = {}
    error: str | None = None
    base: str = ""
    message: str = ""
    place: str = ""
    result: JsonValue = None


def run(
    policy: Policy,
    modules: Mapping[str, str],
    *,
    name: str | None,
    entrypoint: str | None,
    arguments: dict[str, JsonValue] | None,
    nested: Nested,
) -> JsonValue:
    """The result of a call or, without `arguments`, the tool's description of itself."""
    last: list[_SandboxMessage] = []

    def reply(line: bytes) -> bytes:
        try:
            said = _SandboxMessage.model_validate(
                parse_json(line.decode(errors="replace"), "What the tool returned")
            )
        except Invalid as error:
            raise WrittenToolError(str(error), "BadResult") from None
        except ValidationError:
            raise WrittenToolError(
                "The tool sent something that is neither a call nor a result.", "BadResult"
            ) from None
        if said.call is None:
            last[:] = [said]
            return b"null"
        try:
            return encode({"result": nested(said.call, said.arguments)}).encode()
        except WrittenToolError as error:
            return encode({"base": error.base, "message": error.message}).encode()

    request = {"modules": modules, "name": name, "entrypoint": entrypoint, "arguments": arguments}
    finished = launch.run(policy, launch.InteractiveProgram(RUNTIME, encode(request).encode(), reply))
    mask = Mask(policy.env)  # before any cut, which could leave a part that no later mask would know
    output = (mask.split(finished.output)[0] if finished.stopped else mask(finished.output)).rstrip()
    printed = f"\nIt printed: {output[-_PRINTED_CHARS:]}" if output else ""
    if not last and finished.stopped:
        raise WrittenToolError(
            f"The tool was stopped: it {policy.limits.passed(finished.stopped)}.{printed}", "Stopped"
        )
    if not last:
        raise WrittenToolError(
            f"The tool's process {finished.ending} before it returned.{printed}", "Crashed"
        )
    [said] = last
    if said.error is None:
        return said.result
    if len(said.message) > _MESSAGE_CHARS:
        said.message = mask.split(said.message)[0][:_MESSAGE_CHARS]
    if said.base == "MemoryError":
        said.message = f"it {policy.limits.passed('memory')}"
    text = said.message if said.error == "Misfit" else f"{said.error}: {said.message}"
    place = f" ({said.place})" if said.place else ""
    raise WrittenToolError(f"{text}{place}{printed}", said.error[:100], base=said.base, message=said.message)
