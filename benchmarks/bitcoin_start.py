"""What a Bitcoin start spends on headers, the first time and once they are kept: python -m benchmarks.bitcoin_start"""

import gc
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from blockweir.app.settings import Settings
from blockweir.chains.bitcoin.family import BitcoinFamily
from blockweir.devnet.bitcoin import BitcoinChain, BitcoinNode, BlockFiles
from blockweir.streams.monitor import Monitor
from blockweir.streams.scope import FetchScope

from .harness import options

# About mainnet's mean.
BLOCKS_PER_FILE = 200


@options.command
@click.option("--blocks", default=100_000)
def main(blocks: int) -> None:
    chain = BitcoinChain()
    chain.mine(blocks, transactions=0)
    gc.freeze()
    with TemporaryDirectory() as folder, BitcoinNode(chain) as node:
        files = BlockFiles(Path(folder, "blocks"))
        for first in range(0, blocks + 1, BLOCKS_PER_FILE):
            files.add(*(block.raw for block in chain.blocks[first : first + BLOCKS_PER_FILE]))
            os.utime(files.path, (0, 0))
            files.next_file()
        for name, settings in {
            "files": Settings(chain="bitcoin", blocks=str(files.folder), data_dir=folder),
            "peer": Settings(**node.settings, data_dir=folder),
        }.items():
            cold, warm = (seconds_to_head(settings, blocks) for _ in range(2))
            click.echo(f"{name}: {cold:.3f} s at the first start, {warm:.3f} s at the next, {cold / warm:.0f}x")


def seconds_to_head(settings: Settings, expected: int) -> float:
    began = time.perf_counter()
    with BitcoinFamily(settings, Monitor(settings)).connect(lambda: None) as network:
        assert network.chain(network.identity(FetchScope())).head(FetchScope()).latest == expected
    return time.perf_counter() - began


if __name__ == "__main__":
    main()
