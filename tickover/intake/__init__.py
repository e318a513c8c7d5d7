"""Celery messages from other services: taking them safely, and answering them."""
