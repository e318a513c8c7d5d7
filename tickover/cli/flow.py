"""`tickover flow`: draw a flow, save a run to a file, and continue from one."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tickover import config
from tickover.cli import output
from tickover.cli.options import Json, TaskId
from tickover_store.common import files
from tickover_store.model import limits
from tickover_store.model.errors import Invalid, LimitExceeded, NotFound

if TYPE_CHECKING:
    from tickover_schedules.definitions.flows import Flow

app = typer.Typer(help="Draw a flow, save a run of one to a file, or continue from such a file.")

FlowName = Annotated[str, typer.Argument(metavar="FLOW", help="The flow's name.")]


@app.command()
def show(
    name: FlowName,
    only_mermaid: Annotated[bool, typer.Option("--mermaid", help="Print only the Mermaid source.")] = False,
    as_json: Json = False,
) -> None:
    """Draw a flow in the terminal and as Mermaid."""
    from tickover_schedules.definitions.flows import drawing

    flow = _find(name)
    picture = drawing.picture(flow)
    mermaid = drawing.mermaid(picture)
    if as_json:
        edges = [{"from": arrow.source, "to": arrow.to, "label": arrow.label} for arrow in picture.arrows]
        nodes = [asdict(box) for box in picture.boxes]
        output.emit({"name": name, "kind": flow.kind, "nodes": nodes, "edges": edges, "mermaid": mermaid})
    elif only_mermaid:
        output.line(mermaid)
    else:
        output.line(output.Styled(name, "bold"), f"({flow.kind}) {flow.description}".rstrip())
        output.line(f"\n{drawing.terminal(picture)}\n")
        output.line(output.Styled(mermaid, "dim"))


@app.command()
def snapshot(
    task_id: TaskId,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")],
    app_data: Annotated[
        str | None, typer.Option("--app-data", metavar="JSON", help="An object of your own, kept untouched.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Save how far a run has come. The run goes on."""
    from tickover_workers.node.flows import snapshots

    own = None if app_data is None else files.parse_json(app_data, "--app-data")
    if app_data is not None and not isinstance(own, dict):
        raise Invalid("""--app-data must be a JSON object, such as '{"ticket": 7}'.""")
    document = snapshots.take(config.connect(), task_id, own)
    content = (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
    limits.check_nesting("snapshot", document)
    if len(content) > limits.FILE_BYTES:
        raise LimitExceeded(
            f"The snapshot would be {len(content):,} bytes, and only a file of up to "
            f"{limits.FILE_BYTES >> 20} MiB can be restored. `tickover backup` copies runs of any size."
        )
    files.write_atomic(file, content)
    output.result({"task": task_id, "file": str(file)}, as_json, f"Saved task {task_id} to {file}.")


@app.command()
def restore(
    name: FlowName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A snapshot from Tickover or Strands.")],
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the run to finish.")] = False,
    as_json: Json = False,
) -> None:
    """Continue from a snapshot, as a new task. No finished step runs again."""
    from tickover.cli.waiting import report
    from tickover_schedules.scheduler.catalog import Catalog
    from tickover_workers.node.flows import snapshots

    document = files.read_json(file)
    store = config.connect()
    report(store, snapshots.restore(store, Catalog(store).definitions(), name, document), wait, as_json)


def _find(name: str) -> "Flow":
    """From the file where there is one, so that a flow can be drawn before it is applied."""
    from tickover_schedules.definitions.fields import quoted, suggest
    from tickover_schedules.scheduler.catalog import Catalog

    settings = config.locate()
    local = settings.file.is_file()
    flows = (config.load(settings.file) if local else Catalog(config.connect()).definitions()).flows
    if name not in flows:
        raise NotFound(f"There is no flow {quoted(name)}. {suggest(name, flows)}")
    return flows[name]
