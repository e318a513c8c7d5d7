"""A task's input, which every way in takes under one of two names."""

from pydantic import JsonValue

from tickover_store.errors import Invalid


def text_or_input(text: JsonValue, input: JsonValue) -> JsonValue:
    if text is not None and input is not None:
        raise Invalid("A task takes text or input, not both. Leave one out.")
    return input if text is None else text
