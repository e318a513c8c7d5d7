"""A scripted model and a running system, for tests."""
