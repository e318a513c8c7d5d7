"""What runs a written tool, within the sandbox. Every call pays for these imports, so slow ones are lazy."""
