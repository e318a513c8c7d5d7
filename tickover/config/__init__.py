"""From tickover.toml and the environment to settings and definitions."""
