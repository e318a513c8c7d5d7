"""The front end for other services' Celery messages. Each worker takes them from the broker and calls it."""
