"""`tickover flow`: draw a flow, save a run to a file, and continue from one."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tickover.cli.options import Json, TaskId
from tickover.cli.waiting import report
from tickover.config.settings import locate
from tickover.operations import connect, flows
from tickover.terminal import output
from tickover_schedules.definitions.flows import drawing
from tickover_store.common import files
from tickover_store.model.errors import Invalid

app = typer.Typer(help="Draw a flow, save a run of one to a file, or continue from such a file.")

FlowName = Annotated[str, typer.Argument(metavar="FLOW", help="The flow's name.")]


@app.command()
def show(
    name: FlowName,
    only_mermaid: Annotated[bool, typer.Option("--mermaid", help="Print only the Mermaid source.")] = False,
    as_json: Json = False,
) -> None:
    """Draw a flow in the terminal and as Mermaid."""
    flow = flows.find(locate(), name)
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
    own = None if app_data is None else files.parse_json(app_data, "--app-data")
    if app_data is not None and not isinstance(own, dict):
        raise Invalid("""--app-data must be a JSON object, such as '{"ticket": 7}'.""")
    files.write_atomic(file, flows.snapshot(connect(), task_id, own))
    output.result({"task": task_id, "file": str(file)}, as_json, f"Saved task {task_id} to {file}.")


@app.command()
def restore(
    name: FlowName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A snapshot from Tickover or Strands.")],
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the run to finish.")] = False,
    as_json: Json = False,
) -> None:
    """Continue from a snapshot, as a new task. No finished step runs again."""
    document = files.read_json(file)
    store = connect()
    report(store, flows.restore(store, name, document), wait, as_json)
