"""Where range jobs run: on processes of this machine, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.connection import Connection, wait

from ..streams.errors import BlockweirError, Misconfigured, Transient
from .runtime import tune_process
from .settings import Settings

DASK_CONNECT_SECONDS = 10

Workers = tuple[Executor, int]
"""An executor, and how many jobs it runs at once."""


def open_executor(settings: Settings) -> AbstractContextManager[Workers]:
    return _dask_cluster(settings.dask) if settings.dask else _process_pool(settings.processes)


@contextmanager
def _process_pool(size: int) -> Iterator[Workers]:
    # A fork would copy locks that other threads hold.
    context = multiprocessing.get_context("spawn")
    far_end, lifeline = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(size, context, initializer=_begin_worker, initargs=(far_end,))
    # Ctrl-C reaches the whole group and is the parent's to handle. The workers inherit this from their first moment.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        with far_end, pool, lifeline:
            yield pool, size
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _begin_worker(lifeline: Connection) -> None:
    """This process ends once the parent's end of the pipe closes, which it does however the parent goes."""
    tune_process()

    def watch() -> None:
        wait([lifeline])
        os._exit(0)

    threading.Thread(target=watch, name="Lifeline", daemon=True).start()


@contextmanager
def _dask_cluster(address: str) -> Iterator[Workers]:
    from distributed import Client

    try:
        client = Client(address, timeout=DASK_CONNECT_SECONDS, set_as_default=False, name="blockweir")
    except ValueError, TypeError:
        raise Misconfigured("--dask is not a scheduler's address: write it as tcp://HOST:PORT") from None
    except OSError:
        raise BlockweirError(f"no Dask scheduler answers at {address}: start it, or correct --dask") from None
    with client:
        # One job to a worker, whatever its threads: a pipeline fills a core by itself.
        if not (size := len(client.nthreads())):  # pyright: ignore[reportArgumentType]
            raise Transient("the Dask cluster has no workers")
        yield client.get_executor(pure=False), size
