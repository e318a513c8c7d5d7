"""The projections that write only to Redis, and so can be deleted and made again from the log."""

from tickover_store.log.projections.status import STATUS
from tickover_store.log.projections.timeline import TIMELINE
from tickover_store.log.projections.usage import USAGE

VIEWS = {view.name: view for view in (STATUS, USAGE, TIMELINE)}
