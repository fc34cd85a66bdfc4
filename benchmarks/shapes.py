"""Commands, odd chains and reorgs, each at a usual size and at ten times that, to show what grows too fast."""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import psutil

from blockweir.chains.evm.circles_v2.part import HUB_BLOCK
from blockweir.devnet.evm import EvmChain, EvmNode, abi, generator
from blockweir.devnet.evm.world import Action, World

from .harness import options
from .harness.contender import fingerprint as stored_fingerprint
from .harness.node import NodeProcess
from .harness.postgres import Database, Postgres, postgres, scalar
from .harness.process import BenchmarkFailed, Command, Usage, timed_run
from .harness.workload import fingerprint
from .head import PATIENCE_SECONDS, indexer, wait_until_following

V2_HUB = "0xc12c1e50abb450d6205ea2c3fa861b3b834d13e8"
TRANSFER_SINGLE = abi.topic("TransferSingle(address,address,address,uint256,uint256)")
# Both versions of Circles count from the chain's first block.
START = ("--from", str(HUB_BLOCK), "--hub-block", str(HUB_BLOCK))

Timings = Iterator[tuple[str, Usage]]


class OneAddress(World):
    """The first to sign up trusts strangers and pays them, `payments` times a transaction, in Circles v1 and v2."""

    payments = 1

    def act(self, sender: str) -> Action:
        if not self.ledger.people:
            return self._sign_up()
        (user, token), events = self.ledger.people[0], []
        for _ in range(self.payments):
            stranger, data = self.popular(self.accounts), abi.word(user) + abi.word(1)
            events += self._circles(token, user, stranger, 1), self._trust(user, stranger, 50)
            events.append(abi.event(V2_HUB, TRANSFER_SINGLE, user, user, stranger, data=data))
        return Action(token, 0, "0x00", events)


def make_chain(seed: int, payments: int) -> EvmChain:
    blocks = generator.Generator("sparse", seed)
    if payments:
        blocks.world = OneAddress(seed)
        blocks.world.payments = payments
    return EvmChain(HUB_BLOCK, blocks, {})


def replace(node: EvmNode, depth: int, length: int, transactions: int | None) -> tuple[int, str]:
    head = node.chain.reorg(depth, length, transactions=transactions)
    return head, node.chain.block_hash(head)


def true_balances(node: EvmNode) -> int:
    return fingerprint(node.chain.truth().balances)


@dataclass
class Rig:
    """CPU seconds are those of the indexer and the database together."""

    server: Postgres
    node: NodeProcess
    database: Database
    folder: Path
    head: int = 0

    def mine(self, blocks: int, transactions: int | None = None) -> None:
        self.head, _ = self.node.call(replace, 0, blocks, transactions)

    def timed(self, *arguments: str) -> Usage:
        places = {"BLOCKWEIR_RPC": self.node.url, "BLOCKWEIR_DB": self.database.url}
        places["BLOCKWEIR_DATA_DIR"] = str(self.folder)
        before = self.server.cpu_seconds()
        used = timed_run(Command([sys.executable, "-m", "blockweir.cli", *arguments], places), self.folder / "run.log")
        return Usage(used.seconds, used.cpu_seconds + self.server.cpu_seconds() - before, used.peak_rss_mb)

    def load(self, *flags: str) -> Usage:
        return self.timed("run", *START, "--to", str(self.head), *flags)

    @contextlib.contextmanager
    def following(self, *flags: str) -> Generator[Callable[[int, int, int | None], Usage]]:
        """Lends a function that changes the chain as `replace` does, and times it until the new head is stored."""
        with (
            indexer(self.node, self.database, "--ws", self.node.ws_url, *START, "--log-level", "error", *flags) as (
                port,
                process,
            ),
            self.database.connect() as db,
        ):
            wait_until_following(port, process)
            ours = psutil.Process(process.pid)

            def cpu_seconds() -> float:
                return self.server.cpu_seconds() + sum(ours.cpu_times()[:2])

            def change(depth: int, length: int, transactions: int | None) -> Usage:
                before = cpu_seconds()
                self.head, tip = self.node.call(replace, depth, length, transactions)
                started = time.monotonic()
                applied = "select from block, blockweir_projection where hash = %s having min(next_block) > %s"
                while not db.execute(applied, [tip, self.head]).rowcount:
                    if time.monotonic() - started > PATIENCE_SECONDS:
                        raise BenchmarkFailed(f"block {self.head} was not stored")
                    time.sleep(0.005)
                return Usage(time.monotonic() - started, cpu_seconds() - before, ours.memory_info().rss / 1e6)

            yield change

    def check(self) -> None:
        held = "(select holder, token, balance from crc_balance join crc_account on address = token_owner)"
        with self.database.connect() as db:
            db.execute(f"create temporary view held as {held}")
            found = scalar(db, stored_fingerprint("held", "holder", "token", "balance"))
        if found != self.node.call(true_balances):
            raise BenchmarkFailed("the stored balances are wrong")


def commands(rig: Rig, times: int) -> Timings:
    rig.mine(400 * times)
    yield "load of 400 blocks", rig.load()
    yield "  --help", rig.timed("--help")
    yield "  restart with nothing to do", rig.load()
    yield "  sql, all transactions", rig.timed("sql", "select * from transaction_2")
    yield "  rebuild", rig.timed("rebuild")
    yield "  verify", rig.timed("verify")
    middle = str(rig.head - 200 * times)
    with rig.database.connect() as db:
        db.execute("update block set gas_limit = 0 where number = %s", [middle])
    yield "  repair of one block in the middle", rig.timed("verify", "--repair", "--from", middle, "--to", middle)
    yield "  rewind by 200 blocks", rig.timed("rewind", middle)
    with rig.following() as change:
        yield "  reorg of 100 blocks", change(100 * times, 100 * times + 1, None)


def empty_then_dense(rig: Rig, times: int) -> Timings:
    rig.mine(2000 * times, 0)
    rig.mine(10 * times, 150)
    yield "2,000 empty blocks, then 10 dense", rig.load()


def one_transaction(rig: Rig, _times: int) -> Timings:
    rig.mine(1, 1)
    with rig.following("--with", "circles-v2") as change:
        yield "one transaction with 2,000 logs", change(0, 1, 1)
        yield "  its reorg", change(1, 2, 0)


def one_address(rig: Rig, times: int) -> Timings:
    rig.mine(40 * times, 10)
    yield "one address in 4,000 payments", rig.load("--with", "circles-v2")
    with rig.following("--with", "circles-v2") as change:
        change(0, 1, 1)  # The first block after a start also pays for planning.
        yield "  a block at the head", change(0, 1, 1)
        yield "  a reorg of one block", change(1, 2, 1)


def measure(server: Postgres, seed: int, times: int, only: str) -> Timings:
    for case, payments in ((commands, 0), (empty_then_dense, 0), (one_transaction, 667 * times), (one_address, 10)):
        if only in case.__name__:
            with (
                NodeProcess(partial(make_chain, seed, payments)) as node,
                server.fresh_database() as database,
                tempfile.TemporaryDirectory() as folder,
            ):
                rig = Rig(server, node, database, Path(folder))
                yield from case(rig, times)
                rig.check()


@options.command
@click.option("--only", default="", help="Run only the cases whose function has this in its name.")
@options.seed
def main(only: str, seed: int) -> None:
    """Fails if a balance is wrong. Of a running indexer, the memory is that after the change, not the peak."""
    with postgres() as server:
        usual = dict(measure(server, seed + 100, 1, only))
        click.echo(f"{'usual size, ten times, growth':36}{'seconds':>22}{'CPU seconds':>22}{'MB':>12}")
        for name, large in measure(server, seed + 200, 10, only):
            small = usual[name]
            times = _growth(small.seconds, large.seconds) + _growth(small.cpu_seconds, large.cpu_seconds)
            click.echo(f"{name:36}{times}{small.peak_rss_mb:7.0f}{large.peak_rss_mb:5.0f}")


def _growth(small: float, large: float) -> str:
    # CPU time is counted in ticks of 10 ms.
    return f"{small:9.2f}{large:6.2f}{large / max(small, 0.01):6.1f}x"


if __name__ == "__main__":
    main()
