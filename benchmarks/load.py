"""How fast blockweir and its peers load the same chain."""

import itertools
import os
from pathlib import Path

import click

from blockweir.devnet.evm.generator import Shape

from .declared import Declared
from .harness import options
from .harness.contender import Blockweir, Contender, Result, measure
from .harness.node import NodeProcess
from .harness.postgres import Postgres, postgres
from .harness.workload import BLOCKS, Workload
from .peers.commands import PEERS

GOALS = {("envio", 0): 2.0, ("subsquid", 20): 3.0}
"""By peer and latency in ms: how many times as fast blockweir must be."""

OURS = {Blockweir.name: Blockweir, Declared.name: Declared}
NAMES = [*OURS, *PEERS]
ROW = "{:<10} {:>8} {:>13} {:>8} {:>8} {:>6} {:>9} {:>11} {:>9}"


@options.command
@click.option("-w", "--workload", "shapes", type=click.Choice(list(BLOCKS)), multiple=True, default=list(BLOCKS))
@click.option("-l", "--latency", "latencies", type=click.IntRange(0), multiple=True, default=[0, 20], help="In ms.")
@click.option("-c", "--contender", "names", type=click.Choice(NAMES), multiple=True, default=NAMES)
@click.option("-r", "--repeats", type=click.IntRange(1), default=1, help="The run of median time is reported.")
@options.seed
@options.scale
@options.cache
@click.option(
    "--node-bin",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder with Node.js 26 and npm, which the peers need, if they are not on PATH.",
)
def main(
    shapes: list[Shape],
    latencies: list[int],
    names: list[str],
    repeats: int,
    seed: int,
    scale: float,
    cache: Path,
    node_bin: Path | None,
) -> None:
    """Times each contender on a fresh database, from process start to exit, and fails if its rows or state are wrong.

    -w, -l and -c may be repeated. Only ratios within one run mean anything, and only on an otherwise idle machine.
    """
    contenders: list[Contender] = [
        PEERS[name](cache, node_bin) if name in PEERS else OURS[name]() for name in dict.fromkeys(names)
    ]
    for contender in contenders:
        contender.install()
    with postgres() as server:
        click.echo(f"{os.cpu_count()} cores shared by the indexer, the node and PostgreSQL {server.version}")
        for shape in shapes:
            workload = Workload(shape, seed, scale, cache)
            with workload.serve() as node:
                for latency in latencies:
                    click.echo(f"\n{workload}, {workload.transactions:,} transactions, {latency} ms")
                    node.set(latency=latency / 1000)
                    report(race(contenders, workload, node, server, repeats), workload, latency)


def race(
    contenders: list[Contender], workload: Workload, node: NodeProcess, server: Postgres, repeats: int
) -> dict[str, list[Result]]:
    """Each contender's results, fastest first."""
    results: dict[str, list[Result]] = {contender.name: [] for contender in contenders}
    # In turns, so that a slow spell of the machine falls on all alike.
    for contender in contenders * repeats:
        with server.fresh_database() as database:
            result = measure(contender, workload, node, server, database)
        click.echo(f"  {contender.name}: {result.usage.seconds:.2f} s, rows right", err=True)
        results[contender.name].append(result)
    return {name: sorted(runs, key=lambda run: run.usage.seconds) for name, runs in results.items()}


def report(results: dict[str, list[Result]], workload: Workload, latency: int) -> None:
    click.echo(ROW.format("", "seconds", "range", "tx/s", "peak MB", "CPU s", "db CPU s", "node CPU s", "requests"))
    medians = {name: runs[len(runs) // 2] for name, runs in results.items()}
    for name, median in medians.items():
        click.echo(
            ROW.format(
                name,
                f"{median.usage.seconds:.2f}",
                f"{results[name][0].usage.seconds:.2f}-{results[name][-1].usage.seconds:.2f}",
                f"{workload.transactions / median.usage.seconds:,.0f}",
                f"{median.usage.peak_rss_mb:,.0f}",
                f"{median.usage.cpu_seconds:.1f}",
                f"{median.database_cpu_seconds:.1f}",
                f"{median.node_cpu_seconds:.1f}",
                f"{median.requests:,}",
            )
        )
    if ours := medians.get(Blockweir.name):
        share = ours.projection_seconds / ours.usage.seconds
        click.echo(
            f"projections, which no peer computes, took {ours.projection_seconds:.2f} s: {share:.0%} of its time"
        )
    for name, peer in itertools.product(OURS, PEERS):
        if name in medians and peer in medians:
            ratio, goal = medians[peer].usage.seconds / medians[name].usage.seconds, GOALS.get((peer, latency))
            verdict = f" (goal {goal:g}x: {'met' if ratio >= goal else 'MISSED'})" if goal else ""
            click.echo(f"{name} is {ratio:.2f}x as fast as {peer}{verdict}")


if __name__ == "__main__":
    main()
