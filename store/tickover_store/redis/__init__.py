"""Reaching Redis: the connection, the names of keys, the loading of scripts, and the embedded server."""
