"""The worker process. It holds the store's credentials, and never runs a model, a tool or operators' code."""
