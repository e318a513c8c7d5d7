"""What runs within the sandbox. Each call pays for these imports, so they keep to the lightest modules."""
