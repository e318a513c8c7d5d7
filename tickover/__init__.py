"""Always-on LLM agents that cost nothing while idle and lose nothing when machines die."""
