"""What the benchmarks' command lines share."""

from pathlib import Path

import click

from blockweir.cli.signals import exit_on_signals

from .workload import DEFAULT_CACHE


class Benchmark(click.Command):
    def invoke(self, ctx: click.Context) -> object:
        # Dying of a signal would leave PostgreSQL, the node and a contender running.
        exit_on_signals()
        return super().invoke(ctx)


command = click.command(cls=Benchmark, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
seed = click.option("--seed", default=1)
scale = click.option(
    "--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiplies the number of blocks."
)
cache = click.option(
    "--cache",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=DEFAULT_CACHE,
    help="Holds the workloads, the peers' installs and the last log of each contender.",
)
