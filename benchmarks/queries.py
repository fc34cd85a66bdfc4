"""Whether reading one account and importing one block cost the same at ten times the data."""

import time
from pathlib import Path
from typing import Any, LiteralString, NamedTuple

import click
import psycopg

from .harness import options
from .harness.contender import Blockweir, measure
from .harness.node import NodeProcess
from .harness.postgres import Database, Postgres, postgres, scalar
from .harness.process import POLL_SECONDS, BenchmarkFailed, timed_run
from .harness.workload import TRAILING_EMPTY_BLOCKS, Workload

GROWTH = 10
MOST_BUFFERS_RATIO = 2.0
HEAD_BLOCKS = 3
ROW = "{:<42} {:>14} {:>9} {:>6}"

READS: dict[str, tuple[LiteralString, LiteralString]] = {
    # The second query picks an account whose answer has the same size in both databases.
    "an account's 10 balances": (
        "select * from cache_crc_balances_by_safe_and_token where safe_address = %(account)s",
        "select holder from crc_balance group by 1 order by abs(count(*) - 10), 1 limit 1",
    ),
    "its 20 trust relations": (
        'select * from cache_crc_current_trust where "user" = %(account)s or can_send_to = %(account)s',
        """select account from crc_latest_trust, unnest(array[truster, trusted]) account
           group by 1 order by abs(count(*) - 21), 1 limit 1""",
    ),
    "the busiest one's latest 50 timeline rows": (
        "select * from crc_safe_timeline_2 where safe_address = %(account)s order by timestamp desc limit 50",
        "select safe_address from crc_safe_timeline_2 group by 1 order by count(*) desc, 1 limit 1",
    ),
}


class Buffers(NamedTuple):
    by_indexes: int
    as_planned: int
    scans: bool = False


@options.command
@options.seed
@options.scale
@options.cache
def main(seed: int, scale: float, cache: Path) -> None:
    """Counts the buffers that PostgreSQL touches, which a busy machine does not change.

    The ratio is the large database's count, under the planner's own choice, to the small one's by way of indexes.
    The small one's own choice is shown in brackets: its accounts fill a few pages, which the planner reads whole.
    """
    sizes = [Workload("dense", seed, size, cache) for size in (scale / GROWTH, scale)]
    with postgres() as server:
        small, large = (count_buffers(workload, server) for workload in sizes)
    click.echo(
        ROW.format("buffers, with so many transactions stored", *(f"{w.transactions:,}" for w in sizes), "ratio")
    )
    ratios = {name: large[name].as_planned / small[name].by_indexes for name in small}
    for name, ratio in ratios.items():
        baseline = f"{small[name].by_indexes:,} ({small[name].as_planned:,})"
        click.echo(ROW.format(name, baseline, f"{large[name].as_planned:,}", f"{ratio:.2f}"))
    if grown := [name for name, ratio in ratios.items() if ratio > MOST_BUFFERS_RATIO]:
        raise BenchmarkFailed(f"over {MOST_BUFFERS_RATIO:g} times the buffers: {'; '.join(grown)}")
    if scanning := [name for name, buffers in large.items() if buffers.scans]:
        raise BenchmarkFailed(f"not from indexes alone: {'; '.join(scanning)}")


def count_buffers(workload: Workload, server: Postgres) -> dict[str, Buffers]:
    with workload.serve() as node, server.fresh_database() as database:
        imported = _import_buffers(workload, node, database)
        measure(Blockweir(), workload, node, server, database)  # Adds nothing, and checks every row.
        with database.connect() as db:
            reads = {name: _read_buffers(db, query, scalar(db, choice)) for name, (query, choice) in READS.items()}
        return reads | {"a block at the head, per 100 transactions": Buffers(imported, imported)}


def _read_buffers(db: psycopg.Connection[Any], query: LiteralString, account: str) -> Buffers:
    def run(may_scan: bool) -> tuple[int, bool]:
        db.execute("select set_config('enable_seqscan', %s, false)", [str(may_scan)])
        # Once before, so that filling the connection's caches does not count.
        db.execute(query, {"account": account})
        explained = db.execute("explain (analyze, buffers, format json) " + query, {"account": account}).fetchall()
        plan = explained[0][0][0]["Plan"]
        return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"], "Seq Scan" in str(plan)

    return Buffers(run(may_scan=False)[0], *run(may_scan=True))


def _import_buffers(workload: Workload, node: NodeProcess, database: Database) -> int:
    def run_to(head: int) -> None:
        node.set(lag=workload.last + TRAILING_EMPTY_BLOCKS - head)
        command = Blockweir().command(workload, node.url, database)
        command.arguments.extend(["--to", str(head)])
        timed_run(command, workload.cache / "logs" / "queries.log")

    loaded = workload.last - HEAD_BLOCKS
    run_to(loaded)
    with database.connect() as db:
        # Now, so that autovacuum has nothing to do while we count.
        db.execute("vacuum analyze")
        before = scalar(db, "select count(*) from transaction_2")
    start = _buffers_so_far(database)
    for head in range(loaded + 1, workload.last + 1):
        run_to(head)
    return round(100 * (_buffers_so_far(database) - start) / (workload.transactions - before))


def _buffers_so_far(database: Database) -> int:
    """Of all our tables and indexes. A connection reports its last counts as it ends."""
    with database.connect() as db:
        while scalar(db, "select count(*) > 1 from pg_stat_activity where datname = current_database()"):
            time.sleep(POLL_SECONDS)
        return int(
            scalar(
                db,
                """select sum(heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0))
                   from pg_statio_user_tables""",
            )
        )


if __name__ == "__main__":
    main()
