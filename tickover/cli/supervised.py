"""`python -m tickover.cli.supervised ROLE ...` is `tickover ROLE ...`, tied to its supervisor's life.

Standard input is a pipe that only the supervisor holds. The kernel closes it however the supervisor ends.
"""

import os
import signal
import threading

from tickover.cli import main


def _die_with_supervisor(lifeline: int) -> None:
    while os.read(lifeline, 1):
        pass
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_die_with_supervisor, args=[os.dup(0)], name="lifeline", daemon=True).start()
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)

    main()
