"""`tickover url`."""

import sys

from tickover.cli.options import Json
from tickover.config.settings import locate, store_url
from tickover.terminal import output


def url(as_json: Json = False) -> None:
    """Print the store's address, password included, for your other services.

    The embedded server keeps one address, and answers there while `tickover up` or any other command runs.
    """
    settings = locate()
    address = store_url(settings)
    record = {"url": address, "broker_url": settings.broker_url or address, "namespace": settings.namespace}
    output.result(record, as_json, address)
    if settings.redis_url is None and sys.stdout.isatty() and not as_json:
        output.remark("This is the embedded server. It answers while `tickover up` runs.")
