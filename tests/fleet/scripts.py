from tickover.testing import System, by_turn
from tickover.testing.model_script import Step
from tickover_store.model.task import Task


def submit_scripted(system: System, text: str, *steps: Step, agent: str = "ops") -> Task:
    """The model takes these steps for this task, and not for those whose history merely mentions it."""
    system.model.play(lambda request: by_turn(*steps) if request.prompt.endswith(text) else "OK", when=text)
    return system.submit(agent, text)
