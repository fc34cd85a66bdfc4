"""Reads a block's bytes into rows, and proves that they are the bytes that its header commits to.

A load spends most of its time here, so the loops read one-byte lengths themselves and build nothing but the rows.
"""

import struct
from hashlib import sha256
from itertools import takewhile

import msgspec

from ...streams.computing import computing
from ...streams.errors import InconsistentReply
from .addresses import OP_RETURN, address_key, key_hash_script
from .encoding import MAX_BLOCK_BYTES, NO_HASH, merkle_root, read_size, sha256d, shown
from .headers import HEADER
from .rows import INPUT, NULL, OUTPUT, PLACE, TRANSACTION, row_of, values_in

# A transaction takes 60 bytes or more, so no block holds this many.
IDS_PER_BLOCK = 100_000
# Blocks 91842 and 91880 repeat earlier coinbases, which BIP 30 has forbidden since. Each keeps its first block's id.
FIRST_MINED_AT = {
    "d5d27987d2a3dfc724e359870c6644b40e497bdc0589a033220fe15429d88599": 91_812,
    "e3bf3d07d4b0375638d5f1db5255fe07ba2c4cb067cd81b84ee974b6585fb468": 91_722,
}

_COMMITMENT = bytes.fromhex("6a24aa21a9ed")
_ONE_HASH = b"\x01\x20"
_LONG = 0xFD
_COMMON_SCRIPT_BYTES = frozenset((22, 23, 25, 34))

_u32 = struct.Struct("<I").unpack_from
_source_and_length = struct.Struct("<32siB").unpack_from
_value_and_length = struct.Struct("<qB").unpack_from
_transaction, _place, _input, _output = TRANSACTION.pack, PLACE.pack, INPUT.pack, OUTPUT.pack


class Block(msgspec.Struct, gc=False):
    height: int
    chain_work: int
    raw: bytes
    witness_bytes: int
    txids: list[bytes]
    transactions: list[bytes]
    inputs: list[bytes]
    outputs: list[bytes]


@computing()
def decode_block(raw: bytes, height: int, chain_work: int, *, segwit: bool) -> Block:
    """`segwit` says whether the network has activated it by this height."""
    block = Block(height, chain_work, raw, 0, [], [], [], [])
    try:
        if len(raw) > MAX_BLOCK_BYTES:
            raise InconsistentReply("it is too large")
        wtxids = _read_transactions(block)
        _check_transactions(block)
        _check_witnesses(block, wtxids, segwit)
    except IndexError, struct.error:
        raise InconsistentReply(f"block {height}: it is cut short") from None
    except InconsistentReply as fault:
        raise InconsistentReply(f"block {height}: {fault}") from None
    return block


def _read_transactions(block: Block) -> list[bytes]:
    """Returns their hashes with witnesses."""
    raw, height, wtxids = block.raw, block.height, []
    count, at = read_size(raw, HEADER.size)
    for position in range(count):
        start, has_witness = at, raw[at + 4] == 0
        if has_witness and raw[at + 5] != 1:
            raise InconsistentReply("a transaction has an unknown flag")
        inputs, at = _read_inputs(raw, at + 6 if has_witness else at + 4, _place(8, 8, height, 4, position, 4))
        outputs_end = at = _read_outputs(raw, at, _place(7, 8, height, 4, position, 4), block.outputs)
        if has_witness:
            at = _read_witnesses(raw, at, inputs, block.inputs)
            stripped = raw[start : start + 4] + raw[start + 6 : outputs_end] + raw[at : at + 4]
            txid = sha256(sha256(stripped).digest()).digest()
            wtxids.append(sha256(sha256(raw[start : at + 4]).digest()).digest())
            block.witness_bytes += at - outputs_end + 2
        else:
            for row in inputs:
                block.inputs.append(row + NULL)
            stripped = raw[start : at + 4]
            wtxids.append(txid := sha256(sha256(stripped).digest()).digest())
        block.txids.append(txid)
        id_ = (height if position else FIRST_MINED_AT.get(shown(txid), height)) * IDS_PER_BLOCK + position
        block.transactions.append(
            _transaction(
                8, 8, height, 8, id_, 8, _u32(raw, start)[0], 8, _u32(raw, at)[0],
                4, position, 4, at + 4 - start, 4, len(stripped), 32, txid,
            )
        )  # fmt: skip
        at += 4
    if at != len(raw):
        raise InconsistentReply("bytes follow its last transaction")
    return wtxids


def _read_inputs(raw: bytes, at: int, place: bytes) -> tuple[list[bytes], int]:
    """The rows still lack their witnesses."""
    count, at = (raw[at], at + 1) if raw[at] < _LONG else read_size(raw, at)
    if not count:
        raise InconsistentReply("a transaction has no input")
    rows = []
    for n in range(count):
        source, source_n, length = _source_and_length(raw, at)
        start = at + 37
        if length >= _LONG:
            length, start = read_size(raw, at + 36)
        at = start + length
        rows.append(_input(place, n, 8, _u32(raw, at)[0], 4, source_n, 32, source, length) + raw[start:at])
        at += 4
    return rows, at


def _read_outputs(raw: bytes, at: int, place: bytes, rows: list[bytes]) -> int:
    count, at = (raw[at], at + 1) if raw[at] < _LONG else read_size(raw, at)
    if not count:
        raise InconsistentReply("a transaction has no output")
    for n in range(count):
        value, length = _value_and_length(raw, at)
        start = at + 9
        if length >= _LONG:
            length, start = read_size(raw, at + 8)
        at = start + length
        script = raw[start:at]
        if length in _COMMON_SCRIPT_BYTES and script[0] != OP_RETURN:
            rows.append(_output(place, n, 8, value, 8, script[3:11], -1, length) + script)
        else:
            alias = key_hash_script(script)
            key = address_key(alias or script) if script and script[0] != OP_RETURN else None
            rows.append(row_of(*values_in(place + n.to_bytes(4)), value.to_bytes(8, signed=True), key, alias, script))
    return at


def _read_witnesses(raw: bytes, at: int, inputs: list[bytes], rows: list[bytes]) -> int:
    first = at
    for row in inputs:
        start, items = at, raw[at]
        at += 1
        if items >= _LONG:
            items, at = read_size(raw, start)
        for _ in range(items):
            at = at + 1 + length if (length := raw[at]) < _LONG else sum(read_size(raw, at))
        rows.append(row + (at - start).to_bytes(4) + raw[start:at] if items else row + NULL)
    if at - first == len(inputs):
        raise InconsistentReply("a transaction announces witnesses and has none")
    return at


def _check_transactions(block: Block) -> None:
    # The tree repeats its last hash where a level is odd, so a list with its tail doubled has the same root.
    if len(set(block.txids)) < len(block.txids):
        raise InconsistentReply("it holds a transaction twice")
    if not block.txids or merkle_root(block.txids) != HEADER.unpack_from(block.raw)[2]:
        raise InconsistentReply("its transactions do not match its merkle root")
    # This also rules out inner nodes of the tree that are passed off as transactions of 64 bytes.
    (*leading, source_n, source, script, witness), *others = _of_the_first(block.inputs)
    if others or (source, source_n) != (NO_HASH, b"\xff" * 4):
        raise InconsistentReply("it does not begin with a coinbase")
    block.inputs[0] = row_of(*leading, source_n, None, script, witness)


def _check_witnesses(block: Block, wtxids: list[bytes], segwit: bool) -> None:
    """The merkle root does not cover witnesses. A commitment in the coinbase does, once segwit is active."""
    end = len(_COMMITMENT) + len(NO_HASH)
    scripts = [values[-1] or b"" for values in _of_the_first(block.outputs)] if segwit else []
    commitments = [script[:end] for script in scripts if script.startswith(_COMMITMENT) and len(script) >= end]
    if not commitments:
        if block.witness_bytes:
            raise InconsistentReply("it has witnesses that nothing commits to")
        return
    reserved = values_in(block.inputs[0])[-1] or b""
    if not reserved.startswith(_ONE_HASH):
        raise InconsistentReply("its witnesses are missing")
    if commitments[-1] != _COMMITMENT + sha256d(merkle_root([NO_HASH, *wtxids[1:]]) + reserved[len(_ONE_HASH) :]):
        raise InconsistentReply("its witnesses do not match their commitment")


def _of_the_first(rows: list[bytes]) -> list[list[bytes | None]]:
    """The values of the first transaction's rows."""
    return [values_in(row) for row in takewhile(lambda row: row.startswith(rows[0][: PLACE.size]), rows)]
