"""One look of a probe, in a process of its own that starts in the folder of tickover.toml."""
