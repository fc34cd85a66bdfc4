"""Whether every route and page costs the same at ten times the data, on the busiest subject and on a deep page."""

import re
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import click
from flask import Flask

from blockweir.chains.evm.explorer import explorer
from blockweir.db.connection import Database, one
from blockweir.db.dsn import parse_dsn
from blockweir.db.reading.inspector import Inspector
from blockweir.db.reading.pool import ReadPool
from blockweir.web.explorer.site import Site

from .harness import options
from .harness.contender import Blockweir
from .harness.postgres import Postgres, postgres, scalar
from .harness.process import BenchmarkFailed, timed_run
from .harness.workload import Workload
from .queries import GROWTH, MOST_BUFFERS_RATIO

ROWS, REPEATS = 20, 3
ROW = "{:<58} {:>7} {:>7} {:>6} {:>7}"

_BUSIEST = "select {} from {} group by 1 order by count(*) desc, 1 limit 1"
# The first pattern that a route matches says what goes into its path.
SUBJECTS = {
    "block": _BUSIEST.format("block_number", "transaction_2"),
    "internal-transfers$": _BUSIEST.format('"from"', "internal_transfer"),
    "^/api/tokens": _BUSIEST.format("token", "erc20_transfer_2"),
    "^/api/circles": _BUSIEST.format("safe_address", "crc_safe_timeline_2"),
    "balances": _BUSIEST.format("holder", "token_balance"),
    "/transfers$": _BUSIEST.format('"from"', "erc20_transfer_2"),
    "": _BUSIEST.format('"from"', "transaction_2"),
}
# Of one shape in both databases.
TRANSACTION = """select hash from erc20_transfer_2 where hash in (select hash from crc_hub_transfer_2)
                 group by 1 order by abs(count(*) - 3), 1 limit 1"""
FETCHED = """select sum(pg_stat_get_xact_blocks_fetched(oid)) from pg_class
             where relnamespace = 'public'::regnamespace and relkind in ('r', 'i')"""


class Cost(NamedTuple):
    buffers: int
    rows: int
    milliseconds: float


class CountingPool(ReadPool):
    """While `buffers` is a number, adds to it those of our tables and indexes, planning included."""

    buffers: int | None = None

    def read(self, work, **settings):
        def counted(db):
            before = one(db, FETCHED)[0]
            result = work(db)
            self.buffers += int(one(db, FETCHED)[0] - before)
            return result

        return super().read(work if self.buffers is None else counted, **settings)


class Reader:
    def __init__(self, db, pool: CountingPool) -> None:
        self._pool, self._inspector = pool, Inspector(pool, explorer)
        app, site = Flask(__name__, static_folder=None), Site(self._inspector, None, None)
        app.before_request(site.answer)
        self._client = app.test_client()
        self._subjects = {pattern: scalar(db, query) for pattern, query in SUBJECTS.items()}
        middle = scalar(db, "select avg(number)::bigint from block")
        self._fixed = {"hash": scalar(db, TRANSACTION), "number": middle}

    def requests(self, limits: dict[str, int]) -> Iterator[tuple[str, str]]:
        offer = self._inspector.offer
        for query in offer.queries.values():
            if query.ask or (query.name.startswith("table:") and query.name != "table:transaction_2"):
                continue
            route = f"/api{query.route}"
            if not query.key:
                yield route, self._path(route)
                continue
            path, limit = self._path(route), limits.get(route, ROWS)
            yield route, f"{path}?limit={limit}"
            # The last page: it starts where the first one of the opposite order ends.
            opposite = "asc" if query.descending else "desc"
            if cursor := self._client.get(f"{path}?order={opposite}&limit={limit + 1}").json["next"]:
                yield f"{route}, last page", f"{path}?limit={limit}&cursor={cursor}"
        for route in ("/", "/tables", "/table/transaction_2", *(page.route for page in offer.explorer.pages)):
            yield route, self._path(route)
        for name, pattern in (("a Circles account", "^/api/circles"), ("a token", "^/api/tokens")):
            yield f"/address/{{address}}, {name}", f"/address/{self._subjects[pattern]}"
        cursor = self._inspector.page("address_transactions", address=self._subjects[""], order="asc", limit=51).next
        yield (
            "/address/{address}, last page",
            f"/address/{self._subjects['']}?list=address_transactions&cursor={cursor}",
        )
        yield "/search", f"/search?q={self._fixed['hash']}"

    def _path(self, route: str) -> str:
        subject = next(subject for pattern, subject in self._subjects.items() if re.search(pattern, route))
        return route.format(address=subject, block=subject, **self._fixed)

    def cost(self, path: str) -> Cost:
        seconds = []
        for _ in range(REPEATS):
            started = time.perf_counter()
            reply = self._client.get(path)
            seconds.append(time.perf_counter() - started)
        if reply.status_code >= 400 or 'class="problem"' in reply.text:
            raise BenchmarkFailed(f"{path} failed with {reply.status_code}: {reply.text[:300]}")
        # The least of two, since one of them may also read the catalogue again.
        buffers = min(self._buffers(path) for _ in range(2))
        return Cost(buffers, len((reply.json or {}).get("rows", ())), 1000 * statistics.median(seconds))

    def _buffers(self, path: str) -> int:
        self._pool.buffers = 0
        self._client.get(path)
        counted, self._pool.buffers = self._pool.buffers, None
        return counted


@contextmanager
def indexed(workload: Workload, server: Postgres) -> Iterator[Reader]:
    with server.fresh_database() as database:
        with workload.serve() as node:
            command = Blockweir().command(workload, node.url, database)
            command.arguments.extend(["--with", "raw,traces,tokens"])
            timed_run(command, workload.cache / "logs" / "routes.log")
        with database.connect() as db, closing(CountingPool(Database(parse_dsn(database.url)), 60)) as pool:
            db.execute("vacuum analyze")
            yield Reader(db, pool)


@options.command
@options.seed
@options.scale
@options.cache
def main(seed: int, scale: float, cache: Path) -> None:
    """Counts the buffers that PostgreSQL touches, which a busy machine does not change. Times are the large database's.

    A list is asked for 20 rows, or for as many as the small database has.
    """
    sizes = [Workload("dense", seed, scale / share, cache) for share in (GROWTH, 1)]
    with postgres() as server:
        with indexed(sizes[0], server) as reader:
            small = {name: reader.cost(path) for name, path in reader.requests({})}
        limits = {name: cost.rows for name, cost in small.items() if cost.rows}
        with indexed(sizes[1], server) as reader:
            large = {name: reader.cost(path) for name, path in reader.requests(limits)}

    click.echo(ROW.format("buffers, with so many transactions", *(f"{w.transactions:,}" for w in sizes), "ratio", "ms"))
    grown = []
    for name, cost in large.items():
        # A list that fits one page of the small database has no other to compare with.
        before = (small.get(name) or small[name.removesuffix(", last page")]).buffers
        ratio = cost.buffers / max(before, 1)
        click.echo(ROW.format(name, f"{before:,}", f"{cost.buffers:,}", f"{ratio:.2f}", f"{cost.milliseconds:.1f}"))
        grown += [name] * (ratio > MOST_BUFFERS_RATIO)
    if grown:
        raise BenchmarkFailed(f"over {MOST_BUFFERS_RATIO:g} times the buffers: {'; '.join(grown)}")


if __name__ == "__main__":
    main()
