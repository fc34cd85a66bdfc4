"""Checks what a node says, once, at the edge. Past here all text is lower-case hex and all parts fit together."""

import ctypes
import re
from collections.abc import Callable

import msgspec

from ...streams.computing import computing
from ...streams.errors import InconsistentReply
from .model import Block, Receipt

EMPTY_TRIE_ROOT = "0x56e81f171bcc55a6ff8345e692c0f86e5b48e01b996cadc001622fb5e363b421"
NO_GAS = (None, "0x0")
# Few enough to stay in the processor's cache from their gathering to their check.
FIELDS_AT_ONCE = 1000

# C's library reads sixteen bytes at a step, and Python's own scans one. As a PyDLL it keeps the interpreter lock.
_strspn = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_char_p, ctypes.c_char_p)(("strspn", ctypes.PyDLL(None)))


def checked_blocks(blocks: list[Block], heights: range) -> list[Block]:
    blocks = _in_lower_hex(blocks, list[Block], _block_fields)
    parent_hash = blocks[0].parent_hash
    for height, block in zip(heights, blocks, strict=True):
        if int(block.number, 16) != height:
            raise InconsistentReply(f"asked for block {height}, got block {int(block.number, 16)}")
        if block.parent_hash != parent_hash:
            raise InconsistentReply(f"block {height} does not link to the block before it")
        if not (block.transactions or block.gas_used in NO_GAS or block.transactions_root in (EMPTY_TRIE_ROOT, None)):
            raise InconsistentReply(f"block {height} came without its transactions")
        parent_hash = block.hash
    return blocks


def checked_receipts(groups: list[list[Receipt]], kind: type[Receipt]) -> list[list[Receipt]]:
    return _in_lower_hex(groups, list[list[kind]], _receipt_fields)


def in_block_order(block: Block, receipts: list[Receipt]) -> list[Receipt] | None:
    """One receipt for each transaction, or None if any is absent. Those of another fork do not count."""
    hashes = [transaction.hash for transaction in block.transactions]
    if hashes == [receipt.block_hash == block.hash and receipt.transaction_hash for receipt in receipts]:
        return receipts
    by_hash = {receipt.transaction_hash: receipt for receipt in receipts if receipt.block_hash == block.hash}
    extra = [by_hash[hash_] for hash_ in by_hash.keys() - hashes]
    # Polygon's state sync has a receipt and logs but no transaction, and burns no gas.
    if len(extra) > 1 or any(receipt.gas_used not in NO_GAS for receipt in extra):
        raise InconsistentReply(f"block {int(block.number, 16)} has receipts for transactions that it does not list")
    return [*map(by_hash.__getitem__, hashes), *extra] if by_hash.keys() >= set(hashes) else None


def _block_fields(b: Block, fields: list[str]) -> None:
    fields += b.number, b.hash, b.parent_hash, b.timestamp, b.gas_used or "0x", b.gas_limit or "0x"
    for t in b.transactions:
        fields += (
            t.hash, t.sender, t.to or "0x", t.input or "0x", t.value or "0x", t.nonce or "0x", t.type or "0x",
            t.gas or "0x", t.gas_price or "0x",
        )  # fmt: skip


def _receipt_fields(receipts: list[Receipt], fields: list[str]) -> None:
    for r in receipts:
        fields += (
            r.transaction_hash, r.block_hash, r.contract_address or "0x", r.status or "0x", r.gas_used or "0x",
            r.effective_gas_price or "0x",
        )  # fmt: skip
        for log in r.logs:
            fields.append(log.address)
            fields.append(log.data or "0x")
            fields += log.topics


def all_hex(fields: list[str]) -> bool:
    """One pass over the joined text costs a fraction of a pattern for each field."""
    text = "".join(fields).encode()
    digits = text.replace(b"x", b"")
    return len(text) - len(fields) == len(digits) == _strspn(digits, b"0123456789abcdef")


def _are_hex[T](values: list[T], add_fields: Callable[[T, list[str]], None]) -> bool:
    fields: list[str] = []
    for value in values:
        add_fields(value, fields)
        if len(fields) > FIELDS_AT_ONCE:
            if not all_hex(fields):
                return False
            fields.clear()
    return all_hex(fields)


@computing()
def _in_lower_hex[T](values: list[T], kind: type[list[T]], add_fields: Callable[[T, list[str]], None]) -> list[T]:
    if not _are_hex(values, add_fields):
        lowered = re.sub(rb'"0[xX][0-9a-fA-F]*"', lambda match: match[0].lower(), msgspec.json.encode(values))
        values = msgspec.json.decode(lowered, type=kind)
        if not _are_hex(values, add_fields):
            raise InconsistentReply("the reply has a field that is not hex")
    return values
