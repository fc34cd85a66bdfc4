"""Runs the real indexer, in this process or as the installed command."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from blockweir.app.indexer import Indexer
from blockweir.app.settings import Settings
from blockweir.streams.errors import Cancelled
from tests.support.waiting import PATIENCE_SECONDS, until

COMMAND = [sys.executable, "-m", "blockweir.cli"]

QUICK = {
    "listen": "127.0.0.1:0",
    "poll_seconds": 0.05,
    "restart_seconds": 0.02,
    "max_restart_seconds": 0.2,
    "download_workers": 4,
    "receipt_workers": 4,
}


def blockweir(*arguments, **options):
    """Runs the command to its end."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False, **options)


class Service:
    """An indexer on a thread."""

    def __init__(self, settings):
        self.indexer = Indexer(settings)
        self.monitor = self.indexer.monitor
        thread = ThreadPoolExecutor(1)
        self.outcome = thread.submit(self.indexer.run)
        thread.shutdown(wait=False)

    def until(self, condition, what="the condition"):
        """Fails at once if the indexer ends first."""

        def check():
            if self.outcome.done():
                self.outcome.result()
            return condition()

        try:
            return until(check, what)
        except AssertionError as error:
            raise AssertionError(f"{error}; last error: {self.monitor.error}; at {self.monitor.position}") from None

    def reach(self, height):
        """Waits until all blocks up to `height` are stored, indexed and projected."""

        def reached():
            position = self.monitor.position
            settled = position.phase == "follow" and not any(state.pending for state in position.projections)
            return settled and height in position.stored and not position.missing

        self.until(reached, f"block {height}")

    def stop(self):
        self.indexer.stop()
        with suppress(Cancelled):
            self.outcome.result(PATIENCE_SECONDS)


class Services(ExitStack):
    """Starts indexers on the test's database, and stops them when the test ends."""

    def __init__(self, store, new_store, data_dir):
        super().__init__()
        self.store, self._new_store, self._data_dir = store, new_store, data_dir

    def settings(self, *nodes, **overrides):
        given = {"db": self.store.dsn, "data_dir": str(self._data_dir)}
        if nodes:
            # A node that is not reached by URL says how it is.
            given |= getattr(nodes[0], "settings", None) or {"rpc": tuple(node.url for node in nodes)}
            given["from_"] = nodes[0].chain.first
        return Settings(**QUICK | given | overrides)

    def follow(self, *nodes, **overrides):
        service = Service(self.settings(*nodes, **overrides))
        self.callback(lambda: service.outcome.done() or service.stop())
        return service

    def index(self, *nodes, **overrides):
        """Runs to the first node's head, or to `to`, and raises what the indexer raises."""
        service = self.follow(*nodes, **{"to": nodes[0].chain.head} | overrides)
        service.until(service.outcome.done, "the end of the run")
        service.outcome.result()
        return service

    def fresh_index(self, node, **overrides):
        """Another database, filled from nothing with the node's chain as it is now."""
        store = self.enter_context(self._new_store())
        self.index(node, db=store.dsn, **overrides)
        return store
