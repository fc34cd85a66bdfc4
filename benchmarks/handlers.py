"""How many events a second an indexer's handlers take in, against the same handlers over plain dicts."""

import time
from pathlib import Path

import click

from blockweir.chains.evm.handlers import indexer_part
from blockweir.chains.evm.tables import blocks_part
from blockweir.db import projections, schema
from blockweir.db.connection import Database
from blockweir.db.dsn import parse_dsn
from blockweir.indexers.loading import select
from blockweir.streams.options import PartOptions

from .harness import options
from .harness.postgres import postgres, scalar
from .harness.process import BenchmarkFailed

EXAMPLE = Path(__file__).parents[1] / "examples" / "holders.py"
BLOCK_EVENTS = 100
STEP_BLOCKS = 1000

# Holders are drawn with a bias, so that a few are busy and most are not.
FILL = """
    select setseed(0);
    insert into block select n, n, now(), 0, 0, n - 1 from generate_series(0, {blocks} - 1) n;
    insert into holders_transfer
    select md5(n::text), n % {each}, now(), n / {each}, n % {each}, '0x' || lpad((n % 10)::text, 40, 'a'),
        '0x' || lpad(floor({holders} * random() ^ 3)::text, 40, 'b'),
        '0x' || lpad(floor({holders} * random() ^ 3)::text, 40, 'b'), n * 1e18
    from generate_series(0, {blocks} * {each} - 1) n;
    update blockweir_part set imported = int8multirange(int8range(0, {blocks}));
    analyze
"""
WRONG_ROWS = """
    select count(*) from holding full join (
        select address as token, holder, sum(amount) as total
        from holders_transfer, lateral (values ("to", value), ("from", -value)) side (holder, amount) group by 1, 2
    ) sums using (token, holder) where coalesce(balance, 0) <> coalesce(total, 0)
"""


class Dicts:
    """A context that checks, stores and journals nothing."""

    def __init__(self):
        self.rows = {}

    def get(self, table, *key):
        return self.rows.get((table, key))

    def put(self, table, **row):
        self.rows[table, tuple([row[name] for name in table.key])] = row

    def delete(self, table, *key):
        self.rows.pop((table, key), None)


@options.command
@options.scale
def main(scale: float) -> None:
    """Catches examples/holders.py up over stored transfers: once with state that fits its cache, once with more."""
    [indexer] = select(PartOptions(indexer=(str(EXAMPLE),)), {})[1]
    blocks = max(1, int(4000 * scale))
    with postgres() as server:
        for holders in (5_000, 200_000):
            parts = [blocks_part({"input": "full"}, []), indexer_part(indexer)]
            with server.fresh_database() as database, Database(parse_dsn(database.url)).session() as session:
                schema.prepare(session, "evm:1", parts, 0)
                with session.transaction() as db:
                    db.execute(FILL.format(blocks=blocks, each=BLOCK_EVENTS, holders=holders))
                started, behind = time.perf_counter(), True
                while behind:
                    with session.transaction() as db:
                        behind = projections.advance(db, parts, STEP_BLOCKS)
                seconds = time.perf_counter() - started

                with session.transaction() as db:
                    if scalar(db, WRONG_ROWS):
                        raise BenchmarkFailed("the balances are wrong")
                    [(subscription, handler)], dicts, started = indexer.handlers, Dicts(), time.perf_counter()
                    for row in subscription.read(db, range(blocks), handler.fields, indexer.name):
                        handler.call(dicts, *row[3:])
                    floor = time.perf_counter() - started
                    click.echo(
                        f"{scalar(db, 'select count(*) from holding'):>9,} rows of state: "
                        f"{blocks * BLOCK_EVENTS / seconds:,.0f} events/s, "
                        f"{seconds / floor:.1f}x the time of plain dicts"
                    )


if __name__ == "__main__":
    main()
