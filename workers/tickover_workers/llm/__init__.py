"""Calling a model. `client` takes a `Prompt` and returns a `Reply`, by way of `chat` or `native`."""
