"""What tickover.toml defines. Attributes are the file's keys; durations are seconds and sizes are bytes."""
