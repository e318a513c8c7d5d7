"""Plain data with no I/O: what tasks, events and agents are made of. Every process may import it."""
