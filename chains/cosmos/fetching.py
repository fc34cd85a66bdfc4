"""Fetches blocks and their results from one node. A block is whole or it is a fault."""

import re
from dataclasses import dataclass

from ...rpc.node import Node, given
from ...streams.computing import computing
from ...streams.errors import HistoryPruned, InconsistentReply, NodeUnavailable
from ...streams.scope import FetchScope
from . import checks
from .model import Block, Results
from .nodes import CosmosProbe, at
from .options import CosmosOptions

# A node stores a block before it runs it. Further below its head than this, missing results are gone for good.
UNEXECUTED_BLOCKS = 8


@dataclass(frozen=True)
class Fetcher:
    chain_id: str
    probe: CosmosProbe
    options: CosmosOptions

    def blocks(self, node: Node, scope: FetchScope) -> list[Block]:
        blocks: list[Block] = []
        answers = node.batch("block", at(scope.heights), Block, scope)
        with computing():
            for height, answer in zip(scope.heights, answers, strict=True):
                block = given(answer, f"block {height}")
                checks.check_block(block, height, blocks[-1] if blocks else None, self.chain_id)
                if not self.options.trust_data_hash:
                    checks.check_data_hash(block)
                blocks.append(block)
        return blocks

    def results(self, node: Node, blocks: list[Block], scope: FetchScope) -> list[Results]:
        """Also of blocks without transactions, which have events of their own."""
        before = self.probe.last_status.get(node) or self.probe.status(node, scope)
        found = _results(node, scope)
        in_base64 = self.options.event_encoding == "base64"
        if self.options.event_encoding == "auto":
            # A node writes all blocks, however old, in the way of the version that it runs now.
            in_base64 = self.probe.status(node, scope).writes_base64
            if in_base64 != before.writes_base64:
                raise InconsistentReply("the node changed its version meanwhile")
        with computing():
            for block, results in zip(blocks, found, strict=True):
                checks.check_results(block, results)
                checks.make_plain(results, in_base64=in_base64)
        return found


def _results(node: Node, scope: FetchScope) -> list[Results]:
    try:
        answers = node.batch("block_results", at(scope.heights), Results, scope)
    except NodeUnavailable as fault:
        if "not persisting" in str(fault):
            raise HistoryPruned(f"{fault} (its config.toml needs discard_abci_responses = false)") from None
        missing = re.search(r"could not find results for height #(\d{1,18})", str(fault))
        if missing and int(missing[1]) < (node.health.head or 0) - UNEXECUTED_BLOCKS:
            raise HistoryPruned(str(fault)) from None
        raise
    return [given(answer, f"the results of block {n}") for n, answer in zip(scope.heights, answers, strict=True)]
