"""Text for a terminal, shared by the commands, the demo and the live view."""
