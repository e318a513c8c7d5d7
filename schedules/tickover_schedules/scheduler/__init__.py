"""Puts the definitions to work: applying them, calendars, the beat, and dispatching each slot."""
