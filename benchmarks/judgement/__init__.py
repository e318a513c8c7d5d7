"""How well a model judges with Tickover's prompts, with the first release's, and with a bare one."""
