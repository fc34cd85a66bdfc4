"""COPY takes a node's text unescaped, so every field that can reach a row must be lower-case hex."""

import msgspec
import pytest

from blockweir.chains.evm import checks
from blockweir.chains.evm.model import Block, Receipt
from blockweir.streams.errors import InconsistentReply

WORD, ADDRESS = "0x" + "ab" * 32, "0x" + "cd" * 20
HEADER = dict.fromkeys(["timestamp", "gasUsed", "gasLimit"], "0xab") | {"hash": WORD, "parentHash": WORD}
CALL = dict.fromkeys(["value", "input", "nonce", "type", "gas", "gasPrice"], "0xab") | {
    "hash": WORD,
    "from": ADDRESS,
    "to": ADDRESS,
}
RECEIPT = dict.fromkeys(["status", "gasUsed", "effectiveGasPrice"], "0xab") | {
    "transactionHash": WORD,
    "blockHash": WORD,
    "contractAddress": ADDRESS,
}
LOG = {"address": ADDRESS, "data": WORD, "topic": WORD}
USUAL = {"header": HEADER, "call": CALL, "receipt": RECEIPT, "log": LOG}
# Enough to be checked in several pieces.
BLOCKS = checks.FIELDS_AT_ONCE // 4


def checked(place=None, kind=None, field=None, change=None):
    blocks, groups = [], []
    for height in range(BLOCKS):
        given = USUAL | ({kind: USUAL[kind] | {field: change(USUAL[kind][field])}} if height == place else {})
        blocks.append(given["header"] | {"number": hex(height), "transactions": [given["call"]]})
        groups.append([given["receipt"] | {"logs": [given["log"] | {"topics": [WORD, given["log"]["topic"]]}]}])
    return (
        checks.checked_blocks(msgspec.convert(blocks, list[Block]), range(BLOCKS)),
        checks.checked_receipts(msgspec.convert(groups, list[list[Receipt]]), Receipt),
    )


@pytest.mark.parametrize(("kind", "field"), [(kind, field) for kind, fields in USUAL.items() for field in fields])
def test_capitals_are_lowered_and_anything_else_is_refused_wherever_it_stands(kind, field):
    clean = checked()
    for place in (0, BLOCKS // 2, BLOCKS - 1):
        assert checked(place, kind, field, str.upper) == clean
        for junk in "\t\n\\\0/:`gxé":
            with pytest.raises(InconsistentReply, match="not hex"):
                checked(place, kind, field, lambda text, junk=junk: text[:-1] + junk)
