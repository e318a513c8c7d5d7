"""What every tool is made of, wherever it comes from."""
