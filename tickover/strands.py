"""Run a Strands agent under Tickover: `run = runner(create_harness)`, then `runner = "module:run"`."""

from tickover_store.common.extras import require

require("strands", "strands")
require("openai", "strands")

from tickover_workers.child.runners.strands.adapter import runner  # noqa: E402

__all__ = ["runner"]
