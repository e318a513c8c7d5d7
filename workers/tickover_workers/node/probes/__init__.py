"""The second level: deciding when each probe looks, and which of its looks become signals."""
