"""What each optional part adds to a load."""

from pathlib import Path

import click
from psycopg.sql import SQL

from blockweir.devnet.evm import EvmNode
from blockweir.devnet.evm.generator import Shape
from blockweir.devnet.evm.traces import call_traces

from .harness import options
from .harness.contender import Blockweir, Checks, Result, count, fingerprint, measure
from .harness.postgres import Database, postgres, scalar
from .harness.process import Command
from .harness.workload import BLOCKS, Expected, Workload

PARTS = ("erc20-transfers", "circles", "raw", "traces", "tokens")
ROW = "{:<16} {:>8} {:>8} {:>9} {:>8} {:>7} {:>9} {:>8} {:>9}"


class WithParts(Blockweir):
    def __init__(self, name: str, parts: tuple[str, ...]) -> None:
        self.name, self.parts = name, parts

    def command(self, workload: Workload, rpc_url: str, database: Database) -> Command:
        switches = [f"--with={part}" for part in self.parts] + ["--without=circles"] * ("circles" not in self.parts)
        return Command([*super().command(workload, rpc_url, database).arguments, *switches])

    def checks(self, expected: Expected) -> Checks:
        transactions = expected.rows["transaction_2"]
        known = SQL("{} where balance is not null").format(fingerprint("token_balance", "holder", "token", "balance"))
        by_part: dict[str, Checks] = {
            "erc20-transfers": [(count("erc20_transfer_2"), expected.rows["erc20_transfer_2"])],
            "circles": super().checks(expected),
            "raw": [(count("raw_transaction"), transactions)],
            "traces": [
                (SQL("{} where trace_index = 0").format(count("call_trace")), transactions),
                (count("internal_transfer"), expected.rows["gnosis_safe_eth_transfer_2"]),
            ],
            "tokens": [(known, expected.balances), (SQL("{} where name is null").format(count("token")), 0)],
        }
        return [(count("transaction_2"), transactions), *(check for part in self.parts for check in by_part[part])]


@options.command
@click.option("-w", "--workload", "shape", type=click.Choice(list(BLOCKS)), default="dense")
@click.option("-p", "--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@options.seed
@options.scale
@options.cache
def main(shape: Shape, parts: tuple[str, ...], seed: int, scale: float, cache: Path) -> None:
    """Loads blocks and transactions alone, then with each part, then with all, and fails if the rows are wrong."""
    contenders = [WithParts("none", ()), *(WithParts(part, (part,)) for part in parts)]
    contenders += [WithParts("all", parts)] * (len(parts) > 1)
    workload = Workload(shape, seed, scale, cache)
    contenders[0].install()
    with postgres() as server, workload.serve() as node:
        node.call(_work_ahead)
        click.echo(f"{workload}, {workload.transactions:,} transactions")
        click.echo(
            ROW.format("parts", "seconds", "x none", "tx/s", "peak MB", "CPU s", "db CPU s", "db MB", "requests")
        )
        base = None
        for contender in contenders:
            with server.fresh_database() as database:
                result = measure(contender, workload, node, server, database)
                with database.connect() as db:
                    size = scalar(db, "select pg_database_size(current_database())")
            base = base or result
            click.echo(_line(contender.name, result, base, workload, size))


def _work_ahead(node: EvmNode) -> None:
    """The simulated node's own cost of making up traces and state must not count."""
    for block in filter(None, map(node.chain.block_at, range(node.chain.first, node.head + 1))):
        call_traces(block)
    node.eth_getCode("0x", "latest")


def _line(name: str, result: Result, base: Result, workload: Workload, size: int) -> str:
    usage = result.usage
    return ROW.format(
        name,
        f"{usage.seconds:.2f}",
        f"{usage.seconds / base.usage.seconds:.2f}",
        f"{workload.transactions / usage.seconds:,.0f}",
        f"{usage.peak_rss_mb:,.0f}",
        f"{usage.cpu_seconds:.1f}",
        f"{result.database_cpu_seconds:.1f}",
        f"{size / 1e6:,.0f}",
        f"{result.requests:,}",
    )


if __name__ == "__main__":
    main()
