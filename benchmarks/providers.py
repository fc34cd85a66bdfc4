"""How much of a rate-limited provider's allowance blockweir uses untuned, and what a second provider gains."""

import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from blockweir.devnet.evm import ALCHEMY, ERIGON, INFURA, Limits

from .harness import options
from .harness.contender import Blockweir, measure
from .harness.node import NodeProcess
from .harness.postgres import Database, Postgres, postgres
from .harness.process import BenchmarkFailed, Command, timed_run
from .harness.workload import Workload

LEAST_USED = 0.85
MOST_REFUSED = 0.05
MOST_TIME_FOR_TWO = 0.6
# At 500 calls a second, half a minute for one instance: long enough that start-up and index builds do not decide.
SHARE_OF_SPARSE = 0.3
ROW = "{:<14} {:>8} {:>15} {:>17}"
PROVIDERS = {
    "Alchemy": ALCHEMY,
    "Infura": INFURA,
    # With batches of any size, the whole load would take it only a few seconds.
    "10 requests/s": replace(ERIGON, batch_size=50, rate=10, counts_calls=False),
    "Fixed windows": Limits(rate=500, fixed_windows=True),
}


class Newcomer(Blockweir):
    """Default settings, nothing learnt in an earlier run, and a web port of its own."""

    def __init__(self, folder: str, number: int = 0) -> None:
        self._folder = folder
        self.name = f"blockweir-{number}"

    def command(self, workload: Workload, rpc_url: str, database: Database) -> Command:
        environment = {"BLOCKWEIR_DATA_DIR": tempfile.mkdtemp(dir=self._folder), "BLOCKWEIR_LISTEN": "127.0.0.1:0"}
        return replace(super().command(workload, rpc_url, database), environment=environment)


@options.command
@options.seed
@options.scale
@options.cache
def main(seed: int, scale: float, cache: Path) -> None:
    """Loads one workload through each simulated provider, then through the first two with two instances.

    Times run from process start to exit. Fails if a row count is wrong or a goal is missed.
    """
    workload = Workload("sparse", seed, scale * SHARE_OF_SPARSE, cache)
    Blockweir().install()
    with ExitStack() as stack:
        folder, server = stack.enter_context(tempfile.TemporaryDirectory()), stack.enter_context(postgres())
        nodes = [stack.enter_context(workload.serve()) for _ in PROVIDERS]

        def alone(number: int) -> tuple[float, bool]:
            node, (name, limits) = nodes[number], list(PROVIDERS.items())[number]
            node.set(limits=limits)
            with server.fresh_database(f"benchmark_{number}") as database:
                seconds = measure(Newcomer(folder, number), workload, node, server, database).usage.seconds
            used, refused = shares(node.calls(), limits, seconds)
            click.echo(ROW.format(name, f"{seconds:.1f}", f"{used:.1%}", f"{refused:.1%}"))
            return seconds, used >= LEAST_USED and refused < MOST_REFUSED

        click.echo(f"{workload}\n" + ROW.format("", "seconds", "allowance used", "requests refused"))
        # The first is the yardstick. The others mostly wait, so they can share the machine.
        yardstick, met = alone(0)
        with ThreadPoolExecutor() as beside:
            others = list(beside.map(alone, range(1, len(nodes))))
        met &= all(each_met for _, each_met in others)
        both = together(folder, workload, nodes[0], nodes[1], server)
    click.echo(f"Two instances take {both:.1f} s, {both / yardstick:.1%} of the first one's time")
    if not met or both > MOST_TIME_FOR_TWO * yardstick:
        raise BenchmarkFailed(
            f"the goals are {LEAST_USED:.0%} used, under {MOST_REFUSED:.0%} refused, {MOST_TIME_FOR_TWO:.0%} for two"
        )


def shares(calls: Counter[str], limits: Limits, seconds: float) -> tuple[float, float]:
    """The allowance includes the burst that the provider grants at the start."""
    assert limits.rate
    answered = sum(count for method, count in calls.items() if method.startswith("eth_"))
    used = answered if limits.counts_calls else calls["http_requests"] - calls["refused"]
    return used / (limits.rate * (seconds + limits.burst_seconds)), calls["refused"] / calls["http_requests"]


def together(folder: str, workload: Workload, one: NodeProcess, two: NodeProcess, server: Postgres) -> float:
    with server.fresh_database() as database, ThreadPoolExecutor(1) as beside:
        command = Newcomer(folder).command(workload, two.url, database)
        second = beside.submit(timed_run, command, workload.cache / "logs" / "blockweir-second.log")
        return max(measure(Newcomer(folder), workload, one, server, database).usage.seconds, second.result().seconds)


if __name__ == "__main__":
    main()
