"""The `blockweir` command. Each subcommand imports what it needs, so that `--help` is quick."""

import logging
import re
import sys
from importlib import import_module

import click

from ..app.fields import FIELDS
from ..app.loading import Loaded
from ..app.runtime import tune_process
from ..rpc.secrets import scrubber
from ..streams.errors import BlockweirError
from .options import STORE_KEYS, with_settings
from .signals import exit_on_signals

log = logging.getLogger(__name__)

DEMOS = {
    "evm": ("..devnet.evm.demo", "CirclesDemo"),
    "bitcoin": ("..devnet.bitcoin.demo", "BitcoinDemo"),
    "akash": ("..devnet.cosmos.demo", "AkashDemo"),
}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="blockweir")
def blockweir() -> None:
    """Copies a blockchain into PostgreSQL and keeps it right."""


@blockweir.command()
@with_settings()
def run(loaded: Loaded) -> None:
    """Index a range of blocks, or follow the chain."""
    from ..app.indexer import Indexer
    from .running import run_in_foreground

    run_in_foreground(Indexer(loaded.settings))


@blockweir.command()
@click.argument("query", required=False)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV instead of a table.")
@with_settings(STORE_KEYS)
def sql(loaded: Loaded, query: str | None, as_csv: bool) -> None:
    """Query the database. Runs QUERY or standard input, or on a terminal opens psql."""
    from .sql import run_sql

    run_sql(loaded.settings, query, as_csv)


@blockweir.command()
@with_settings([*STORE_KEYS, "indexer", "with"])
def rebuild(loaded: Loaded) -> None:
    """Compute balances and other state again from the stored events. Needs no node; a running indexer waits."""
    from .rebuild import run_rebuild

    run_rebuild(loaded.settings)


@blockweir.command()
@click.option("--repair", is_flag=True, help="Fetch again the blocks that are missing or differ.")
@with_settings(key for key in FIELDS if key not in ("processes", "dask", "ws", "listen"))
def verify(loaded: Loaded, repair: bool) -> None:
    """Compare the stored blocks with a node. It checks every row of all of them, or of --from to --to."""
    from .repair import run_verify

    run_verify(loaded.settings, repair)


@blockweir.command()
@click.argument("block")
@with_settings([*STORE_KEYS, "indexer", "with"])
def rewind(loaded: Loaded, block: str) -> None:
    """Undo every block above BLOCK. Needs no node."""
    from .repair import run_rewind

    run_rewind(loaded.settings, FIELDS["to"].read(block, "BLOCK"))


@blockweir.command()
@click.argument("part")
@with_settings(STORE_KEYS)
def drop(loaded: Loaded, part: str) -> None:
    """Delete PART from the schema, with its tables and views. A run that still has it on fills it in afresh."""
    from .repair import run_drop

    run_drop(loaded.settings, part)


@blockweir.command()
@click.option("--listen", default="127.0.0.1:8787", show_default=True, metavar="HOST:PORT", help="Address to serve on.")
@with_settings([*STORE_KEYS, "allowed_hosts", "allowed_origins", "api_token", "query_seconds"])
def inspect(loaded: Loaded, listen: str) -> None:
    """Serve the read API and the inspection pages. Needs no node."""
    from .inspect import run_inspect

    run_inspect(loaded.settings, listen)


@blockweir.command()
@click.option("--drop", metavar="NAME", help="Forget this reader, and whatever it has not read.")
@with_settings(STORE_KEYS)
def readers(loaded: Loaded, drop: str | None) -> None:
    """List the change feed's durable readers, such as RabbitMQ's. The feed is never pruned past one."""
    from .readers import run_readers

    run_readers(loaded.settings, drop)


@blockweir.command()
@with_settings(["listen"])
def status(loaded: Loaded) -> None:
    """Print a running instance's status as JSON. Exits with 1 unless it is healthy."""
    from .status import fetch_status

    text, healthy = fetch_status(loaded.settings.listen)
    click.echo(text)
    sys.exit(0 if healthy else 1)


@blockweir.command()
@with_settings()
def config(loaded: Loaded) -> None:
    """Print every setting as TOML, with where it came from. Keys and passwords are masked."""
    from .config import as_toml

    click.echo(as_toml(loaded))


@blockweir.command()
@click.option(
    "--seconds",
    type=click.FloatRange(min=0),
    metavar="N",
    help="How long to follow the chain; by default until Ctrl-C, or briefly with no terminal.",
)
@click.option(
    "--chain",
    type=click.Choice(list(DEMOS), case_sensitive=False),
    default="evm",
    show_default=True,
    help="What to simulate.",
)
def demo(seconds: float | None, chain: str) -> None:
    """Index a simulated chain into a temporary database. Needs no node and no network."""
    from .demo import run_demo

    module, name = DEMOS[chain]
    run_demo(getattr(import_module(module, __package__), name)(), seconds)


def main() -> None:
    tune_process()
    exit_on_signals()
    try:
        blockweir.main(prog_name="blockweir", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        # It quotes stray arguments, and a URL or connection string that lacks its flag is one.
        scrub = scrubber(word for word in sys.argv[1:] if re.search(r"(?i)://|(password|pwd)\s*=", word))
        _fail(f"{scrub(error.format_message())} (see --help)", error.exit_code)
    except click.Abort:
        sys.exit(130)
    except BlockweirError as error:
        _fail(str(error), error.exit_code)
    except Exception:
        # Through the log, which scrubs the traceback.
        log.exception("blockweir crashed")
        sys.exit(1)


def _fail(message: str, exit_code: int) -> None:
    if logging.getLogger().handlers:
        log.error("%s", message)
    else:
        click.echo(f"error: {message}", err=True)
    sys.exit(exit_code)
