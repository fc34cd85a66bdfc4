"""The queue before one node: requests go lowest height first, as its limits allow."""

import bisect
import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..streams.errors import Cancelled
from ..streams.scope import FetchScope
from .limits import Limits
from .pace import Ticket

# A thread cannot wait on two events, so it looks up this often to see whether it is still wanted.
LOOK_UP_SECONDS = 0.1


class _Waiter(NamedTuple):
    height: int
    arrival: int
    calls: int
    turn: threading.Event


class Gate:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._queue: list[_Waiter] = []
        self._queued_calls = 0
        self._arrivals = itertools.count()

    @contextlib.contextmanager
    def limits(self) -> Iterator[Limits]:
        with self._lock:
            yield self._limits

    def pause_seconds(self) -> float:
        return max(0.0, self._limits.paused_until - time.monotonic())

    def backlog_seconds(self) -> float:
        """About how long a newcomer would wait for pauses and rate limits."""
        with self._lock:
            return self._limits.backlog_seconds(len(self._queue), self._queued_calls, time.monotonic())

    @contextlib.contextmanager
    def admit(self, method: str, wanted: int, scope: FetchScope, reconsider: Callable[[], None]) -> Iterator[Ticket]:
        """Holds a slot for a request of up to `wanted` calls. `reconsider` may raise to end the wait."""
        ticket = self._enter(method, wanted, scope, reconsider)
        try:
            yield ticket
        finally:
            with self._lock:
                self._limits.in_flight -= 1
                self._wake_first()

    def _enter(self, method: str, wanted: int, scope: FetchScope, reconsider: Callable[[], None]) -> Ticket:
        if scope.cancelled.is_set():
            raise Cancelled
        with self._lock:
            if not self._queue and self._limits.wait(now := time.monotonic()) <= 0:
                return self._limits.take(method, wanted, now)
            height = scope.heights[0] if scope.heights and not scope.urgent else -1
            me = _Waiter(height, next(self._arrivals), wanted, threading.Event())
            bisect.insort(self._queue, me)
            self._queued_calls += wanted
        scope.queued.add(scope.heights)
        try:
            while not scope.cancelled.is_set():
                with self._lock:
                    me.turn.clear()
                    now = time.monotonic()
                    wait = self._limits.wait(now) if self._queue[0] is me else LOOK_UP_SECONDS
                    if wait <= 0:
                        return self._limits.take(method, wanted, now)
                if not me.turn.wait(min(wait, LOOK_UP_SECONDS)):
                    reconsider()
            raise Cancelled
        finally:
            scope.queued.discard(scope.heights)
            with self._lock:
                self._queue.remove(me)
                self._queued_calls -= wanted
                self._wake_first()

    def _wake_first(self) -> None:
        if self._queue:
            self._queue[0].turn.set()
