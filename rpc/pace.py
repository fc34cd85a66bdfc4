"""Learns a provider's rate limit from its refusals, and spaces requests to stay just under it.

The limit lies below the rate that was refused, and at or above what was served since the refusal before: at it if the
provider saves up unused allowance, and above it if it does not. So each refusal halves the distance between the two.

Most providers count the calls in a batch and some count requests. Small batches cannot tell them apart, so now and then
whole batches are tried, at fewer requests a second than were just served. Only one that counts calls refuses those.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

# Limits are nearly always stated by the second, so no shorter stretch is measured.
WINDOW_SECONDS = 1.0
# The most and the least of the rate that a refusal leaves. Idle time lowers the measure, but not the limit.
MILDEST_CUT, DEEPEST_CUT = 0.92, 0.2
# After a refusal. Unlike a pause it is not made up for, so the next requests do not arrive together.
REST_SECONDS = 0.15
# Where calls are counted, a request takes this much of the allowance: it always fits, and a refusal costs little.
SLICE_SECONDS = 0.04
# A thread that wakes late may make up this much time.
SLACK_SECONDS = 0.1
# Per second. Slower than this, pauses do the rest.
MIN_RATE = 1.0
# Per second. A refusal in a quiet second says little, so the first guess is no lower than the smallest free plans.
MIN_FIRST_GUESS = 5.0
# One refusal after so few requests in a second, and none for so long, may be a stray: it earns a pause, not a limit.
QUIET_REQUESTS, STRAY_SECONDS = 10, 10.0
# In busy time: a guessed rate doubles in the first, and one that was cut is back at the refused rate in the second.
GUESSED_SECONDS, RETURN_SECONDS = 3.0, 10.0
# On top of that it grows with the cube of busy time over this, so that a limit that was lifted is soon forgotten.
REGROWTH_SECONDS = 25.0
# Shares of the requests a second that were served: where a trial starts, and below which a refusal ends it.
TRIAL_SHARE, FAILED_SHARE = 0.6, 0.8
# A trial that fails costs up to a second of the allowance.
CUTS_BETWEEN_TRIALS = 12


@dataclass(eq=False, slots=True)
class Ticket:
    """Leave to send one request."""

    sent: float
    calls: int
    refused: int = 0


class _Trial(NamedTuple):
    """What held, each second, before whole batches were sent, or since they proved better."""

    requests: float
    calls: float


class RateLimit:
    """Has no clock and no lock of its own."""

    def __init__(self) -> None:
        self.ready_at = 0.0
        self._base: float | None = None
        self._doubling = GUESSED_SECONDS
        self._busy_seconds = 0.0
        self._trial: _Trial | None = None
        self._cuts_until_trial = 0
        self._held_back = False
        self._recent: deque[Ticket] = deque()
        self._last_refusal = self._cut_at = self._since = -math.inf
        self._requests = self._calls = 0
        self._burst: list[Ticket] = []

    @property
    def counts_calls(self) -> bool:
        return self._trial is None

    @property
    def rate(self) -> float | None:
        """Calls or requests a second; None until the first refusal."""
        if self._base is None:
            return None
        return self._base * (2 ** (self._busy_seconds / self._doubling) + (self._busy_seconds / REGROWTH_SECONDS) ** 3)

    def restore(self, rate: float, counts_calls: bool, now: float) -> None:
        self._base, self._since = max(rate, MIN_RATE), now
        self._trial = None if counts_calls else _Trial(rate, rate)

    def allow(self, wanted: int) -> int:
        rate = self.rate
        allowed = min(wanted, max(1, int(rate * SLICE_SECONDS))) if rate and self.counts_calls else wanted
        self._held_back |= allowed < wanted
        return allowed

    def seconds_for(self, requests: int, calls: int) -> float:
        rate = self.rate
        return (calls if self.counts_calls else requests) / rate if rate else 0.0

    def take(self, calls: int, now: float) -> Ticket:
        seconds = self.seconds_for(1, calls)
        self.ready_at = max(self.ready_at, now - SLACK_SECONDS) + seconds
        self._busy_seconds += seconds
        self._requests += 1
        self._calls += calls
        self._recent.append(ticket := Ticket(now, calls))
        while self._recent[0].sent < now - WINDOW_SECONDS:
            self._recent.popleft()
        return ticket

    def refuse(self, ticket: Ticket, calls: int, now: float) -> None:
        """The provider refused this many of the ticket's calls."""
        ticket.refused = calls
        if ticket.sent > self._since:
            self._calls -= calls
            self._requests -= calls == ticket.calls
        if ticket.sent <= self._cut_at:
            # It was on its way when the rate was cut, so it is no news, but a guess had counted it as served.
            if ticket in self._burst:
                self._guess()
            return
        rate, previous, self._last_refusal = self.rate, self._last_refusal, now
        burst = [recent for recent in self._recent if recent.sent >= ticket.sent - WINDOW_SECONDS] or [ticket]
        if rate is None and now - previous > STRAY_SECONDS and len(burst) <= QUIET_REQUESTS and calls == ticket.calls:
            return
        # Only a provider that counts calls serves part of a batch.
        if self._trial and rate and (rate < self._trial.requests * FAILED_SHARE or calls < ticket.calls):
            self._end_trial(self._trial, now)
        elif rate is None or (self._busy_seconds < (now - self._cut_at) / 10 and self._was_idle(burst)):
            self._burst, self._since, self._requests, self._calls = burst, now, 0, 0
            self._guess()
            self.ready_at = now + WINDOW_SECONDS
        else:
            self._burst = []
            self._cut(rate, now)
        self._cut_at, self._busy_seconds = now, 0.0

    def _was_idle(self, burst: list[Ticket]) -> bool:
        return self.seconds_for(len(burst), sum(ticket.calls for ticket in burst)) < WINDOW_SECONDS / 2

    def _guess(self) -> None:
        """With no earlier refusal to measure from, the burst that was served stands for a second's allowance."""
        calls = sum(ticket.calls - ticket.refused for ticket in self._burst)
        requests = sum(ticket.refused < ticket.calls for ticket in self._burst)
        served = max(calls, min(ticket.calls for ticket in self._burst) / 2) if self.counts_calls else requests
        self._base, self._doubling = max(served / WINDOW_SECONDS, MIN_FIRST_GUESS), GUESSED_SECONDS

    def _cut(self, rate: float, now: float) -> None:
        seconds = now - self._since
        if seconds < WINDOW_SECONDS:
            # Too short to measure: it counts towards the next stretch.
            self._base, self.ready_at = max(rate * MILDEST_CUT, MIN_RATE), self._since + WINDOW_SECONDS
            return
        requests, calls = max(self._requests, 1) / seconds, self._calls / seconds
        if calls <= 0:
            # Nothing was served. Perhaps no batch this large ever will be.
            self._begin(rate / 2, GUESSED_SECONDS, now)
            return
        if self._trial and calls > 2 * self._trial.calls:
            # The trial has paid off, and a later one of these cuts must not be taken for its failure.
            self._trial = _Trial(requests, calls)
        share = max(DEEPEST_CUT, min(math.sqrt((calls if self.counts_calls else requests) / rate), MILDEST_CUT))
        self._begin(rate * share, RETURN_SECONDS / -math.log2(share), now)
        self._cuts_until_trial -= 1
        # Single calls prove nothing either way, and only the bolder guess is set right by a refusal.
        if self.counts_calls and (self._held_back or calls == requests) and self._cuts_until_trial <= 0:
            self._trial = _Trial(requests, rate * share)
            self._begin(requests * TRIAL_SHARE, GUESSED_SECONDS, now)
            # A window that is spent would refuse any request. At our rate, this much of it can be left.
            self.ready_at += WINDOW_SECONDS * max(0.0, 1 - calls / rate)
        self._held_back = False

    def _end_trial(self, trial: _Trial, now: float) -> None:
        self._trial, self._burst, self._cuts_until_trial = None, [], CUTS_BETWEEN_TRIALS
        self._begin(trial.calls, REGROWTH_SECONDS, now)

    def _begin(self, rate: float, doubling: float, now: float) -> None:
        """A new stretch to measure. `doubling` is the busy time in which the rate is to double."""
        self._base, self._doubling, self.ready_at = max(rate, MIN_RATE), doubling, now + REST_SECONDS
        self._since, self._requests, self._calls = now, 0, 0
