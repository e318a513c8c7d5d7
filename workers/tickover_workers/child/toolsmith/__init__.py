"""Tools that an agent writes for itself. Their code runs only in the sandbox, by way of `inside`."""
