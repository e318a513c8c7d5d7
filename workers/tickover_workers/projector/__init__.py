"""The projector process, and the projections that act outside Redis: deliveries and Celery results."""
