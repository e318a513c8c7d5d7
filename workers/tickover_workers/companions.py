"""What runs in a worker beside its tasks: probes, and the intake of other services' messages."""

import threading

from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.redis.store import Store
from tickover_workers.attempts.site import Site
from tickover_workers.intake import consumer
from tickover_workers.probes.prober import Prober


class Companions:
    def __init__(self, store: Store, catalog: Catalog, site: Site, queue: str) -> None:
        self._stopping = threading.Event()
        self._prober = Prober(store, catalog, lambda: site.fork_server(catalog.current()), [queue])
        self._intake = threading.Thread(
            target=consumer.run, args=(store, self._stopping), name="intake", daemon=True
        )

    def start(self) -> None:
        self._intake.start()

    def poke(self) -> None:
        """Run the probes that are due. It does not wait for them."""
        self._prober.poke()

    def stop(self) -> None:
        self._stopping.set()
        self._prober.close()
