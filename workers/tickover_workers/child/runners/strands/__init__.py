"""Strands agents as runners. Needs the `strands` extra, which `tickover.strands` checks for."""
