"""What the store keeps for each agent: its registration, ticks, signals, probes, memory and tools."""
