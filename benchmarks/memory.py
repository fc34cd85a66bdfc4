"""Whether blockweir's memory depends on the length of the chain or on the pace of the database."""

import contextlib
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import click
import psycopg

from blockweir.devnet.evm.generator import Shape

from .harness import options
from .harness.contender import Blockweir, count, measure
from .harness.node import NodeProcess
from .harness.postgres import Database, Postgres, postgres, scalar
from .harness.process import POLL_SECONDS, BenchmarkFailed
from .harness.workload import BLOCKS, Workload

LIMIT_MB = 300
GROWTH_LIMIT = 0.15
LONGER = 5
# Early, so that most of the chain is still there to pile up in memory.
SHARE_STORED_BEFORE_BLOCKING = 0.1


@options.command
@click.option("-w", "--workload", "shapes", type=click.Choice(list(BLOCKS)), multiple=True, default=["sparse"])
@click.option("--blocked-seconds", type=click.FloatRange(0, min_open=True), default=15.0)
@options.seed
@options.scale
@options.cache
def main(shapes: list[Shape], blocked_seconds: float, seed: int, scale: float, cache: Path) -> None:
    """Measures peak RSS on a workload, while the database is blocked, and on one five times as long.

    Fails if a row count is wrong or a goal is missed. The node holds the long workload in memory: about 5 GB.
    """
    Blockweir().install()
    with postgres() as server:
        verdicts = [compare(Workload(shape, seed, scale, cache), server, blocked_seconds) for shape in shapes]
    if not all(verdicts):
        raise BenchmarkFailed(f"the goal is at most {LIMIT_MB} MB, and {GROWTH_LIMIT:.0%} above the normal run")


def compare(workload: Workload, server: Postgres, blocked_seconds: float) -> bool:
    longer = replace(workload, scale=workload.scale * LONGER)
    with workload.serve() as node:
        normal = peak_mb(workload, node, server)
        peaks = {
            "normal": normal,
            f"blocked for {blocked_seconds:g} s": peak_mb(workload, node, server, blocked_seconds),
        }
    with longer.serve() as node:
        peaks[f"{LONGER} times as long"] = peak_mb(longer, node, server)

    allowed = min(LIMIT_MB, normal * (1 + GROWTH_LIMIT))
    click.echo(f"Peak RSS on {workload}")
    for case, peak in peaks.items():
        click.echo(f"{case:<20} {peak:>5.0f} MB {peak / normal - 1:>+7.1%}  {'met' if peak <= allowed else 'MISSED'}")
    return max(peaks.values()) <= allowed


def peak_mb(workload: Workload, node: NodeProcess, server: Postgres, blocked_seconds: float = 0) -> float:
    with (
        server.fresh_database() as database,
        blocked(database, workload.blocks, blocked_seconds) if blocked_seconds else contextlib.nullcontext(),
    ):
        return measure(Blockweir(), workload, node, server, database).usage.peak_rss_mb


@contextlib.contextmanager
def blocked(database: Database, blocks: int, seconds: float) -> Generator[None]:
    """Holds a lock on the table `block` for a while, once a load into it is under way."""
    ended = threading.Event()

    def hold() -> bool:
        with database.connect() as connection:
            while not ended.wait(POLL_SECONDS):
                with contextlib.suppress(psycopg.errors.UndefinedTable):
                    if scalar(connection, count("block")) >= blocks * SHARE_STORED_BEFORE_BLOCKING:
                        break
            else:
                return False
            with connection.transaction():
                connection.execute("lock table block in access exclusive mode")
                return scalar(connection, count("block")) < blocks and not ended.wait(seconds)

    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(hold)
        try:
            yield
        finally:
            ended.set()
    if not held.result():
        raise BenchmarkFailed("the load ended before the database could be blocked: raise --scale")


if __name__ == "__main__":
    main()
