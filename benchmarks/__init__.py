"""Measurements of speed and memory: `python -m benchmarks.NAME`. `--quick` only shows that one works."""
