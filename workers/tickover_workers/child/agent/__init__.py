"""The built-in agent loop, and what it needs to call a model and its tools."""
