"""What the model is told. It grows with the level, and never with the log."""
