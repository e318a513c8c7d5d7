"""What the worker writes into a prompt for the task process or a scripted model to find."""

NEW_SIGNALS = "New signals:"
"""The heading above a tick's new signals. Trimming spares what follows it, which no other tick will see."""

RESUMED = "You were paused, and things may have changed."
"""How the message begins that tells a resumed task the time."""

TEST_CALL = "This is a test of the connection. Reply with the single word OK."
"""What a model is asked in order to learn whether it answers at all."""
