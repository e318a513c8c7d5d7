"""What the tests of the three rules share."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from tickover.testing import wait_until
from tickover_store.admin import health

POISON = "forbidden-words"


def agents(*names, settings=""):
    levels = "hour.enabled = false\nday.enabled = false"
    return "".join(f'[agents.{name}]\ninstructions = "Work."\n{levels}\n{settings}\n' for name in names)


def named(store, kind, agents=None):
    """The texts of the problems of this kind."""
    return [problem.text for problem in health.status(store, agents).details if problem.kind == kind]


def wait_named(store, kind, agents=None):
    return wait_until(lambda: " ".join(named(store, kind, agents)), f"status to name {kind}")


def finish_all(system, agent, count, text="Job"):
    tasks = [system.submit(agent, f"{text} {number}.") for number in range(count)]
    return [system.wait(task) for task in tasks]


@contextmanager
def forgetful_proxy(port, words):
    """Passes everything on, except the reply to the first request that holds these words."""
    dropped = threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            mute = False
            with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
                while True:
                    [source, *_], _, _ = select.select([self.request, server], [], [])
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is self.request and words in data and not dropped.is_set():
                        dropped.set()
                        mute = True
                    if source is self.request:
                        server.sendall(data)
                    elif not mute:
                        self.request.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy.server_address[1], dropped
        finally:
            proxy.shutdown()
