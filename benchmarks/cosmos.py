"""How fast blockweir loads a Cosmos chain, beside a plain loop and beside PostgreSQL alone."""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import msgspec
import psycopg
import requests
from psycopg.sql import SQL, Identifier, Placeholder

from blockweir.chains.cosmos import addresses, checks
from blockweir.chains.cosmos.decoding import decode_block
from blockweir.chains.cosmos.model import Block, Results, WholeBlock
from blockweir.chains.cosmos.tables import GENESIS_VALIDATOR, blocks_part
from blockweir.db import ddl
from blockweir.devnet.cosmos import CosmosChain, CosmosNode
from blockweir.streams.part import Extractor

from .harness import options
from .harness.node import NodeProcess
from .harness.postgres import postgres, scalar
from .harness.process import BenchmarkFailed, Command, timed_run

BLOCKS, TRANSACTIONS_PER_BLOCK, VALIDATORS, ACCOUNTS = 2000, 20, 100, 10_000
BLOCKS_PER_COMMIT = 100
GOAL = 2.0

EXTRACTORS = [
    *(each for each in blocks_part({}).extractors if each.table is not GENESIS_VALIDATOR),
    Extractor(addresses.ADDRESS_REFERENCE, addresses.reference_rows),
]
TABLES = [each.table for each in EXTRACTORS]


@options.command
@click.option("-l", "--latency", type=click.IntRange(0), default=0, help="In ms.")
@click.option("--node-version", default="0.38.17", help="Before 0.37, events are in base64.")
@options.seed
@options.scale
@options.cache
@click.option("--plain", nargs=3, hidden=True)
def main(latency: int, node_version: str, seed: int, scale: float, cache: Path, plain) -> None:
    """Times each from process start to exit on a fresh database, and fails unless their rows are equal."""
    if plain:
        return plain_loop(*plain)
    blocks = max(4, round(BLOCKS * scale))
    make_node = partial(CosmosNode, version=node_version, latency=latency / 1000)
    with postgres() as server, NodeProcess(partial(make_chain, seed, blocks), make_node) as node:
        node.call(spell_all_results)

        def run(name, database, last):
            ours = ["blockweir.cli", "run", "--chain", "cosmos", "--rpc", node.url, "--db", database.url]
            ours += ["--listen", "127.0.0.1:0", "--to", str(last)]
            loop = ["benchmarks.cosmos", "--plain", node.url, database.url, str(last)]
            before = server.cpu_seconds()
            command = Command([sys.executable, "-m", *(loop if name == "plain loop" else ours)])
            usage = timed_run(command, cache / "logs" / f"cosmos {name}.log")
            click.echo(
                f"{name:<22} {usage.seconds:6.2f} s {last * TRANSACTIONS_PER_BLOCK / usage.seconds:7,.0f} tx/s "
                f"{usage.peak_rss_mb:5.0f} MB   CPU {usage.cpu_seconds:.1f} s, "
                f"db CPU {server.cpu_seconds() - before:.1f} s"
            )
            return usage.seconds, digests(database)

        click.echo(f"{blocks:,} blocks of {TRANSACTIONS_PER_BLOCK} transactions, CometBFT {node_version}, {latency} ms")
        with server.fresh_database() as database:
            plain_seconds, plain_rows = run("plain loop", database, blocks)
        with server.fresh_database() as database:
            run("blockweir, first half", database, blocks // 2)
        with server.fresh_database() as database:
            seconds, rows = run("blockweir", database, blocks)
            floor = postgresql_alone(database)
    if rows != plain_rows:
        raise BenchmarkFailed(f"the rows differ: {rows} against the plain loop's {plain_rows}")
    ratio = plain_seconds / seconds
    click.echo(f"{sum(count for count, _ in rows):,} rows, equal in both")
    click.echo(
        f"blockweir is {ratio:.2f}x as fast as the plain loop (goal {GOAL:g}x: {'met' if ratio >= GOAL else 'MISSED'})"
    )
    click.echo(f"PostgreSQL alone takes {floor:.2f} s: blockweir reaches {floor / seconds:.0%} of that")
    return None


def make_chain(seed, blocks):
    chain = CosmosChain(seed=seed, validators=VALIDATORS, accounts=ACCOUNTS)
    chain.mine(blocks, transactions=TRANSACTIONS_PER_BLOCK)
    return chain


def spell_all_results(node):
    """Or the first contender would pay for it."""
    for height in range(1, node.chain.head + 1):
        node.chain.block_at(height).results(node.release)


def plain_loop(url, dsn, last):
    """Download, decode and insert, a block at a time. It has our decoders, tables and indexes, and no checks."""
    session = requests.Session()

    def call(method, **params):
        reply = session.post(url, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        return json.loads(reply.content)["result"]

    in_base64 = call("status")["node_info"]["version"] < "0.37"
    with psycopg.connect(dsn) as db:
        create_tables(db)
        create_indexes(db, "public")
        for height in range(1, int(last) + 1):
            block = msgspec.convert(call("block", height=str(height)), Block)
            results = msgspec.convert(call("block_results", height=str(height)), Results)
            checks.make_plain(results, in_base64=in_base64)
            decoded = [decode_block(WholeBlock(block, results, "cosmos"))]
            for each in EXTRACTORS:
                values = SQL(", ").join(Placeholder() * len(each.table.columns))
                insert = SQL("insert into {} values ({})").format(Identifier(each.table.name), values)
                db.cursor().executemany(insert, each.extract(decoded))
            if height % BLOCKS_PER_COMMIT == 0:
                db.commit()


def postgresql_alone(database):
    """One connection that copies finished rows straight into the tables, and then builds their indexes."""
    with database.connect() as db, tempfile.TemporaryDirectory() as folder:
        files = [(Identifier(table.name), Path(folder, table.name)) for table in TABLES]
        for name, path in files:
            with path.open("wb") as file, db.cursor().copy(SQL("copy {} to stdout").format(name)) as copy:
                file.writelines(copy)
        db.execute("create schema alone; set search_path = alone")
        db.execute("checkpoint")
        started = time.perf_counter()
        create_tables(db)
        for name, path in files:
            with path.open("rb") as file, db.cursor().copy(SQL("copy {} from stdin").format(name)) as copy:
                for piece in iter(partial(file.read, 2**20), b""):
                    copy.write(piece)
        create_indexes(db, "alone")
        return time.perf_counter() - started


def create_tables(db):
    for table in TABLES:
        ddl.create_table(db, table)


def create_indexes(db, schema):
    for table in TABLES:
        for index in table.indexes:
            db.execute(ddl.create_index(schema, table, index))


def digests(database):
    query = SQL("select array[count(*), sum(hashtext(t::text))] from {} t")
    with database.connect() as db:
        return [scalar(db, query.format(Identifier(table.name))) for table in TABLES]


if __name__ == "__main__":
    main()
