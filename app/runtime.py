"""Sets the interpreter and the allocator for a process of ours, whose threads pass large buffers to each other."""

import ctypes
import gc
import sys
import threading
import time
from collections.abc import Callable

from ..streams.pace import MIB

# Imports and batches leave few cycles, and at the default of 700 the collector takes a tenth of their time looking.
ALLOCATIONS_PER_COLLECTION = 500_000
# Each step of an exchange with PostgreSQL waits this long for the thread that is computing. The default is 5 ms.
SWITCH_SECONDS = 0.0005

# glibc's mallopt. By default it gives each thread a heap that keeps its largest reply, and returns a batch's buffers to
# the kernel only to fault them in again for the next.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_MALLOC_OPTIONS = {_ARENA_MAX: 1, _MMAP_THRESHOLD: 32 * MIB, _TRIM_THRESHOLD: 64 * MIB}
# Buffers of all sizes leave holes in the heap, which would stay ours for good. Refilling them this seldom costs little.
TRIM_SECONDS = 3.0


def tune_process() -> None:
    """Call it before any thread starts."""
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    sys.setswitchinterval(SWITCH_SECONDS)
    # Only glibc has it.
    if hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        for option, value in _MALLOC_OPTIONS.items():
            libc.mallopt(option, value)
        threading.Thread(target=_keep_trimming, args=(libc.malloc_trim,), name="HeapTrimmer", daemon=True).start()


def _keep_trimming(trim: Callable[[ctypes.c_size_t], int]) -> None:
    while True:
        time.sleep(TRIM_SECONDS)
        trim(ctypes.c_size_t(0))
