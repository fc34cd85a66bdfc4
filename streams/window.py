"""How many batches to fetch at once. More than it takes to hide the node's delay only fill memory and caches."""

import math
import time
from collections.abc import Sized

from .heights import Heights
from .pace import Pace

# A batch makes up to three trips to the node, and one should always be ready to work on.
FEWEST_BATCHES = 4
REVIEW_SECONDS = 0.2
# Our threads take turns on one core. Below this share of it, they are waiting for the node.
BUSY_SHARE = 0.6
# Or for a core that PostgreSQL has taken for a moment. So a dip counts only once it shows in an average this long.
AVERAGE_SECONDS = 2.0
# A node may take far longer over a full batch than over one block, so a window that had to grow stays wide this long.
HOLD_SECONDS = 30.0


class Window:
    """Counts a batch from its emission until it has become rows. Only the source's thread uses it."""

    def __init__(self, most_batches: int, pace: Pace, queued: Sized = ()) -> None:
        self._pace = pace
        self._queued = queued
        self._most = most_batches
        self._size = min(FEWEST_BATCHES, most_batches)
        self._open: set[range] = set()
        self._finished = 0
        self._held_up = False
        self._grown_at = -math.inf
        self._average_share = self._average_rate = self._averaged_seconds = 0.0
        self._reviewed_at, self._cpu_seconds = time.monotonic(), time.process_time()

    def has_room(self) -> bool:
        is_full = len(self._open) >= self._size or self._held_up
        if is_full and time.monotonic() - self._reviewed_at >= REVIEW_SECONDS:
            self._review()
        return len(self._open) < self._size

    def emitted(self, heights: range) -> None:
        self._open.add(heights)

    def finished(self, heights: range) -> None:
        self._finished += 1
        self._open.remove(heights)

    def given_up(self, heights: Heights) -> None:
        self._open = {batch for batch in self._open if batch[0] not in heights}

    def held_up(self) -> None:
        """There was room but no credit, so the process may be idle for want of the database."""
        self._held_up = True

    def _review(self) -> None:
        now, cpu_seconds = time.monotonic(), time.process_time()
        elapsed = now - self._reviewed_at
        share = (cpu_seconds - self._cpu_seconds) / elapsed
        if share >= BUSY_SHARE or not self._held_up:
            self._take_into_averages(share, elapsed)
        if share >= BUSY_SHARE and self._finished:
            # Little's law, with a margin, as the quickest batch was a small one. One more is being decoded.
            needed = 1 + math.ceil(1.5 * self._pace.quickest_seconds * self._average_rate)
            kept = self._size if now - self._grown_at < HOLD_SECONDS else self._size // 2
            self._size = min(max(FEWEST_BATCHES, needed, kept), self._most)
        elif not self._held_up and self._average_share < BUSY_SHARE and not self._is_rationed():
            self._size, self._grown_at = min(2 * self._size, self._most), now
        self._finished, self._held_up, self._reviewed_at, self._cpu_seconds = 0, False, now, cpu_seconds

    def _is_rationed(self) -> bool:
        """More batches would only join the queue for a node, out of reach of an instance that could fetch them."""
        return 2 * len(self._queued) >= self._size

    def _take_into_averages(self, share: float, seconds: float) -> None:
        # One long gap between reviews must not decide: the source itself may have been waiting, for a locked table.
        weight = min(seconds, AVERAGE_SECONDS / 5)
        self._averaged_seconds = min(self._averaged_seconds, AVERAGE_SECONDS) + weight
        self._average_share += (share - self._average_share) * weight / self._averaged_seconds
        self._average_rate += (self._finished / seconds - self._average_rate) * weight / self._averaged_seconds
