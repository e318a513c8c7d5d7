"""The Celery app, as Flower and `celery inspect` need it."""

from tickover_schedules.broker import create_app as create

__all__ = ["create"]
