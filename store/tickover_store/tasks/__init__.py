"""The life of a task: submitting, leasing, journalling and ending it, and the workers that run it."""
