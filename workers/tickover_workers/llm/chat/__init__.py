"""OpenAI's chat completions, as routers and local servers really speak it."""
