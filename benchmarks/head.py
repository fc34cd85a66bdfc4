"""How quickly a new block reaches websocket clients, and whether /health still answers under load."""

import contextlib
import json
import resource
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import click
from psycopg.sql import SQL, Identifier
from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, Ping, Request, TextMessage

from blockweir.devnet.evm import FIRST_BLOCK, EvmChain, EvmNode

from .harness import options
from .harness.node import NodeProcess
from .harness.postgres import Database, Postgres, postgres, scalar
from .harness.process import BenchmarkFailed, free_port
from .harness.workload import Workload

HISTORY_BLOCKS = 500
PATIENCE_SECONDS = 60
# Lets the indexer finish with one block before the next thing is timed.
PAUSE_SECONDS = 0.05
GROWN_TABLES = {"block": "number", "transaction_2": "block_number", "erc20_transfer_2": "block_number"}


@options.command
@click.option("--blocks", type=click.IntRange(1), default=40, help="New blocks for each median.")
@click.option("--transactions", type=click.IntRange(1), default=10, help="In each new block.")
@click.option("--stored", type=click.IntRange(0), default=1_000_000, help="Transactions in the large database.")
@click.option("--clients", type=click.IntRange(1), default=1000)
@options.seed
@options.scale
@options.cache
def main(blocks: int, transactions: int, stored: int, clients: int, seed: int, scale: float, cache: Path) -> None:
    """Fails if a client misses a block. --scale is for the load during which /health is timed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, clients + 256), hard))
    with postgres() as server:
        with (
            NodeProcess(partial(EvmChain.generated, seed=seed, blocks=HISTORY_BLOCKS)) as node,
            server.fresh_database() as database,
        ):
            measure = partial(head_medians, node, database, transactions)
            small, bare = measure(blocks, 1)
            click.echo(f"newHeads to client: {small:.1f} ms; bare fetch and insert: {bare:.1f} ms")
            verdict("  times the bare one", small / bare, 10)
            crowd, _ = measure(min(blocks, 10), clients)
            click.echo(f"to the last of {clients:,} clients, none of which missed a block: {crowd:.1f} ms")
            held = grow(database, stored)
            large, bare = measure(blocks, 1)
            click.echo(f"with {held:,} transactions stored: {large:.1f} ms; bare: {bare:.1f} ms")
            verdict("  times the first median", large / small, 1.5)
        first, *waits = health_under_load(Workload("dense", seed, scale, cache), server)
    click.echo(f"/health during a load: {len(waits) + 1} answers; the first, which starts the server, {first:.0f} ms")
    verdict("  99th percentile in ms", statistics.quantiles([first, *waits], n=100, method="inclusive")[98], 250)


def verdict(name: str, value: float, goal: float) -> None:
    click.echo(f"{name}: {value:.2f} (goal {goal:g}: {'met' if value <= goal else 'MISSED'})")


def head_medians(node: NodeProcess, database: Database, size: int, blocks: int, clients: int) -> tuple[float, float]:
    """In ms: until every client has a block, and for the bare fetch and insert of the same block."""
    ours, bare = [], []
    with (
        indexer(node, database, "--ws", node.ws_url) as (port, process),
        contextlib.closing(Bare(node, database)) as baseline,
    ):
        wait_until_following(port, process)
        with contextlib.closing(Crowd(port, clients)) as crowd:
            for _ in range(blocks):
                height, hashes, announced_at = node.call(mine, size)
                crowd.wait_for(hashes)
                ours.append(time.monotonic() - announced_at)
                time.sleep(PAUSE_SECONDS)
                bare.append(baseline.seconds_for(height))
                time.sleep(PAUSE_SECONDS)
    return 1000 * statistics.median(ours), 1000 * statistics.median(bare)


def mine(node: EvmNode, size: int) -> tuple[int, list[str], float]:
    # The node cannot push the block while we hold the lock. The clock is the same in every process.
    with node.chain.lock:
        height = node.chain.mine(transactions=size)
        return height, node.chain.transaction_hashes(height, height), time.monotonic()


class Bare:
    """The least that any indexer does: two calls, and one commit of undecoded rows into a table with no index."""

    def __init__(self, node: NodeProcess, database: Database) -> None:
        self._http, self._db = HTTPConnection(urlsplit(node.url).netloc), database.connect()
        self._db.execute("create table if not exists bare (height bigint, transaction text, receipt text)")

    def seconds_for(self, height: int) -> float:
        started = time.monotonic()
        block = self._call("eth_getBlockByNumber", hex(height), True)
        receipts = self._call("eth_getBlockReceipts", block["hash"])
        with self._db.cursor().copy("copy bare from stdin") as copy:
            for transaction, receipt in zip(block["transactions"], receipts, strict=True):
                copy.write_row((height, json.dumps(transaction), json.dumps(receipt["logs"])))
        return time.monotonic() - started

    def _call(self, method: str, *parameters: object):
        call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}).encode()
        self._http.request("POST", "/", call, {"Content-Type": "application/json"})
        return json.loads(self._http.getresponse().read())["result"]

    def close(self) -> None:
        self._http.close()
        self._db.close()


class Crowd:
    """Plain websocket clients, all on this thread."""

    def __init__(self, port: int, count: int) -> None:
        self._selector = selectors.DefaultSelector()
        for _ in range(count):
            link, protocol = socket.create_connection(("127.0.0.1", port)), WSConnection(ConnectionType.CLIENT)
            link.sendall(protocol.send(Request(f"127.0.0.1:{port}", "/")))
            self._selector.register(link, selectors.EVENT_READ, protocol)
        self._count = count
        self.wait_for(None)

    def wait_for(self, hashes: list[str] | None) -> None:
        """Until each has got just these hashes, or with None, has been accepted."""
        served, texts = set(), {}
        while len(served) < self._count:
            ready = self._selector.select(PATIENCE_SECONDS)
            if not ready:
                raise BenchmarkFailed(f"only {len(served)} of {self._count} clients were served")
            for (link, _, _, protocol), _ in ready:
                protocol.receive_data(link.recv(65536) or None)
                for event in protocol.events():
                    if isinstance(event, Ping):
                        link.sendall(protocol.send(event.response()))
                    elif isinstance(event, TextMessage) and not event.message_finished:
                        texts[link] = texts.get(link, "") + event.data
                    elif isinstance(event, AcceptConnection) or (
                        isinstance(event, TextMessage) and json.loads(texts.pop(link, "") + event.data) == hashes
                    ):
                        served.add(link)
                    else:
                        raise BenchmarkFailed(f"a client got {event}")

    def close(self) -> None:
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()
        self._selector.close()


def grow(database: Database, transactions: int) -> int:
    """Copies the stored rows to lower heights under new hashes, since a node with so many would not fit in memory."""
    with database.connect() as db:
        copies = -(-transactions // scalar(db, "select count(*) from transaction_2"))
        span = scalar(db, "select max(number) - min(number) + 1 from block")
        for table, height in GROWN_TABLES.items():
            indexes = db.execute(
                """select indexrelid::regclass::text, pg_get_indexdef(indexrelid) from pg_index
                   where indrelid = %s::regclass and not indisprimary""",
                [table],
            ).fetchall()
            changed = {
                height: SQL("{} - copy * {}").format(Identifier(height), span),
                "hash": SQL("'0x' || encode(sha256((hash || copy)::bytea), 'hex')"),
            }
            empty = db.execute(SQL("select * from {} limit 0").format(Identifier(table)))
            columns = SQL(", ").join(changed.get(column.name, Identifier(column.name)) for column in empty.description)
            for name, _ in indexes:
                db.execute(SQL("drop index {}").format(SQL(name)))
            insert = SQL("insert into {0} select {1} from generate_series({2}, 1, -1) as copy, {0}")
            db.execute(insert.format(Identifier(table), columns, copies))
            for _, definition in indexes:
                db.execute(definition)
        db.execute("vacuum analyze")
        db.execute("checkpoint")
        return scalar(db, "select count(*) from transaction_2")


def health_under_load(workload: Workload, server: Postgres) -> list[float]:
    """In ms, each on a new connection, from the moment that the port opens until the run ends."""
    waits = []
    with (
        workload.serve() as node,
        server.fresh_database() as database,
        indexer(node, database, "--to", str(workload.last)) as (port, process),
    ):
        while process.poll() is None:
            started = time.monotonic()
            with contextlib.suppress(ConnectionError):
                if (answer := get(port, "/health"))[0] == 500:
                    raise BenchmarkFailed(f"/health said {answer}")
                waits.append(1000 * (time.monotonic() - started))
            time.sleep(0.01)
        if process.returncode:
            raise BenchmarkFailed(f"the load exited with {process.returncode}")
    return waits


@contextlib.contextmanager
def indexer(node: NodeProcess, database: Database, *flags: str) -> Generator[tuple[int, subprocess.Popen[bytes]]]:
    port = free_port()
    command = [sys.executable, "-m", "blockweir.cli", "run", "--rpc", node.url, "--db", database.url]
    command += ["--from", str(FIRST_BLOCK), "--listen", str(port), "--log-level", "warning", *flags]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen([*command, "--data-dir", folder]) as process:
        try:
            yield port, process
        finally:
            process.terminate()


def wait_until_following(port: int, process: subprocess.Popen[bytes]) -> None:
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < give_up_at:
        with contextlib.suppress(ConnectionError):
            status = json.loads(get(port, "/status")[1])
            if status["ready"] and status["source"] == "live" and not status["missing"]:
                return
        time.sleep(0.1)
    raise BenchmarkFailed("the indexer did not reach the head")


def get(port: int, path: str) -> tuple[int, bytes]:
    with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()


if __name__ == "__main__":
    main()
