"""The JSON Schema of tickover.toml, for editors. It describes the file, not the models it is read into."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from tickover_schedules.definitions.namespace import Definitions


class _ForToml(GenerateJsonSchema):
    """Describes what may be written in TOML, rather than what the models hold."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """TOML has no null: a key is simply left out."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if (key, value) != ("default", None)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        """Wherever the loader prepares a list, a lone item may stand for it."""
        described = super().function_before_schema(schema)
        return {"anyOf": [described, described["items"]]} if "items" in described else described


def json_schema() -> dict[str, Any]:
    described = Definitions.model_json_schema(schema_generator=_ForToml)
    return {"$schema": _ForToml.schema_dialect, **described, "title": "tickover.toml"}
