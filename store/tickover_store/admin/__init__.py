"""Views of a whole namespace: health, gauges, the live overview, verification and backups."""
