"""How well a model judges with these prompts, with the first release's, and with a bare one.

Each situation is lived through on a real worker with a scripted model, and the request that ends it is then
put to the model under test. Its tool calls and its answer are held against the situation's label by fixed
rules. The model is SmolLM2 under llama.cpp, unless `--file` names a tickover.toml.
"""

import tempfile
import tomllib
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import report
from benchmarks.judgement import asking, judging, staging
from benchmarks.judgement.situations import KINDS, SITUATIONS, Situation
from tests.real import llama

PROMPTS = ("released", "bare", "current")


def openings(prompts: str, situations: Sequence[Situation]) -> list[staging.Opening]:
    with tempfile.TemporaryDirectory() as folder:
        staged = staging.openings(situations, staging.released(Path(folder)) if prompts == "released" else {})
    if prompts != "bare":
        return staged
    return [staging.bare(situation, one.tools) for situation, one in zip(situations, staged, strict=True)]


def score(
    model: asking.CachedModel, prompts: str, situations: Sequence[Situation], verbose: bool
) -> set[str]:
    """The names of the situations that the model got right."""
    right = set()
    for situation, opening in zip(situations, openings(prompts, situations), strict=True):
        replies = judging.play(model, situation, opening)
        mistake = judging.mistake(situation, replies)
        print(f"{prompts:<10}{situation.name:<26}{mistake or 'right'}", flush=True)
        for reply in replies if verbose else ():
            print(f"    {reply.content!r}", *(f"{call.name} {call.arguments!r}" for call in reply.tool_calls))
        if not mistake:
            right.add(situation.name)
    return right


def summarise(right: Mapping[str, set[str]], situations: Sequence[Situation]) -> None:
    rows = {**KINDS, "all that need no history": [one for one in SITUATIONS if not one.needs_past]}
    print(f"\n{'':<28}{'of':>4}", *(f"{prompts:>9}" for prompts in right))
    for title, members in {**rows, "all": SITUATIONS}.items():
        names = {one.name for one in members if one in situations}
        print(f"{title:<28}{len(names):>4}", *(f"{len(names & got):>9}" for got in right.values()))
    for other, lead in (("released", 1), ("bare", 0)):
        if {"current", other} <= right.keys():
            report(f"Right, more than {other}", len(right["current"]) - len(right[other]), at_least=lead)


def arguments() -> Namespace:
    parser = harness.parser(__doc__)
    parser.add_argument("--file", type=Path, help="a tickover.toml; its keys must be in the environment")
    parser.add_argument("--model", default="default", help="which of the file's [models]")
    parser.add_argument("--prompts", nargs="+", choices=PROMPTS, default=PROMPTS)
    parser.add_argument("--cache", type=Path, default=llama.cache_folder() / "judgement", help="for replies")
    parser.add_argument("--verbose", action="store_true", help="print every reply")
    return parser.parse_args()


def main() -> None:
    given = arguments()
    situations = [members[0] for members in KINDS.values()] if given.quick else SITUATIONS
    with ExitStack() as stack:
        if given.file:
            models = tomllib.loads(given.file.read_text(encoding="utf-8")).get("models", {})
            if given.model not in models:
                raise SystemExit(f"{given.file} has no [models.{given.model}]. It has: {', '.join(models)}.")
            table = {key: value for key, value in models[given.model].items() if key != "fallback"}
        else:
            table = stack.enter_context(
                llama.serving(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            )
        model = stack.enter_context(asking.connected(table, given.cache))
        summarise({one: score(model, one, situations, given.verbose) for one in given.prompts}, situations)


if __name__ == "__main__":
    main()
