"""How fast Bitcoin's block files load, against a plain importer and against PostgreSQL alone."""

import json
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import click
import psycopg
from psycopg.sql import SQL, Identifier

from blockweir.chains.bitcoin.addresses import address_key, key_hash_script
from blockweir.chains.bitcoin.block_file import BlockFile
from blockweir.chains.bitcoin.networks import REGTEST
from blockweir.chains.bitcoin.tables import BLOCK, INPUT, OUTPUT, TRANSACTION, blocks_part
from blockweir.db import ddl, indexes
from blockweir.devnet.bitcoin import BitcoinChain, BlockFiles

from .harness import options
from .harness.postgres import Database, postgres, scalar
from .harness.process import BenchmarkFailed, Command, Usage, timed_run

BLOCKS, PAYMENTS_PER_BLOCK = 505, 2000
FILE_BYTES = 128 * 1024 * 1024
TABLES = blocks_part(REGTEST).tables
LARGEST_FIRST = [INPUT, OUTPUT, TRANSACTION, BLOCK]
BASELINES = {"PostgreSQL alone": "text", "the same, binary": "binary"}
"""The form of COPY in which each gets ready-made rows."""
GOALS = {"python-bitcoinlib": 2.0, "PostgreSQL alone": 0.5}
PUBLISHED = "blkchain publishes 18,957 tx/s before indexes and 11,700 with them, for all of mainnet on other hardware"


@options.command
@options.seed
@options.scale
@options.cache
@click.option(
    "--plain-share",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.25,
    help="Of the blocks, for the plain importer.",
)
def main(seed: int, scale: float, cache: Path, plain_share: float) -> None:
    """Loads a million transactions with their indexes, in each way, and fails if the rows differ.

    Only ratios within one run mean anything, and only on an otherwise idle machine.
    """
    blocks = max(1, round(BLOCKS * scale))
    plain_blocks = max(1, round(blocks * plain_share))
    folder = workload(cache / "workloads" / f"bitcoin-{seed}-{blocks}", seed, blocks)
    truth = json.loads((folder / "truth.json").read_text())
    rates = {}
    with postgres() as server, tempfile.TemporaryDirectory() as dumps:
        click.echo(f"{truth}; {os.cpu_count()} cores shared with PostgreSQL {server.version}")

        def report(name: str, database: Database, seconds: float, note: str = "") -> None:
            rates[name] = (count := counts(database)["btc_tx"]) / seconds
            click.echo(f"{name:<18} {count:>10,} tx {seconds:>7.2f} s {rates[name]:>8,.0f} tx/s  {note}")

        def index(database: Database) -> Usage:
            run = ["run", "--chain", "bitcoin", "--blocks", str(folder), "--to", str(blocks), "--db", database.url]
            return timed_run(Command([sys.executable, "-m", "blockweir.cli", *run]), cache / "logs" / "bitcoin.log")

        # Not timed: the first load also makes the files of the write-ahead log, which later ones use again.
        with server.fresh_database() as database:
            index(database)
            if counts(database) != truth:
                raise BenchmarkFailed(f"blockweir stored {counts(database)}")
            ours = fingerprints(database, plain_blocks)
            for form in BASELINES.values():
                dump(database, Path(dumps), form)
        os.sync()
        with server.fresh_database() as database:
            before, usage = server.cpu_seconds(), index(database)
            cpu = f"CPU {usage.cpu_seconds:.1f} s, and {server.cpu_seconds() - before:.1f} s in the database"
            report("blockweir", database, usage.seconds, f"{cpu}; peak {usage.peak_rss_mb:.0f} MB")
        for name, form in BASELINES.items():
            with server.fresh_database() as database:
                report(name, database, timed(load_dump, database, Path(dumps), form))
        with server.fresh_database() as database:
            report("python-bitcoinlib", database, timed(import_plainly, database, folder, plain_blocks))
            if fingerprints(database, plain_blocks) != ours:
                raise BenchmarkFailed("blockweir's rows differ from the plain importer's")

    our_rate = rates.pop("blockweir")
    for name, rate in rates.items():
        ratio, goal = our_rate / rate, GOALS.get(name)
        verdict = f" (goal {goal:g}x: {'met' if ratio >= goal else 'MISSED'})" if goal else ""
        click.echo(f"blockweir is {ratio:.2f}x as fast as {name}{verdict}")
    click.echo(PUBLISHED)


def workload(folder: Path, seed: int, blocks: int) -> Path:
    if not (folder / "truth.json").exists():
        click.echo(f"Generating {folder}", err=True)
        shutil.rmtree(folder, ignore_errors=True)
        # Elsewhere, because this process must stay small: see `timed_run`.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(generate, folder, seed, blocks).result()
    return folder


def generate(folder: Path, seed: int, blocks: int) -> None:
    chain, files = BitcoinChain(seed), BlockFiles(folder)
    files.add(REGTEST.genesis)
    truth = {"btc_block": blocks + 1, "btc_tx": 1, "btc_input": 1, "btc_output": 1}
    for _ in range(blocks):
        chain.mine(transactions=PAYMENTS_PER_BLOCK)
        block = chain.by_hash.pop(chain.blocks.pop().hash)
        if files.offset > FILE_BYTES:
            files.next_file()
        files.add(block.raw)
        truth["btc_tx"] += len(block.transactions)
        truth["btc_input"] += sum(len(each.spent) for each in block.transactions)
        truth["btc_output"] += sum(len(each.made) for each in block.transactions)
    (folder / "truth.json").write_text(json.dumps(truth))


def counts(database: Database) -> dict[str, int]:
    with database.connect() as db:
        return {each.name: scalar(db, SQL("select count(*) from {}").format(Identifier(each.name))) for each in TABLES}


def fingerprints(database: Database, last: int) -> list[int]:
    query = SQL("select sum(hashtextextended(t::text, 0)) from {} t where height <= {}")
    with database.connect() as db:
        return [scalar(db, query.format(Identifier(table.name), last)) for table in TABLES]


def dump(database: Database, folder: Path, form: str) -> None:
    with database.connect() as db:
        for table in TABLES:
            statement = SQL("copy {} to stdout (format {})").format(Identifier(table.name), form)
            with db.cursor().copy(statement) as copy, (folder / f"{table.name}.{form}").open("wb") as file:
                file.writelines(copy)


def timed(load, database: Database, *arguments) -> float:
    """The same tables and keys as blockweir's, and the same indexes afterwards, built in the same way."""

    def build(statement) -> None:
        with database.connect() as db:
            for setting in indexes.BUILD_SETTINGS.items():
                db.execute("select set_config(%s, %s, false)", setting)
            db.execute(statement)

    started = time.perf_counter()
    with database.connect() as db:
        for table in TABLES:
            ddl.create_table(db, table)
    load(database, *arguments)
    statements = [ddl.create_index("public", table, index) for table in LARGEST_FIRST for index in table.indexes]
    with ThreadPoolExecutor(indexes.BUILDERS) as builders:
        list(builders.map(build, statements))
    return time.perf_counter() - started


def load_dump(database: Database, folder: Path, form: str) -> None:
    """Ready-made rows, straight into the tables, on as many connections as blockweir writes with."""

    def load(name: str) -> None:
        statement = SQL("copy {} from stdin (format {})").format(Identifier(name), form)
        with (
            database.connect() as db,
            db.cursor().copy(statement) as copy,
            (folder / f"{name}.{form}").open("rb") as file,
        ):
            shutil.copyfileobj(file, copy, 1024 * 1024)

    with ThreadPoolExecutor(2) as connections:
        list(connections.map(load, [table.name for table in LARGEST_FIRST]))


def import_plainly(database: Database, folder: Path, last: int) -> None:
    """What one would write first. It relies on the files being in order, and checks nothing."""
    with psycopg.connect(database.url) as db:
        for height, raw in zip(range(last + 1), blocks_in(folder), strict=False):
            for table, rows in zip(TABLES, plain_rows(height, raw), strict=True):
                with db.cursor().copy(SQL("copy {} from stdin").format(Identifier(table.name))) as copy:
                    for row in rows:
                        copy.write_row(row)


def blocks_in(folder: Path):
    for path in sorted(folder.glob("blk*.dat")):
        with BlockFile(path, (folder / "xor.dat").read_bytes()) as file:
            offset = 0
            while raw := file.block_at(offset):
                offset += 8 + len(raw)
                yield raw


def plain_rows(height: int, raw: bytes) -> list[list[tuple]]:
    from bitcoin.core import CBlock, b2lx

    block, txs, inputs, outputs = CBlock.deserialize(raw), [], [], []
    for position, tx in enumerate(block.vtx):
        sizes = len(tx.serialize()), len(tx.serialize({"include_witness": False}))
        # The library has worked out the txids already, as the leaves of the block's tree.
        txid = block.vMerkleTree[position]
        txs.append((height, height * 100_000 + position, tx.nVersion, tx.nLockTime, position, *sizes, txid))
        stacks = [each.serialize() if each.scriptWitness.stack else None for each in tx.wit.vtxinwit]
        for n, each in enumerate(tx.vin):
            source = (each.prevout.n, each.prevout.hash) if position else (-1, None)
            inputs.append(
                (height, position, n, each.nSequence, *source, bytes(each.scriptSig), stacks[n] if stacks else None)
            )
        for n, each in enumerate(tx.vout):
            alias = key_hash_script(script := bytes(each.scriptPubKey))
            key = None if script[:1] in b"\x6a" else int.from_bytes(address_key(alias or script), signed=True)
            outputs.append((height, position, n, each.nValue, key, alias, script))
    hash_, parent = block.GetHash(), block.hashPrevBlock
    header = (
        height, b2lx(hash_), b2lx(parent), datetime.fromtimestamp(block.nTime, UTC).replace(tzinfo=None),
        2 * (height + 1), block.nVersion, block.nBits, block.nNonce,
        len(raw), len(raw) - sum(row[5] - row[6] for row in txs), len(txs), hash_, parent, block.hashMerkleRoot,
    )  # fmt: skip
    return [[header], txs, inputs, outputs]


if __name__ == "__main__":
    main()
