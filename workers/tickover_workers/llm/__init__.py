"""Talking to OpenAI-compatible chat endpoints, as they really behave."""
