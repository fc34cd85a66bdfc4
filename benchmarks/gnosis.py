"""What an empty block and a transaction cost, on a chain with Gnosis's calldata and long runs of empty blocks."""

import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from blockweir.devnet.evm import FIRST_BLOCK, EvmChain, EvmNode
from blockweir.devnet.evm.generator import Generator
from blockweir.devnet.evm.world import Action, World

from .harness import options
from .harness.contender import Blockweir, count
from .harness.node import NodeProcess
from .harness.postgres import Postgres, postgres, scalar
from .harness.process import BenchmarkFailed, Command, timed_run

# From 1,186 transactions in 89 real blocks between 9,353,325 and 47,538,833: mean bytes of calldata, and the
# percentage of transactions, in bands by size. The smallest quarter is left to the generator's plain payments.
CALLDATA_BYTES = {311: 25, 644: 25, 1503: 15, 7161: 5, 24181: 4, 78785: 1}
TRANSACTIONS_PER_BUSY_BLOCK = 13.3
# With these, PostgreSQL compresses long calldata to about half, as it does the real.
RANDOM_BYTES_PER_WORD = 13

RUN_BLOCKS = 500
"""Busy and empty runs of this length take turns."""
MIXED_BLOCKS = 6_000
EMPTY_BLOCKS = 60_000

TABLE_BYTES = """select sum(pg_total_relation_size(quote_ident(name))) from (
    select name from blockweir_table union all select unnest(tables) from blockweir_projection) stored"""


class GnosisWorld(World):
    def act(self, sender: str) -> Action:
        action = super().act(sender)
        if action.input == "0x":
            return action
        (size,) = self.random.choices(list(CALLDATA_BYTES), list(CALLDATA_BYTES.values()))
        words = round((size - len(action.input) / 2) / 32)
        padding = "".join(self.random.randbytes(RANDOM_BYTES_PER_WORD).hex().zfill(64) for _ in range(words))
        return action._replace(input=action.input + padding)


def gnosis_like(seed: int, mixed: int, empty: int) -> EvmChain:
    generator = Generator("sparse", seed)
    generator.world = world = GnosisWorld(seed)
    chain = EvmChain(FIRST_BLOCK, generator, {})
    for place in range(mixed):
        busy = place // RUN_BLOCKS % 2 == 0
        chain.mine(
            transactions=1 + round(world.random.expovariate(1 / (TRANSACTIONS_PER_BUSY_BLOCK - 1))) if busy else 0
        )
    chain.mine(empty, transactions=0)
    return chain


def true_rows(node: EvmNode) -> dict[str, int]:
    return node.chain.truth().rows


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    database_cpu_seconds: float
    calls: float
    downloaded: float
    disk: float

    def each(self, number: int, *, less: list[tuple[Cost, int]]) -> Cost:
        """The cost of one of `number`, once so many of each other cost are taken off."""
        rest = (mine - sum(other[at] * times for other, times in less) for at, mine in enumerate(self))
        return Cost(*(value / number for value in rest))

    def __str__(self) -> str:
        times = "".join(f"{seconds * 1e6:>10,.0f}" for seconds in self[:3])
        return f"{times}{self.calls:>8.2f}{self.downloaded:>13,.0f}{self.disk:>9,.0f}"


@options.command
@options.seed
@options.scale
@options.cache
def main(seed: int, scale: float, cache: Path) -> None:
    """Loads one block, then only empty blocks, then a mix, and takes each cost off the next.

    A transaction's cost includes its events, indexes, projections and its share of the calls for receipts.
    """
    Blockweir().install()
    mixed, empty = max(1, round(MIXED_BLOCKS * scale)), max(2, round(EMPTY_BLOCKS * scale))
    with postgres() as server, NodeProcess(partial(gnosis_like, seed, mixed, empty)) as node:
        load = partial(cost_of, server, node, cache / "logs" / "gnosis.log")
        rows = node.call(true_rows) | {"block": mixed}
        start_up, _ = load(FIRST_BLOCK + mixed, 1, {"block": 1})
        block = load(FIRST_BLOCK + mixed, empty, {"block": empty})[0].each(empty, less=[(start_up, 1)])
        transactions = rows["transaction_2"]
        click.echo(f"{empty:,} empty blocks; {mixed:,} blocks, half of them empty, with {transactions:,} transactions")
        click.echo(f"{'Microseconds and bytes':<30}       time   our CPU    DB CPU   calls   downloaded     disk")
        click.echo(f"{'block':<30} {block}")
        for stored in ("selector", "full"):
            whole, calldata = load(FIRST_BLOCK, mixed, rows, stored)
            transaction = whole.each(transactions, less=[(start_up, 1), (block, mixed)])
            click.echo(f"{f'transaction, --input {stored}':<30} {transaction}")
        click.echo(f"Mean calldata: {calldata:,.0f} bytes. Start-up: {start_up.seconds:.1f} s.")


def cost_of(
    server: Postgres, node: NodeProcess, log: Path, first: int, blocks: int, rows: dict[str, int], stored: str = "full"
) -> tuple[Cost, float]:
    """Also gives the mean bytes of the stored calldata."""
    with server.fresh_database() as database:
        arguments = ["--rpc", node.url, "--db", database.url, "--input", stored, "--listen", "127.0.0.1:0"]
        span = ["--from", str(first), "--to", str(first + blocks - 1)]
        before, database_before = node.calls(), server.cpu_seconds()
        usage = timed_run(Command([sys.executable, "-m", "blockweir.cli", "run", *arguments, *span]), log)
        calls, database_cpu = node.calls() - before, server.cpu_seconds() - database_before
        with database.connect() as db:
            if wrong := [table for table, wanted in rows.items() if scalar(db, count(table)) != wanted]:
                raise BenchmarkFailed(f"blockweir stored the wrong number of rows in {', '.join(wrong)}")
            disk = int(scalar(db, TABLE_BYTES))
            calldata = scalar(db, "select coalesce(avg(octet_length(input) / 2 - 1), 0)::float8 from transaction_2")
    answered = sum(number for method, number in calls.items() if method.startswith("eth_"))
    return Cost(usage.seconds, usage.cpu_seconds, database_cpu, answered, calls["bytes"], disk), calldata


if __name__ == "__main__":
    main()
