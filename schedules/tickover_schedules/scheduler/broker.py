"""The Celery app that beat, workers and Flower share."""

from celery import Celery

from tickover_store.redis import connection
from tickover_store.redis.keys import tick_queue
from tickover_store.redis.store import Store

TICK = "tickover.tick"


def create_app(store: Store) -> Celery:
    """Everything that it puts in the broker is named for the namespace, so other apps there are untouched."""
    app = Celery("tickover", set_as_current=False, fixups=[], backend="disabled")
    settings = connection.celery_settings(store.broker_url)
    # The store redelivers, so kombu need not. Its way of doing so shares keys with other apps.
    settings["broker_transport_options"]["ack_emulation"] = False
    prefix = f"tickover.{store.namespace}"
    app.conf.update(
        settings,
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        task_default_queue=tick_queue(store.namespace),
        control_exchange=f"{prefix}.control",
        event_exchange=f"{prefix}.events",
        event_queue_prefix=f"{prefix}.events",
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        worker_send_task_events=True,
        worker_prefetch_multiplier=0,  # the store never assigns a task to a worker that has no free slot
        worker_enable_prefetch_count_reduction=False,
        worker_disable_rate_limits=True,
    )
    return app
