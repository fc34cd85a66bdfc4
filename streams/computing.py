"""Threads with a batch to work through take turns, each running to its end.

They share one core anyway. Left to the interpreter lock they would all queue for it, ahead of the threads that only
have a word to say to PostgreSQL or a node, and those two would stand idle.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Turns only save time, so nobody waits long for one that a slow extractor holds.
PATIENCE_SECONDS = 1.0

_turn = threading.RLock()


@contextmanager
def computing() -> Iterator[None]:
    """Round work that never waits for anything."""
    ours = _turn.acquire(timeout=PATIENCE_SECONDS)
    try:
        yield
    finally:
        if ours:
            _turn.release()
