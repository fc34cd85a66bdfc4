"""All that one node is known to tolerate: calls in a request, requests at once, and calls a second."""

import math
from collections import defaultdict

from .ceiling import Ceiling
from .pace import RateLimit, Ticket
from .troubles import Complaint, Trouble, stated_batch_limit

# Starting low keeps a rate-limited provider from refusing a hundred first requests together.
FIRST_CONCURRENCY = 6
MAX_CONCURRENCY = 256
# Slots gained with each answer until the node first says that it is busy: half as many again with each round trip.
OPENING_GROWTH = 0.5
# After that, a slot is gained in this many round trips.
ROUND_TRIPS_PER_SLOT = 8
# A limit on calls is a setting, which seldom changes. A limit on bytes or time depends on the blocks at hand.
BATCH_PATIENCE_SECONDS = 60.0
REPLY_PATIENCE_SECONDS = 1.0
# The first and the longest pause in seconds, when the node names none. It doubles until something is served.
PAUSE_SECONDS = {Trouble.BUSY: (0.02, 5.0), Trouble.RATE: (0.15, 10.0), Trouble.QUOTA: (1.0, 60.0)}
# A mistaken Retry-After must not stop us for a day.
MAX_STATED_PAUSE_SECONDS = 900.0


class Limits:
    """Has no clock and no lock of its own: the gate supplies both."""

    def __init__(self, max_requests_per_second: float | None = None) -> None:
        self.batch = Ceiling(BATCH_PATIENCE_SECONDS)
        self.by_method: defaultdict[str, Ceiling] = defaultdict(lambda: Ceiling(REPLY_PATIENCE_SECONDS))
        self.pace = RateLimit()
        self.concurrency: float = FIRST_CONCURRENCY
        self.crowded_at: float = MAX_CONCURRENCY
        self.in_flight = 0
        self.paused_until = 0.0
        self.stalled = False
        """The quota is spent, or the node has refused everything for so long that the operator should know."""
        self._paused_at = -math.inf
        self._pause = 0.0
        self._spacing = 1 / max_requests_per_second if max_requests_per_second else 0.0
        self._spaced_until = 0.0

    def wait(self, now: float) -> float:
        """Seconds until the next request may go; infinite while that depends on another one's end."""
        if self.in_flight >= int(self.concurrency):
            return math.inf
        return max(self.paused_until, self.pace.ready_at, self._spaced_until) - now

    def backlog_seconds(self, requests: int, calls: int, now: float) -> float:
        return max(self.paused_until - now, 0) + max(self.pace.seconds_for(requests, calls), requests * self._spacing)

    def take(self, method: str, wanted: int, now: float) -> Ticket:
        self.in_flight += 1
        self._spaced_until = now + self._spacing
        calls = self.batch.allow(self.by_method[method].allow(self.pace.allow(wanted), now), now)
        return self.pace.take(calls, now)

    def served(self, method: str, ticket: Ticket) -> None:
        self.batch.served(ticket.calls)
        self.by_method[method].served(ticket.calls)
        if ticket.sent > self._paused_at:
            self._pause, self.stalled = 0.0, False
        if self.in_flight >= self.concurrency / 2:  # Slots that are not used prove nothing.
            opening = self.concurrency < self.crowded_at
            self.concurrency += OPENING_GROWTH if opening else 1 / (ROUND_TRIPS_PER_SLOT * self.concurrency)
            self.concurrency = min(self.concurrency, MAX_CONCURRENCY)

    def shrink(self, method: str, ticket: Ticket, served: int, complaint: Complaint, now: float) -> None:
        if complaint.trouble is Trouble.BATCH_LIMIT:
            stated = stated_batch_limit(complaint.words)
            self.batch.lower(stated if stated and stated < ticket.calls else ticket.calls // 2, now)
        elif complaint.trouble is Trouble.DEADLINE:
            # Each try costs a whole deadline, so halving would take too long.
            self.by_method[method].lower(ticket.calls // 8, now)
        else:
            self.by_method[method].lower(served or ticket.calls // 2, now)

    def slow_down(self, ticket: Ticket, served: int, trouble: Trouble, stated: float | None, now: float) -> None:
        if trouble is Trouble.RATE:
            self.pace.refuse(ticket, ticket.calls - served, now)
        if stated:
            self.paused_until = max(self.paused_until, now + min(stated, MAX_STATED_PAUSE_SECONDS))
        if ticket.sent <= self._paused_at:
            return  # The requests that were on their way together count as one refusal.
        first, longest = PAUSE_SECONDS[trouble]
        self._pause = first if served else max(first, min(2 * self._pause, longest))
        self._paused_at = now
        self.stalled |= trouble is Trouble.QUOTA or max(self._pause, stated or 0) >= longest
        if not stated:
            self.paused_until = max(self.paused_until, now + self._pause)
        if trouble is Trouble.BUSY:
            self.concurrency = self.crowded_at = max(1, min(self.concurrency, self.in_flight) // 2)
        elif trouble is Trouble.QUOTA:
            self.concurrency = 1  # One request is enough to see whether the quota is back.
