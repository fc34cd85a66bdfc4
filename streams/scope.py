"""What one piece of fetching is for, and what it may spend."""

import math
import threading
from dataclasses import dataclass, field

from .errors import BatchTooLarge, Cancelled


@dataclass
class FetchScope:
    """Goes along with every request made for one batch. Only one thread uses it at a time."""

    heights: range = range(0)
    """The blocks concerned, which the chosen node must hold; empty for a question about no block."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    byte_limit: float = math.inf
    urgent: bool = False
    """It is for new blocks, which go ahead of older ones in the queue for a node."""
    queued: set[range] = field(default_factory=set)
    """Holds `heights` while a node's limits keep a request waiting. A pipeline's batches share one."""
    bytes_read: int = 0
    calls: int = 0
    """Calls that a node has answered, for the estimate of a long run."""

    @property
    def bytes_left(self) -> float:
        return self.byte_limit - self.bytes_read

    def spend(self, size: int) -> None:
        self.bytes_read += size
        if self.bytes_read > self.byte_limit:
            raise BatchTooLarge(f"{self}: over {self.byte_limit:,.0f} bytes")

    def sleep(self, seconds: float) -> None:
        if self.cancelled.wait(seconds):
            raise Cancelled

    def __str__(self) -> str:
        if len(self.heights) > 1:
            return f"blocks {self.heights[0]} to {self.heights[-1]}"
        return f"block {self.heights[0]}" if self.heights else "the chain"
